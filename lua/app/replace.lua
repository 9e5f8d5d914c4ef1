#!lua flags=allow-oom
-- Puts a finished draft in the place of a collection, in one step. A size of 0 removes the collection.
-- KEYS     key, lock, the draft, the time of the last whole rebuild
-- ARGV     token, Redis type, the command that counts, size, ttl in ms or 0 to keep the key's own, when the rebuild
--          began, how long that is kept
-- Replies  { done, the new digest if the key was written } | { done | lost (the lock has run out, or the draft was evicted) | wrong-type }
-- include app/digest
local key, lock, draft, built = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local token, kind, count, size, ttlMs = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4]), tonumber(ARGV[5])

local found = redis.call("TYPE", key).ok
local isLost = redis.call("GET", lock) ~= token or redis.call(count, draft) ~= size
if isLost or (found ~= "none" and found ~= kind) then
  redis.call("UNLINK", draft)
  return { isLost and "lost" or "wrong-type" }
end

if ttlMs == 0 then ttlMs = redis.call("PTTL", key) end
-- RENAME would free the old collection itself, and block Redis for that long.
redis.call("UNLINK", key)
if size > 0 then
  redis.call("RENAME", draft, key)
  if ttlMs > 0 then redis.call("PEXPIRE", key, ttlMs) else redis.call("PERSIST", key) end
end
redis.call("SET", built, ARGV[6], "PX", ARGV[7])
return { "done", (size > 0 or found ~= "none") and digestOf(key) or nil }
