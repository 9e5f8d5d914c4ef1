#!lua flags=allow-oom
-- Stores or withdraws one process's report, or reads all that are recent.
-- KEYS     processes
-- ARGV     lifetime in ms, then nothing to read; or the process's name and its report, "" to withdraw it
-- Replies  { { age in ms, report }, ... }
local processes, lifetimeMs, name, report = KEYS[1], tonumber(ARGV[1]), ARGV[2], ARGV[3]
local KEY_LIFETIME_MS = 7 * 24 * 3600 * 1000

local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)
-- A process's first report clears out the dead, or a deployment that nobody looks at would collect them for ever.
if report == "" then
  redis.call("HDEL", processes, name)
elseif name then
  local first = redis.call("HSET", processes, name, string.format("%d ", now) .. report) == 1
  -- Under volatile-ttl, a key with a short TTL would be evicted just when the status is needed.
  redis.call("PEXPIRE", processes, KEY_LIFETIME_MS)
  if not first then return {} end
end

local all, reports = redis.call("HGETALL", processes), {}
for index = 1, #all, 2 do
  local at, text = string.match(all[index + 1], "^(%d+) (.*)$")
  if now - at > lifetimeMs then redis.call("HDEL", processes, all[index]) else reports[#reports + 1] = { now - at, text } end
end
return reports
