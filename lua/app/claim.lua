#!lua flags=allow-oom
-- Announces a rebuild before its query starts. It overtakes every rebuild of the key that began earlier.
-- KEYS     claim
-- ARGV     token, lifetime in ms
-- Replies  claimed
redis.call("SET", KEYS[1], ARGV[1], "PX", ARGV[2])
return "claimed"
