#!lua flags=allow-oom
-- Adds to the keys whose other spellings are still to be found, or removes those that have not been added again since.
-- KEYS     the waiting keys
-- ARGV     add, the most that may wait, then pairs of a key and a token; or remove, 0, then such pairs
-- Replies  done | full
local waiting, verb, most = KEYS[1], ARGV[1], tonumber(ARGV[2])

if verb == "add" and redis.call("HLEN", waiting) >= most then return "full" end
for index = 3, #ARGV, 2 do
  local key, token = ARGV[index], ARGV[index + 1]
  if verb == "add" then
    redis.call("HSET", waiting, key, token)
  elseif redis.call("HGET", waiting, key) == token then
    redis.call("HDEL", waiting, key)
  end
end
return "done"
