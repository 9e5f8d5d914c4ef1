#!lua flags=no-writes
-- Compares one page of a hash with the digests that its fields had when they were last known to be right.
-- KEYS     key, the digests of its fields
-- ARGV     changed (the fields that are new or differ) | removed, the cursor of HSCAN, the size of a page
-- Replies  { the next cursor, the fields }
local key, digests, wanted, cursor, count = KEYS[1], KEYS[2], ARGV[1], ARGV[2], ARGV[3]

local kind = redis.call("TYPE", key).ok
if kind ~= "hash" and kind ~= "none" then return { "0", {} } end

local page, fields = redis.call("HSCAN", wanted == "changed" and key or digests, cursor, "COUNT", count), {}
for index = 1, #page[2], 2 do
  local field, value = page[2][index], page[2][index + 1]
  if wanted == "changed" then
    if redis.call("HGET", digests, field) ~= redis.sha1hex(value) then fields[#fields + 1] = field end
  elseif redis.call("HEXISTS", key, field) == 0 then
    fields[#fields + 1] = field
  end
end
return { page[1], fields }
