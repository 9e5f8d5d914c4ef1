-- A text that changes with a key's value. Of a collection that is too large to read in one script, it has only the size,
-- and then it begins with "size ".
local MOST_DIGESTED = 1000
local COUNT_COMMANDS = { list = "LLEN", set = "SCARD", zset = "ZCARD", hash = "HLEN" }

local function digestOf(key)
  local kind = redis.call("TYPE", key).ok
  if kind == "string" then return redis.sha1hex(redis.call("GET", key)) end
  if not COUNT_COMMANDS[kind] then return kind end
  -- The user need not have the commands of a type that is not the cache's, nor DUMP.
  local size = redis.pcall(COUNT_COMMANDS[kind], key)
  if type(size) ~= "number" then return kind end
  local dump = size <= MOST_DIGESTED and redis.pcall("DUMP", key)
  return type(dump) == "string" and redis.sha1hex(dump) or "size " .. kind .. size
end
