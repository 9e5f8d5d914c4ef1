#!lua flags=allow-oom
-- Applies one batch: its deletes, its flushes, its checkpoint and its broadcast, all or none.
-- KEYS     state, then the keys to delete
-- ARGV     format, channel, from, to, checkpoint, fresh generation, count of served keys (they come first),
--          JSON { covered = definitions, flushed = definitions, swept = caches }
-- Replies  committed | refused
local state = KEYS[1]
local format, channel, from, to, checkpoint, fresh = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6]
local served, batch = tonumber(ARGV[7]), cjson.decode(ARGV[8])

if (redis.call("HGET", state, "position") or "none") ~= from then
  return "refused"
end

-- A script that fails keeps its earlier writes, so the position is written last.
for first = 2, #KEYS, 1000 do
  redis.call("UNLINK", unpack(KEYS, first, math.min(first + 999, #KEYS)))
end

local stored = cjson.decode(redis.call("HGET", state, "generations") or "{}")
for _, definition in ipairs(batch.flushed) do
  stored[definition] = nil
end
local generations = {}
for _, definition in ipairs(batch.covered) do
  generations[definition] = stored[definition] or fresh
end
for _, cache in ipairs(batch.swept) do
  redis.call("HSET", state, "sweep:" .. cache, fresh)
end

local keys = {}
for index = 1, served do
  keys[index] = cjson.encode(KEYS[index + 1])
end
generations = cjson.encode(generations)
redis.call("PUBLISH", channel, '{"from":"' .. from .. '","to":"' .. to .. '","checkpoint":' .. checkpoint
  .. ',"generations":' .. generations .. ',"keys":[' .. table.concat(keys, ",") .. "]}")
redis.call("HSET", state, "format", format, "generations", generations, "checkpoint", checkpoint, "position", to)
return "committed"
