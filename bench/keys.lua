-- For wrk: goes round a path's keys, with each request made beforehand.
local requests, last = {}, 0

function init(args)
  for key = 1, tonumber(args[2]) do requests[key] = wrk.format(nil, string.format(args[1], key - 1)) end
end

function request()
  last = last % #requests + 1
  return requests[last]
end
