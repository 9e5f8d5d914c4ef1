#!lua flags=allow-oom
-- Applies one batch to one bucket: its deletes, its flushes, its checkpoint and its broadcast, all or none.
-- KEYS     state, the served entries and guards, the app-owned keys, then the Bloom filters
-- ARGV     channel, checkpoint, JSON { format, buckets, bucket, from, to, visible, fresh (a new generation),
--          served (a count), filters = { { first, last } of the entries for each },
--          narrowed = { { at, range, values } } for the entries that lose only some variants, in their order,
--          covered = { { cache, { space, id, layout } } }, uncovered, flushed, swept, pending = { { cache, count or false } },
--          whole (broadcast all caches, not only the changed ones) }
-- Replies  committed | refused
-- include bloom/layout
-- include state
-- include variants
local state, channel, checkpoint, batch = KEYS[1], ARGV[1], ARGV[2], cjson.decode(ARGV[3])

if (redis.call("HGET", state, "position") or "none") ~= batch.from then return "refused" end

-- A script that fails keeps its earlier writes, so the position is written last.
local lastDeleted = #KEYS - #batch.filters
local function unlink(from, to)
  for first = from, to, 1000 do redis.call("UNLINK", unpack(KEYS, first, math.min(first + 999, to))) end
end
local handled = 1
for _, narrowed in ipairs(batch.narrowed) do
  unlink(handled + 1, narrowed.at)
  handled = narrowed.at + 1
  removeVariants(KEYS[handled], narrowed.range, narrowed.values)
end
unlink(handled + 1, lastDeleted)
-- Whatever gives a key its first row also invalidates it, so these are all the keys that a filter could lack.
for index, range in ipairs(batch.filters) do bloomAdd(KEYS[lastDeleted + index], KEYS, range[1] + 1, range[2] + 1) end

local caches, pending = {}, {}
for _, cache in ipairs(batch.uncovered) do
  redis.call("HDEL", state, "cache:" .. cache)
  caches[cache] = false
end
for _, pair in ipairs(batch.covered) do
  local cache, new = pair[1], pair[2]
  caches[cache] = cover(state, cache, coverageOf(state, cache) or batch.fresh, new.space, new.id, new.layout)
end
for _, cache in ipairs(batch.flushed) do caches[cache] = flush(state, cache, batch.fresh) or false end
for _, cache in ipairs(batch.swept) do redis.call("HSET", state, "sweep:" .. cache, batch.fresh) end
for _, pair in ipairs(batch.pending) do
  local cache, count = pair[1], pair[2]
  if count then redis.call("HSET", state, "pending:" .. cache, count) else redis.call("HDEL", state, "pending:" .. cache) end
  pending[cache] = count
end

local start = '"from":"' .. batch.from .. '","to":"' .. batch.to .. '","checkpoint":' .. checkpoint .. ","
if batch.whole then
  start = start .. '"whole":true,'
  caches, pending = allCaches(state)
end
local keys = {}
for index = 1, batch.served do keys[index] = KEYS[index + 1] end
redis.call("PUBLISH", channel, broadcast(batch.bucket, start, keys, caches, pending))
-- Nothing here reads "generations", but the announce script of version 0.2 fails on a state that lacks the field.
redis.call("HSET", state, "format", batch.format, "buckets", batch.buckets, "generations", "{}",
  "checkpoint", checkpoint, "visible", batch.visible, "position", batch.to)
return "committed"
