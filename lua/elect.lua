#!lua flags=allow-oom
-- Takes or renews the tailer's seat. A term of 0 ms gives it up.
-- KEYS     seat
-- ARGV     candidate, term in ms
-- Replies  seated | taken
local seat, candidate, termMs = KEYS[1], ARGV[1], ARGV[2]

if redis.call("EXISTS", seat) == 1 and redis.call("HEXISTS", seat, candidate) == 0 then
  return "taken"
end
redis.call("HSET", seat, candidate, 1)
redis.call("PEXPIRE", seat, termMs)
return "seated"
