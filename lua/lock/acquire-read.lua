#!lua flags=allow-oom
-- Joins the readers of a read-write lock. Its writer may join them too.
-- KEYS     lock
-- ARGV     owner, lease in ms, the start of the owner's lease keys
-- Replies  { acquired } | { held, ms left }
local lock, owner, leaseMs, leaseKeys = KEYS[1], ARGV[1], tonumber(ARGV[2]), ARGV[3]

local leftMs = redis.call("PTTL", lock)
local mode, writes = unpack(redis.call("HMGET", lock, "mode", owner .. ":write"))
if leftMs ~= -2 and mode ~= "read" and not writes then return { "held", leftMs } end

redis.call("HSETNX", lock, "mode", "read")
-- Without this key, a Redisson reader that leaves would take this one for dead and delete the lock.
redis.call("SET", leaseKeys .. redis.call("HINCRBY", lock, owner, 1), 1, "PX", leaseMs)
redis.call("PEXPIRE", lock, math.max(leftMs, leaseMs))
return { "acquired" }
