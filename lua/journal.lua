#!lua
-- Appends to the journal, and drops its oldest items.
-- KEYS     journal
-- ARGV     most items, lifetime in ms, then the items
-- Replies  written
local journal, maxItems, lifetimeMs = KEYS[1], ARGV[1], ARGV[2]

for index = 3, #ARGV do redis.call("XADD", journal, "MAXLEN", "~", maxItems, "*", "v1", ARGV[index]) end
redis.call("PEXPIRE", journal, lifetimeMs)
return "written"
