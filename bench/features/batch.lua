-- For wrk: goes round 50 batches of reads of the cache "item", each made beforehand.
-- Arguments: "cachetail" or "webdis", the size of a batch, and the count of keys.
local requests, last = {}, 0

function init(args)
  for batch = 1, 50 do
    local reads = {}
    local form = args[1] == "webdis" and "item:%012d" or '{"cache":"item","params":[%d]}'
    for at = 1, tonumber(args[2]) do reads[at] = form:format(math.random(args[3]) - 1) end
    requests[batch] = args[1] == "webdis" and wrk.format("POST", "/", nil, "MGET/" .. table.concat(reads, "/"))
      or wrk.format("POST", "/v1/batch", nil, '{"reads":[' .. table.concat(reads, ",") .. "]}")
  end
end

function request()
  last = last % #requests + 1
  return requests[last]
end
