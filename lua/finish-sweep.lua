#!lua flags=allow-oom
-- Clears a pending sweep, unless another was asked for while it ran.
-- KEYS     state
-- ARGV     cache, token
-- Replies  finished | asked-again
local state, field, token = KEYS[1], "sweep:" .. ARGV[1], ARGV[2]

if redis.call("HGET", state, field) ~= token then
  return "asked-again"
end
redis.call("HDEL", state, field)
return "finished"
