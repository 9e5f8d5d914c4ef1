#!lua flags=allow-oom
-- Moves a lease's deadline, if this token still holds it. A deadline of 0 ms gives the lease up.
-- KEYS     entry
-- ARGV     variant, token, lease in ms
-- Replies  renewed | revoked
local entry, variant, token, leaseMs = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])

if redis.call("HGET", entry, "lease:" .. variant) ~= token then
  return "revoked"
end

local time = redis.call("TIME")
redis.call("HSET", entry, "deadline:" .. variant, time[1] * 1000 + math.floor(time[2] / 1000) + leaseMs)
if redis.call("PTTL", entry) < leaseMs then
  redis.call("PEXPIRE", entry, leaseMs)
end
return "renewed"
