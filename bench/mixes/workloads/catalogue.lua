-- A shop's catalogue. Popular products sell most, while prices and reviews change all over.

local PRODUCTS, CATEGORIES, BRANDS, CUSTOMERS, WAREHOUSES = 3000, 60, 100, 5000, 3

local function product()
  local id = skewed(PRODUCTS)
  query("SELECT product.name, price, brand.name FROM product JOIN brand ON brand.id = product.brand WHERE product.id = %d", id)
  query("SELECT SUM(quantity) FROM stock WHERE product = %d", id)
  query("SELECT stars, COUNT(*) FROM review WHERE product = %d GROUP BY stars ORDER BY stars", id)
  query([[SELECT customer.name, stars, body FROM review JOIN customer ON customer.id = review.customer
    WHERE product = %d ORDER BY review.id DESC LIMIT 5]], id)
end

local function browse()
  local category = skewed(CATEGORIES)
  query("SELECT id, name, price FROM product WHERE category = %d ORDER BY price, id LIMIT 12 OFFSET %d", category,
    12 * (skewed(4) - 1))
  query([[SELECT brand.name, COUNT(*) FROM product JOIN brand ON brand.id = product.brand WHERE category = %d
    GROUP BY brand.name ORDER BY COUNT(*) DESC, brand.name LIMIT 10]], category)
end

local function brand()
  query([[SELECT product.id, product.name, AVG(stars) AS rating FROM product JOIN review ON review.product = product.id
    WHERE brand = %d GROUP BY product.id ORDER BY rating DESC, product.id LIMIT 10]], skewed(BRANDS))
end

local function sell()
  local id = skewed(PRODUCTS)
  query("SELECT price FROM product WHERE id = %d", id)
  query("UPDATE stock SET quantity = quantity - 1 WHERE product = %d AND warehouse = %d", id, uniform(WAREHOUSES))
end

local function reprice()
  query("UPDATE product SET price = %d WHERE id = %d", uniform(10000), uniform(PRODUCTS))
end

local function review()
  query("INSERT INTO review (product, customer, stars, body) VALUES (%d, %d, %d, 'As described.')", uniform(PRODUCTS),
    uniform(CUSTOMERS), uniform(5))
end

return {
  tables = {
    "CREATE TABLE brand (id INT PRIMARY KEY, name VARCHAR(40))",
    "CREATE TABLE customer (id INT PRIMARY KEY, name VARCHAR(40))",
    "CREATE TABLE product (id INT PRIMARY KEY, category INT, brand INT, name VARCHAR(60), price INT, KEY (category, price), KEY (brand))",
    "CREATE TABLE stock (product INT, warehouse INT, quantity INT, PRIMARY KEY (product, warehouse))",
    "CREATE TABLE review (id INT AUTO_INCREMENT PRIMARY KEY, product INT, customer INT, stars INT, body TEXT, KEY (product), KEY (customer))",
    fill("brand", BRANDS, "n", "CONCAT('Brand ', n)"),
    fill("customer", CUSTOMERS, "n", "CONCAT('Customer ', n)"),
    fill("product", PRODUCTS, "n", scattered("category", CATEGORIES), scattered("brand", BRANDS), "CONCAT('Product ', n)",
      scattered("price", 10000)),
    fill("stock", PRODUCTS * WAREHOUSES, "(n - 1) DIV " .. WAREHOUSES .. " + 1", "n % " .. WAREHOUSES .. " + 1", 1000000),
    fill("review", 8 * PRODUCTS, "n", scattered("product", PRODUCTS), scattered("customer", CUSTOMERS), scattered("stars", 5),
      "REPEAT(MD5(n), 4)"),
  },
  reads = { { 60, product }, { 35, browse }, { 5, brand } },
  writes = { { 60, sell }, { 20, reprice }, { 20, review } },
}
