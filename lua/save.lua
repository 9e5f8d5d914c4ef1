#!lua
-- Stores a fill, if its lease is still there. An invalidation deletes the entry, and the lease with it.
-- KEYS     entry
-- ARGV     variant, token, body, ttl in ms, how long to keep it past that in ms
-- Replies  stored | revoked
local entry, variant, token, body, ttlMs = KEYS[1], ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local lifetimeMs = ttlMs + ARGV[5]

if redis.call("HGET", entry, "lease:" .. variant) ~= token then
  return "revoked"
end

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.call("HSET", entry, "body:" .. variant, body, "expiry:" .. variant, now + ttlMs, "filled:" .. variant, now)
redis.call("HDEL", entry, "lease:" .. variant, "deadline:" .. variant)
-- An entry with other variants lives as long as the last of them.
if redis.call("HLEN", entry) == 4 or redis.call("PTTL", entry) < lifetimeMs then
  redis.call("PEXPIRE", entry, lifetimeMs)
end
return "stored"
