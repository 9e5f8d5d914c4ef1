#!lua flags=allow-oom
-- Writes a rebuilt value, or removes the key of a row that is gone, unless a later rebuild has begun.
-- KEYS     key, claim, the digests of the key's fields
-- ARGV     token, create | replace | remove | keep (the value is there, and right) | absent (it was rightly missing),
--          value, ttl in ms or 0 to keep the key's own, and the field if the key is a hash
-- Replies  { done, the digest of a string that has changed } | { done | overtaken | unclaimed | wrong-type }
local key, claim, digests = KEYS[1], KEYS[2], KEYS[3]
local token, mode, value, ttlMs, field = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), ARGV[5]

local holder = redis.call("GET", claim)
if holder ~= token then return { holder and "overtaken" or "unclaimed" } end
redis.call("DEL", claim)

-- A key of another type is not this cache's, so leave it alone.
local kind = redis.call("TYPE", key).ok
local expectedKind = field and "hash" or "string"
if kind ~= "none" and kind ~= expectedKind then return { "wrong-type" } end

-- "replace" writes only over a value that is already there.
local isMissing = kind == "none" or (field and redis.call("HEXISTS", key, field) == 0)
if mode == "replace" and isMissing then return { "done" } end

if mode == "absent" then
  -- What has been written since then may be no value of this cache, and gets a check of its own.
  if field then redis.call("HDEL", digests, field) end
elseif field and mode == "remove" then
  redis.call("HDEL", key, field)
  redis.call("HDEL", digests, field)
elseif field then
  if mode ~= "keep" then redis.call("HSET", key, field, value) end
  redis.call("HSET", digests, field, redis.sha1hex(value))
elseif mode == "remove" then
  if redis.call("UNLINK", key) == 1 then return { "done", "none" } end
elseif mode ~= "keep" then
  if ttlMs > 0 then redis.call("SET", key, value, "PX", ttlMs) else redis.call("SET", key, value, "KEEPTTL") end
  return { "done", redis.sha1hex(value) }
end
return { "done" }
