#!lua flags=allow-oom
-- Reads entries, and leases those that are missing.
-- An entry is a hash: "generation", and for each variant V "body:V", "expiry:V", "lease:V" and "deadline:V".
-- KEYS     state, then the entries
-- ARGV     token, lease in ms, most fields in an entry, then for each entry: definition, variant, epoch and count of min
-- Replies  for each entry: { hit, body, ms left } | { leased } | { wait } | { behind }
local state = redis.call("HMGET", KEYS[1], "position", "generations")
local token, leaseMs, maxFields = ARGV[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local epoch, count = string.match(state[1] or "", "^(.*):(%d+)$")
local generations = cjson.decode(state[2] or "{}")
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function read(entry, definition, variant, minEpoch, minCount)
  local generation = generations[definition]
  if not generation or epoch ~= minEpoch or tonumber(count) < tonumber(minCount) then
    return { "behind" }
  end

  local stamp, body, expiry, deadline =
    unpack(redis.call("HMGET", entry, "generation", "body:" .. variant, "expiry:" .. variant, "deadline:" .. variant))
  if stamp == generation then
    if body and tonumber(expiry) > now then
      return { "hit", body, expiry - now }
    end
    if deadline and tonumber(deadline) > now then
      return { "wait" }
    end
  end

  if stamp and (stamp ~= generation or (not body and redis.call("HLEN", entry) >= maxFields)) then
    redis.call("UNLINK", entry)
  end
  redis.call("HSET", entry, "generation", generation, "lease:" .. variant, token, "deadline:" .. variant, now + leaseMs)
  if redis.call("PTTL", entry) < leaseMs then
    redis.call("PEXPIRE", entry, leaseMs)
  end
  return { "leased" }
end

local replies = {}
for index = 2, #KEYS do
  replies[index - 1] = read(KEYS[index], unpack(ARGV, index * 4 - 4, index * 4 - 1))
end
return replies
