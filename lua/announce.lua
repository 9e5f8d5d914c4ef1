#!lua flags=allow-oom
-- Tells all of a bucket's state, for a proxy that has missed broadcasts. It is published, so that the proxy gets it in
-- its place among the commits and purges. A proxy that cannot subscribe gives no channel, and gets it as the reply.
-- KEYS     state
-- ARGV     channel or "", bucket, format
-- Replies  published | the broadcast | nil if there is no state of this format
-- include state
local state, channel, bucket, wanted = KEYS[1], ARGV[1], ARGV[2], ARGV[3]

local format, position, checkpoint = unpack(redis.call("HMGET", state, "format", "position", "checkpoint"))
if format ~= wanted then return nil end

local caches, pending = allCaches(state)
local start = '"at":"' .. position .. '","checkpoint":' .. checkpoint .. ',"whole":true,'
local message = broadcast(bucket, start, {}, caches, pending)
if channel == "" then return message end
redis.call("PUBLISH", channel, message)
return "published"
