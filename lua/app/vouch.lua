#!lua flags=allow-oom
-- Follows a rebuild. If the key is still as that left it, this tells whoever tracks the key that its last change was
-- cachetail's own, by a key that is set and removed again. It also notes how long a key with a `ttl` is meant to live.
-- KEYS     key, its voucher, its lifetime
-- ARGV     the digest that the rebuild left or "" if it changed nothing, the cache's ttl in ms or 0
-- Replies  done
-- include app/digest
local key, voucher, lifetime, digest, ttlMs = KEYS[1], KEYS[2], KEYS[3], ARGV[1], tonumber(ARGV[2])

if ttlMs > 0 then
  local leftMs = redis.call("PTTL", key)
  redis.call("SET", lifetime, "", "PX", leftMs > 0 and leftMs or ttlMs)
end
if digest ~= "" and digestOf(key) == digest then
  redis.call("SET", voucher, "")
  redis.call("DEL", voucher)
end
return "done"
