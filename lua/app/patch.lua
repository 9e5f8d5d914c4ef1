#!lua flags=allow-oom
-- Adds and removes some members of a collection, in one step. It never creates one, which would lack all other members.
-- KEYS     key, lock
-- ARGV     token, Redis type, the commands that add and remove, the key's digest a moment ago, the count of members to
--          remove, those members, and the arguments of the command that adds
-- Replies  { done, the new digest if this alone has changed the key } | { done | lost (the lock has run out) | missing | wrong-type }
-- include app/digest
local key, lock = KEYS[1], KEYS[2]
local token, kind, add, remove, before, removals = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5], tonumber(ARGV[6])
local firstRemoval = 7
local firstAddition = firstRemoval + removals

if redis.call("GET", lock) ~= token then return { "lost" } end
local found = redis.call("TYPE", key).ok
if found ~= kind then return { found == "none" and "missing" or "wrong-type" } end

local isUntouched, changed = digestOf(key) == before, 0
-- Adding comes first, or removing the last member would drop the key's TTL.
if #ARGV >= firstAddition then
  changed = kind == "set" and redis.call(add, key, unpack(ARGV, firstAddition))
    or redis.call(add, key, "CH", unpack(ARGV, firstAddition))
end
if removals > 0 then changed = changed + redis.call(remove, key, unpack(ARGV, firstRemoval, firstAddition - 1)) end
return { "done", changed > 0 and isUntouched and digestOf(key) or nil }
