#!lua flags=allow-oom
-- Turns a state of format 1 into format 2. A cache whose layout was covered stays covered, so its changes since the
-- checkpoint are mapped to exact keys. Its new generation voids the old entries and Bloom filter.
-- The new position fences a tailer of format 1, which then finds a format that it refuses.
-- KEYS     state
-- ARGV     new position, new generation, JSON { { cache, id, layout } }
-- Replies  migrated | not-format-1
-- include state
local state, position, fresh, caches = KEYS[1], ARGV[1], ARGV[2], cjson.decode(ARGV[3])

if redis.call("HGET", state, "format") ~= "1" then return "not-format-1" end

local generationByLayout = cjson.decode(redis.call("HGET", state, "generations"))
for _, each in ipairs(caches) do
  if generationByLayout[each.layout] then cover(state, each.cache, fresh, each.layout, each.id, each.layout) end
end
-- With no generations, a process of format 1 finds no cache covered, and bypasses.
redis.call("HSET", state, "format", "2", "position", position, "generations", "{}")
return "migrated"
