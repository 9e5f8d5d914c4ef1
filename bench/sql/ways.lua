-- Ways of using a connection that sysbench's own workloads leave out. They read its table, sbtest1.

sysbench.cmdline.options = {
  way = { "reconnect, text or range", "text" },
}

local ROWS = 1000
local driver
local connection

function thread_init()
  driver = sysbench.sql.driver()
  connection = driver:connect()
end

local function point()
  connection:query("SELECT c FROM sbtest1 WHERE id = " .. sysbench.rand.default(1, ROWS))
end

function event()
  if sysbench.opt.way == "range" then
    local first = sysbench.rand.uniform(0, 49) * 100 + 1
    connection:query(("SELECT id, c FROM sbtest1 WHERE id BETWEEN %d AND %d"):format(first, first + 999))
  elseif sysbench.opt.way == "reconnect" then
    connection:disconnect()
    connection = driver:connect()
    connection:query("SET NAMES utf8mb4")
    for _ = 1, 3 do point() end
  else
    point()
  end
end
