#!lua flags=no-writes
-- Reads the bodies of an entry of the current generation, expired or not, with no check of the position.
-- KEYS     state, entry
-- ARGV     definition, and a variant unless all are wanted
-- Replies  { variant, body, expiry, ms left } for each
local entry, definition, only = KEYS[2], ARGV[1], ARGV[2]

local generation = cjson.decode(redis.call("HGET", KEYS[1], "generations") or "{}")[definition]
if not generation or redis.call("HGET", entry, "generation") ~= generation then return {} end

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local found = {}
for _, field in ipairs(only and { "body:" .. only } or redis.call("HKEYS", entry)) do
  local variant = field:match("^body:(.*)$")
  local body = variant and redis.call("HGET", entry, field)
  if body then
    local expiry = tonumber(redis.call("HGET", entry, "expiry:" .. variant))
    found[#found + 1] = { variant, body, expiry, expiry - now }
  end
end
return found
