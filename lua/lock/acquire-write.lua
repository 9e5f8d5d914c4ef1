#!lua flags=allow-oom
-- Takes the write side, or enters it once more. A reader cannot upgrade.
-- KEYS     lock
-- ARGV     the writer's field, lease in ms
-- Replies  { acquired } | { held, ms left }
local lock, writer, leaseMs = KEYS[1], ARGV[1], tonumber(ARGV[2])

local leftMs = redis.call("PTTL", lock)
local holds = tonumber(redis.call("HGET", lock, writer))
if leftMs ~= -2 and not holds then return { "held", leftMs } end

redis.call("HSET", lock, "mode", "write", writer, (holds or 0) + 1)
redis.call("PEXPIRE", lock, math.max(leftMs, leaseMs))
return { "acquired" }
