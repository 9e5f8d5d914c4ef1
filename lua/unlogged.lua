#!lua flags=allow-oom
-- Keeps the reports of writes that skipped the binlog, until the tailer has flushed their caches. A full Redis must take
-- a report too, since it would otherwise keep stale values.
-- KEYS     the reports
-- ARGV     add, a report | find, a report | list, most reports | remove, reports
-- Replies  the reports that were found or listed
local reports, action, argument = KEYS[1], ARGV[1], ARGV[2]

if action == "list" then return redis.call("ZRANGE", reports, 0, argument - 1) end
if action == "find" then return redis.call("ZSCORE", reports, argument) and { argument } or {} end
if action == "add" then redis.call("ZADD", reports, "NX", redis.call("TIME")[1], argument) end
if action == "remove" then redis.call("ZREM", reports, unpack(ARGV, 2)) end
return {}
