-- Comes before each of cachetail's scripts in the simulation, which then runs unchanged inside a function.
-- It gives the script virtual time, and collects what it publishes, so that the seed decides when that is delivered.
-- It also collects the keys that the script changes, for those who track them.
-- The last two arguments are the server's run id, and the virtual time in ms.
-- A key's virtual deadline is kept as a real expiry in the far future.
local NOW, FAR_FUTURE = tonumber(table.remove(ARGV)), 8000000000000
local RUN_ID = table.remove(ARGV)
local real, published, written, seen = redis, {}, {}, {}

-- Redis takes a key for changed after one of these, unless the reply is a count of 0 where that is marked.
local WRITES = { SET = "always", HSET = "always", RPUSH = "always", HDEL = "counted", ZREM = "counted", ZADD = "counted", PERSIST = "counted" }

local function noteWrite(key)
  -- Nobody tracks the keys of a bucket, which are nearly all.
  if key:sub(1, 11) ~= "cachetail:{" then written[#written + 1] = key end
end

local function expireIfDue(key)
  if seen[key] then return end
  seen[key] = true
  local at = real.call("PEXPIRETIME", key)
  if at > 0 and at - FAR_FUTURE <= NOW then real.call("DEL", key) end
end

local function deadline(inMs) return string.format("%d", FAR_FUTURE + NOW + inMs) end

local function call(command, key, ...)
  if command == "TIME" then return { tostring(math.floor(NOW / 1000)), tostring(NOW % 1000 * 1000) } end
  if command == "PUBLISH" or command == "SPUBLISH" then
    published[#published + 1] = { key, (...) }
    return 1
  end
  expireIfDue(key)
  if command == "MGET" then
    for _, other in ipairs({ ... }) do expireIfDue(other) end
  end
  if command == "PEXPIRE" then return real.call("PEXPIREAT", key, deadline((...))) end
  if command == "PTTL" then
    local at = real.call("PEXPIRETIME", key)
    return at < 0 and at or at - FAR_FUTURE - NOW
  end
  if command == "DEL" or command == "UNLINK" then
    for _, each in ipairs({ key, ... }) do
      if real.call("EXISTS", each) == 1 then noteWrite(each) end
    end
  end
  if command == "RENAME" then noteWrite((...)) end
  if WRITES[command] == "always" then noteWrite(key) end
  if command == "SET" and select(2, ...) == "PX" then
    return real.call("SET", key, (...), "PXAT", deadline((select(3, ...))))
  end
  local reply = real.call(command, key, ...)
  if WRITES[command] == "counted" and reply ~= 0 then noteWrite(key) end
  return reply
end

local function protectedCall(command, ...)
  if command == "INFO" then return "run_id:" .. RUN_ID end
  return real.pcall(command, ...)
end

local redis = setmetatable({ call = call, pcall = protectedCall }, { __index = real })
