#!lua flags=allow-oom
-- Announces a rebuild before its query starts. It overtakes every rebuild of the key that began earlier.
-- KEYS     claim, the digests of the key's fields
-- ARGV     token, lifetime in ms, and the field if the key is a hash
-- Replies  claimed
local claim, digests, token, lifetimeMs, field = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]

redis.call("SET", claim, token, "PX", lifetimeMs)
-- If this rebuild never ends, the old value must not pass for right.
if field and redis.call("HEXISTS", digests, field) == 1 then redis.call("HSET", digests, field, "") end
return "claimed"
