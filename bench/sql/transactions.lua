-- Reads as frameworks send them, on the tables of shop.ts. Each event is one operation of several statements.

sysbench.cmdline.options = {
  work = { "find-by-id, page or prepare", "page" },
  write_percent = { "The share of operations that write", 0 },
}

local PRODUCTS, REVIEWS_EACH = 1000, 20

local POINT = "SELECT name, price FROM product WHERE id = %s"
local RATINGS = [[SELECT country, COUNT(*), AVG(stars) FROM review JOIN customer ON customer.id = review.customer
  WHERE review.product = %d GROUP BY country ORDER BY country]]
local REVIEWS = [[SELECT product.name, customer.name, stars, text FROM product JOIN review ON review.product = product.id
  JOIN customer ON customer.id = review.customer WHERE product.id = %d ORDER BY review.id DESC]]

local connection

function thread_init()
  connection = sysbench.sql.driver():connect()
end

local function product()
  return sysbench.rand.default(1, PRODUCTS)
end

local function send(statements)
  for _, sql in ipairs(statements) do connection:query(sql) end
end

-- Writes fall on all products alike, while reads favour a few.
local function change()
  if sysbench.rand.uniform(1, 2) == 1 then
    return ("UPDATE product SET price = price + 1 WHERE id = %d"):format(sysbench.rand.uniform(1, PRODUCTS))
  end
  return ("UPDATE review SET stars = stars %% 5 + 1 WHERE id = %d"):format(sysbench.rand.uniform(1, PRODUCTS * REVIEWS_EACH))
end

local reads, writes = {}, {}

-- What Spring Data JPA sends through Connector/J.
reads["find-by-id"] = function()
  send({ "SET SESSION TRANSACTION READ ONLY", "SET autocommit=0", POINT:format(product()), "COMMIT", "SET autocommit=1",
    "SET SESSION TRANSACTION READ WRITE" })
end
writes["find-by-id"] = function() send({ "SET autocommit=0", change(), "COMMIT", "SET autocommit=1" }) end

function reads.page()
  local id = product()
  send({ "BEGIN", POINT:format(id), POINT:format(product()), POINT:format(product()), RATINGS:format(id), REVIEWS:format(id),
    "COMMIT" })
end
function writes.page() send({ "BEGIN", change(), "COMMIT" }) end

-- What Go's database/sql and Laravel send.
function reads.prepare()
  local statement = connection:prepare(POINT:format("?"))
  local id = statement:bind_create(sysbench.sql.type.INT)
  id:set(product())
  statement:bind_param(id)
  statement:execute()
  statement:close()
end
function writes.prepare() send({ change() }) end

function event()
  local isWrite = sysbench.rand.uniform_double() * 100 < sysbench.opt.write_percent
  local operations = isWrite and writes or reads
  operations[sysbench.opt.work]()
end
