#!lua flags=allow-oom
-- Numbers a message and publishes it. A message that Redis refuses has used up its number, so subscribers see the gap.
-- KEYS     the channel's counter
-- ARGV     channel, a new series for a counter that is lost, the message's other members as a JSON object
-- Replies  published
local counter, channel, fresh, members = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local FORMAT = 1

redis.call("HSETNX", counter, "series", fresh)
local series, number = redis.call("HGET", counter, "series"), redis.call("HINCRBY", counter, "number", 1)
redis.call("PUBLISH", channel, string.format('{"format":%d,"series":"%s","number":%d,', FORMAT, series, number) .. string.sub(members, 2))
return "published"
