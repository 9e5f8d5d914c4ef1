#!lua flags=allow-oom
-- Removes entries, or flushes a cache, outside the tailer's commits, and tells every proxy.
-- KEYS     state, then the entries
-- ARGV     channel, bucket, the cache to flush or "", fresh generation
-- Replies  purged
-- include state
local state, channel, bucket, cache, fresh = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local keys = {}
for index = 2, #KEYS do
  redis.call("UNLINK", KEYS[index])
  keys[index - 1] = KEYS[index]
end

local caches = { [cache] = flush(state, cache, fresh) }
redis.call("PUBLISH", channel, broadcast(bucket, "", keys, caches, {}))
return "purged"
