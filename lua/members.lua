#!lua flags=allow-oom
-- One step of a process that shares marks. It renews the process's listing, and publishes its message if it has one.
-- The hash has "since" = "<time> <run id>" (when a step first met this run of Redis), "count" and "token" (of the last
-- message), and for each listed process "member:<process>" = "<term> <step> <listed until> <trusted until>".
-- KEYS     the members
-- ARGV     channel, process, its term, the step's number in that term, length of a membership in ms,
--          renew | renew-trust | leave, the message or ""
-- Replies  unknown | { count, token, ms for which unlisted members may still exist,
--          then for each other member: process, term, ms listed, ms trusted }
local members, channel, process, term, step = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4])
local lengthMs, action, message = tonumber(ARGV[5]), ARGV[6], ARGV[7]
local time = redis.call("TIME")
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local reply, own, since, knownRun = { 0, "none", 0 }, nil, nil, nil
local fields = redis.call("HGETALL", members)
for index = 1, #fields, 2 do
  local field, value = fields[index], fields[index + 1]
  local other = string.match(field, "^member:(.*)$")
  if field == "since" then since, knownRun = string.match(value, "^(%d+) (%w+)$") end
  if field == "count" then reply[1] = tonumber(value) end
  if field == "token" then reply[2] = value end
  if other then
    local itsTerm, itsStep, listedUntil, trustedUntil = string.match(value, "^(%d+) (%d+) (%d+) (%d+)$")
    -- Redis's clock may have been set back. No listing lasts for longer than it was made for.
    if tonumber(listedUntil) > now + lengthMs and action ~= "leave" then
      listedUntil, trustedUntil = now + lengthMs, math.min(tonumber(trustedUntil), now + lengthMs)
      redis.call("HSET", members, field, string.format("%d %d %d %d", itsTerm, itsStep, listedUntil, trustedUntil))
    end
    if tonumber(listedUntil) < now then
      redis.call("HDEL", members, field)
    elseif other == process then
      own = { term = tonumber(itsTerm), step = tonumber(itsStep), trustedUntil = tonumber(trustedUntil) }
    else
      for _, item in ipairs({ other, tonumber(itsTerm), listedUntil - now, math.max(0, trustedUntil - now) }) do
        reply[#reply + 1] = item
      end
    end
  end
end

if action == "leave" then
  redis.call("HDEL", members, "member:" .. process)
  return "unknown"
end
-- A step that was lost, came out of order, or was undone by a failover, ends the term.
local begins = step == 1 and (not own or own.term < term)
local continues = own and own.term == term and own.step == step - 1
if not begins and not continues then return "unknown" end

-- A failover ends the terms of those who notice it, but a process that begins a term cannot know of it. Otherwise:
--   B  renews, and is cut off with the old primary, whose replica lacks that renewal
--   A  starts, finds nobody listed, and writes unannounced
--   B  hits the old row until its membership runs out
local run = knownRun
if begins or not run then
  local info = redis.pcall("INFO", "server")
  run = type(info) == "string" and string.match(info, "run_id:(%w+)") or "unknown"
end
if not since or run ~= knownRun or tonumber(since) > now then
  since = now
  redis.call("HSET", members, "since", string.format("%d %s", now, run))
end
reply[3] = math.max(0, tonumber(since) + lengthMs - now)
local trustedUntil = action == "renew-trust" and now + lengthMs or (continues and own.trustedUntil or 0)
redis.call("HSET", members, "member:" .. process, string.format("%d %d %d %d", term, step, now + lengthMs, trustedUntil))

if message ~= "" then
  -- Each message names the one before it, so that a member can tell that it has missed none.
  local token = table.concat({ process, term, step }, ":")
  redis.call("PUBLISH", channel, table.concat({ reply[1] + 1, reply[2], token, message }, " "))
  reply[1], reply[2] = reply[1] + 1, token
  redis.call("HSET", members, "count", reply[1], "token", token)
end
return reply
