-- Loads and plays a file of the `workloads` folder. Each event is one operation of one or more statements.
--
-- A workload returns:
--   tables  the statements that create and fill its tables, from `seed.numbers`, whose column `n` runs from 1 to 100,000
--   reads   operations that only read, each as { weight, function }
--   writes  operations that write, and may read too

sysbench.cmdline.options = {
  workload = { "The name of the file", "wiki" },
  write_percent = { "The share of operations that write", 0 },
  transactions = { "Run each operation in a transaction", false },
  skip_reads = { "Count the operations that only read, but do not send them", false },
}

local connection, workload

function query(sql, ...)
  connection:query(sql:format(...))
end

function uniform(count)
  return sysbench.rand.uniform(1, count)
end

-- From 1 to `count`, close to Zipf's law: the second key comes about half as often as the first.
function skewed(count)
  return math.floor((count + 1) ^ sysbench.rand.uniform_double())
end

-- SQL for a value from 1 to `count` that depends only on `n` and on the salt.
function scattered(salt, count)
  return ("(CRC32(MD5(CONCAT('%s', n))) %% %d + 1)"):format(salt, count)
end

-- SQL that gives `name` this many rows. The other arguments are the expressions for its columns.
function fill(name, count, ...)
  return ("INSERT INTO %s SELECT %s FROM seed.numbers WHERE n <= %d"):format(name, table.concat({ ... }, ", "), count)
end

function thread_init()
  connection = sysbench.sql.driver():connect()
  workload = dofile((sysbench.cmdline.script_path:gsub("play%.lua$", "workloads/" .. sysbench.opt.workload .. ".lua")))
end

function prepare()
  thread_init()
  for _, sql in ipairs(workload.tables) do
    connection:query(sql)
    local filled = sql:match("^INSERT INTO (%S+)")
    if filled then query("ANALYZE TABLE %s", filled) end
  end
end

local function choose(operations)
  local total = 0
  for _, operation in ipairs(operations) do total = total + operation[1] end
  local left = uniform(total)
  for _, operation in ipairs(operations) do
    left = left - operation[1]
    if left <= 0 then return operation[2] end
  end
end

function event()
  local isWrite = uniform(100) <= sysbench.opt.write_percent
  if sysbench.opt.skip_reads and not isWrite then return end
  if sysbench.opt.transactions then query("BEGIN") end
  choose(isWrite and workload.writes or workload.reads)()
  if sysbench.opt.transactions then query("COMMIT") end
end
