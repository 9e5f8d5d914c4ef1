-- Order entry. Nearly every operation writes, and the few reads are of rows that keep changing.

local ITEMS, CUSTOMERS, ORDERS, LINES_EACH = 5000, 3000, 6000, 3

local function order()
  local customer, items, lines = uniform(CUSTOMERS), {}, {}
  for line = 1, LINES_EACH do items[line] = skewed(ITEMS) end
  -- Items are locked in the order of their ids, so that two orders cannot deadlock.
  table.sort(items)
  query("SELECT name, owed FROM customer WHERE id = %d", customer)
  query("INSERT INTO sale (customer, state) VALUES (%d, 'open')", customer)
  for line, item in ipairs(items) do
    query("UPDATE item SET quantity = quantity - 1 WHERE id = %d", item)
    lines[line] = ("(LAST_INSERT_ID(), %d, %d, %d)"):format(line, item, uniform(5))
  end
  query("INSERT INTO sale_line VALUES %s", table.concat(lines, ", "))
end

local function pay()
  local customer, amount = uniform(CUSTOMERS), uniform(500)
  query("UPDATE customer SET owed = owed - %d WHERE id = %d", amount, customer)
  query("INSERT INTO payment (customer, amount) VALUES (%d, %d)", customer, amount)
end

local function ship()
  query("UPDATE sale SET state = IF(state = 'open', 'shipped', 'open') WHERE id = %d", uniform(ORDERS))
end

local function status()
  query([[SELECT sale.id, state, SUM(units * price) FROM sale JOIN sale_line ON sale_line.sale = sale.id
    JOIN item ON item.id = sale_line.item WHERE customer = %d GROUP BY sale.id ORDER BY sale.id DESC LIMIT 5]],
    uniform(CUSTOMERS))
end

local function lowStock()
  query("SELECT id, quantity FROM item WHERE aisle = %d ORDER BY quantity, id LIMIT 10", uniform(100))
end

return {
  tables = {
    "CREATE TABLE customer (id INT PRIMARY KEY, name VARCHAR(40), owed INT)",
    "CREATE TABLE item (id INT PRIMARY KEY, aisle INT, price INT, quantity INT, KEY (aisle))",
    "CREATE TABLE sale (id INT AUTO_INCREMENT PRIMARY KEY, customer INT, state VARCHAR(10), KEY (customer))",
    "CREATE TABLE sale_line (sale INT, line INT, item INT, units INT, PRIMARY KEY (sale, line), KEY (item))",
    "CREATE TABLE payment (id INT AUTO_INCREMENT PRIMARY KEY, customer INT, amount INT, KEY (customer))",
    fill("customer", CUSTOMERS, "n", "CONCAT('Customer ', n)", 0),
    fill("item", ITEMS, "n", "n % 100 + 1", scattered("price", 500), 1000000),
    fill("sale", ORDERS, "n", scattered("customer", CUSTOMERS), "'open'"),
    fill("sale_line", ORDERS * LINES_EACH, "(n - 1) DIV " .. LINES_EACH .. " + 1", "n % " .. LINES_EACH .. " + 1",
      scattered("item", ITEMS), 1),
  },
  reads = { { 50, status }, { 50, lowStock } },
  writes = { { 48, order }, { 44, pay }, { 8, ship } },
}
