-- Removes from an entry the variants whose range holds any of some values, and their leases with them.
-- `range` has the positions of the two ends among a variant's parts, and whether those may be any text in place of a date.
-- Values are compared as doubles. Rounding keeps their order, so a range can only seem to hold too many.

-- Reads a value as its digits and its sign, as schema/order.ts does. Gives nothing for an end that is open.
local function endOf(part)
  return part and tonumber((part:gsub("%%%x%x", ""):gsub("(%d)%-", "%1")))
end

local function isOpenOrDate(part)
  if not part then return true end
  local year, month, day = string.match(part, "^(%d%d%d%d)%-(%d%d)%-(%d%d)$")
  if not year then return false end
  local isLeap = year % 4 == 0 and (year % 100 ~= 0 or year % 400 == 0)
  local days = ({ 31, isLeap and 29 or 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 })[tonumber(month)] or 0
  return tonumber(day) >= 1 and tonumber(day) <= days
end

local function holdsAny(variant, range, values)
  local parts = {}
  for part in string.gmatch(variant .. ":", "([^:]*):") do parts[#parts + 1] = part end
  -- Only MySQL knows what it makes of an end such as 2024-1-5 or 2024-02-30.
  if range.byDate and not (isOpenOrDate(parts[range.from]) and isOpenOrDate(parts[range.to])) then return true end
  local from, to = endOf(parts[range.from]), endOf(parts[range.to])
  for _, text in ipairs(values) do
    local value = tonumber(text)
    if value >= (from or value) and value <= (to or value) then return true end
  end
  return false
end

local function removeVariants(entry, range, values)
  for _, field in ipairs(redis.call("HKEYS", entry)) do
    local variant = string.match(field, "^body:(.*)$") or string.match(field, "^lease:(.*)$")
    if variant and holdsAny(variant, range, values) then
      redis.call("HDEL", entry, "body:" .. variant, "expiry:" .. variant, "filled:" .. variant, "lease:" .. variant,
        "deadline:" .. variant)
    end
  end
  if redis.call("HLEN", entry) == 1 then redis.call("UNLINK", entry) end
end
