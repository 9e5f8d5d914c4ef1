-- What the scripts share of the state. It has a field for each cache, so that no script pays for the other caches:
--   cache:<name>     "<generation> <space> <id> <layout>", if the tailer covers the cache
--   pending:<name>   the count of the oldest commit that has passed a change which is not yet handled for the cache

-- Gives the cache's generation, space, id and layout, or nothing.
local function coverageOf(state, cache)
  return string.match(redis.call("HGET", state, "cache:" .. cache) or "", "^(%S+) (%S+) (%S+) (%S+)$")
end

-- Stores a cache's coverage, and gives its text.
local function cover(state, cache, generation, space, id, layout)
  local text = table.concat({ generation, space, id, layout }, " ")
  redis.call("HSET", state, "cache:" .. cache, text)
  return text
end

-- Gives the cache a new generation. Gives the text of its coverage, or nothing if it is not covered.
local function flush(state, cache, fresh)
  local generation, space, id, layout = coverageOf(state, cache)
  if generation then return cover(state, cache, fresh, space, id, layout) end
end

-- Unlike cjson, this always gives the same text for the same fields.
local function jsonObject(fields)
  local members = {}
  for name, value in pairs(fields) do members[#members + 1] = cjson.encode(name) .. ":" .. cjson.encode(value) end
  table.sort(members)
  return "{" .. table.concat(members, ",") .. "}"
end

-- Gives the coverage of all caches, and all that is pending.
local function allCaches(state)
  local fields, caches, pending = redis.call("HGETALL", state), {}, {}
  for index = 1, #fields, 2 do
    local kind, cache = string.match(fields[index], "^(%a+):(.*)$")
    if kind == "cache" then caches[cache] = fields[index + 1] end
    if kind == "pending" then pending[cache] = tonumber(fields[index + 1]) end
  end
  return caches, pending
end

-- The JSON of a broadcast. `start` has its own members, each followed by a comma. In `caches` and `pending`, false
-- stands for "no longer".
local function broadcast(bucket, start, keys, caches, pending)
  local names = {}
  for index, key in ipairs(keys) do names[index] = cjson.encode(key) end
  return '{"bucket":' .. bucket .. "," .. start .. '"keys":[' .. table.concat(names, ",") .. '],"caches":'
    .. jsonObject(caches) .. ',"pending":' .. jsonObject(pending) .. "}"
end
