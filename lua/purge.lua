#!lua flags=allow-oom
-- Removes entries, or flushes a definition, outside the tailer's commits, and tells every proxy.
-- KEYS     state, then the entries
-- ARGV     channel, bucket, the definition to flush or "", fresh generation
-- Replies  purged
local state, channel, bucket, definition, fresh = KEYS[1], ARGV[1], ARGV[2], ARGV[3], ARGV[4]

local keys = {}
for index = 2, #KEYS do
  redis.call("UNLINK", KEYS[index])
  keys[index - 1] = cjson.encode(KEYS[index])
end

local generations = cjson.decode(redis.call("HGET", state, "generations") or "{}")
if generations[definition] then
  generations[definition] = fresh
  redis.call("HSET", state, "generations", cjson.encode(generations))
end
redis.call("PUBLISH", channel, '{"bucket":' .. bucket .. ',"generations":' .. cjson.encode(generations)
  .. ',"keys":[' .. table.concat(keys, ",") .. "]}")
return "purged"
