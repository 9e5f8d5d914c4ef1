#!lua flags=allow-oom
-- Announces a rebuild before its query starts. It overtakes every rebuild of the key that began earlier.
-- KEYS     claim, the digests of the key's fields
-- ARGV     token, lifetime in ms, and the field of a hash if this is a check of it
-- Replies  claimed
local claim, digests, token, lifetimeMs, field = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]

redis.call("SET", claim, token, "PX", lifetimeMs)
-- A check that fails is repeated only for the fields that differ from their digests, and it may have overtaken a rebuild.
if field then redis.call("HSET", digests, field, "") end
return "claimed"
