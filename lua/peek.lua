#!lua flags=no-writes
-- Reads a body of the current generation, expired or not, with no check of the position.
-- KEYS     state, entry
-- ARGV     definition, variant
-- Replies  { body, expiry, ms left, age in ms } | nil
local state, entry, definition, variant = KEYS[1], KEYS[2], ARGV[1], ARGV[2]

local generation = cjson.decode(redis.call("HGET", state, "generations") or "{}")[definition]
local stamp, body, expiry, filled =
  unpack(redis.call("HMGET", entry, "generation", "body:" .. variant, "expiry:" .. variant, "filled:" .. variant))
if not body or stamp ~= generation then return nil end
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
return { body, tonumber(expiry), expiry - now, now - filled }
