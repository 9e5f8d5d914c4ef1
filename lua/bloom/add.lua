#!lua flags=allow-oom
-- Lets one entry pass a filter, whose row may have come without the binlog.
-- KEYS     filter
-- ARGV     entry
-- Replies  added
-- include bloom/layout
bloomAdd(KEYS[1], ARGV, 1, 1)
return "added"
