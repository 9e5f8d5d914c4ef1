#!lua flags=allow-oom
-- Applies one batch to one bucket: its deletes, its flushes, its checkpoint and its broadcast, all or none.
-- KEYS     state, the served entries, the app-owned keys, then the Bloom filters
-- ARGV     channel, checkpoint, JSON { format, buckets, bucket, from, to, visible, fresh (a new generation),
--          served (a count), covered, flushed, swept, filters = { { first, last } of the entries for each } }
-- Replies  committed | refused
-- include bloom/layout
local state, channel, checkpoint, batch = KEYS[1], ARGV[1], ARGV[2], cjson.decode(ARGV[3])

if (redis.call("HGET", state, "position") or "none") ~= batch.from then return "refused" end

-- A script that fails keeps its earlier writes, so the position is written last.
local lastDeleted = #KEYS - #batch.filters
for first = 2, lastDeleted, 1000 do
  redis.call("UNLINK", unpack(KEYS, first, math.min(first + 999, lastDeleted)))
end
-- Whatever gives a key its first row also invalidates it, so these are all the keys that a filter could lack.
for index, range in ipairs(batch.filters) do bloomAdd(KEYS[lastDeleted + index], KEYS, range[1] + 1, range[2] + 1) end

local stored = cjson.decode(redis.call("HGET", state, "generations") or "{}")
for _, definition in ipairs(batch.flushed) do stored[definition] = nil end
local generations = {}
for _, definition in ipairs(batch.covered) do generations[definition] = stored[definition] or batch.fresh end
for _, cache in ipairs(batch.swept) do redis.call("HSET", state, "sweep:" .. cache, batch.fresh) end

local keys = {}
for index = 1, batch.served do keys[index] = cjson.encode(KEYS[index + 1]) end
generations = cjson.encode(generations)
redis.call("PUBLISH", channel, '{"bucket":' .. batch.bucket .. ',"from":"' .. batch.from .. '","to":"' .. batch.to
  .. '","checkpoint":' .. checkpoint .. ',"generations":' .. generations .. ',"keys":[' .. table.concat(keys, ",") .. "]}")
redis.call("HSET", state, "format", batch.format, "buckets", batch.buckets, "generations", generations,
  "checkpoint", checkpoint, "visible", batch.visible, "position", batch.to)
return "committed"
