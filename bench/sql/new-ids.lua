-- Reads each of a run of ids from the table `item`, exactly once. The threads take equal shares.

sysbench.cmdline.options = {
  first_id = { "The first id to read", 0 },
  reads = { "How many ids to read", 1000 },
}

local connection

function thread_init()
  connection = sysbench.sql.driver():connect()
end

-- This takes the place of sysbench's own loop, which hands events to whichever thread is free.
function thread_run(thread)
  local first = sysbench.opt.first_id
  for id = first + thread, first + sysbench.opt.reads - 1, sysbench.opt.threads do
    connection:query(("SELECT id, text FROM item WHERE id = %d"):format(id))
  end
end

-- sysbench refuses a script that has none.
function event() end
