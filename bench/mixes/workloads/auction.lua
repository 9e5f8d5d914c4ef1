-- An auction. Every table in its joins is written all the time, in the columns that the joins read.

local LOTS, TRADERS, CATEGORIES = 2000, 3000, 30

local function lot()
  local id = skewed(LOTS)
  query([[SELECT title, price, bids, trader.name, trader.rating FROM lot JOIN trader ON trader.id = lot.seller
    WHERE lot.id = %d]], id)
  query([[SELECT amount, trader.name, trader.rating FROM bid JOIN trader ON trader.id = bid.bidder WHERE lot = %d
    ORDER BY bid.id DESC LIMIT 10]], id)
end

local function browse()
  query([[SELECT lot.id, title, price, trader.rating FROM lot JOIN trader ON trader.id = lot.seller WHERE category = %d
    ORDER BY ends, lot.id LIMIT 20]], skewed(CATEGORIES))
end

local function myBids()
  query([[SELECT title, amount, lot.price, trader.name FROM bid JOIN lot ON lot.id = bid.lot
    JOIN trader ON trader.id = lot.seller WHERE bidder = %d ORDER BY bid.id DESC LIMIT 10]], uniform(TRADERS))
end

local function mySales()
  query("SELECT category, COUNT(*), SUM(price) FROM lot WHERE seller = %d GROUP BY category", skewed(TRADERS))
end

local function bid()
  local id = skewed(LOTS)
  query("SELECT price FROM lot WHERE id = %d", id)
  query("UPDATE lot SET price = price + 1, bids = bids + 1 WHERE id = %d", id)
  query("INSERT INTO bid (lot, bidder, amount) SELECT id, %d, price FROM lot WHERE id = %d", uniform(TRADERS), id)
end

local function rate()
  query("UPDATE trader SET rating = rating + 1 WHERE id = %d", uniform(TRADERS))
end

local function relist()
  query("UPDATE lot SET seller = %d, price = 1, bids = 0, ends = ends + 1000 WHERE id = %d", uniform(TRADERS), uniform(LOTS))
end

return {
  tables = {
    "CREATE TABLE trader (id INT PRIMARY KEY, name VARCHAR(40), rating INT)",
    [[CREATE TABLE lot (id INT PRIMARY KEY, seller INT, category INT, title VARCHAR(80), price INT, bids INT, ends INT,
      KEY (seller), KEY (category, ends))]],
    "CREATE TABLE bid (id INT AUTO_INCREMENT PRIMARY KEY, lot INT, bidder INT, amount INT, KEY (lot), KEY (bidder))",
    fill("trader", TRADERS, "n", "CONCAT('Trader ', n)", 0),
    fill("lot", LOTS, "n", scattered("seller", TRADERS), scattered("category", CATEGORIES), "CONCAT('Lot ', n)", 100, 10,
      scattered("ends", 1000)),
    fill("bid", 10 * LOTS, "n", "n % " .. LOTS .. " + 1", scattered("bidder", TRADERS), scattered("amount", 100)),
  },
  reads = { { 55, lot }, { 20, browse }, { 15, myBids }, { 10, mySales } },
  writes = { { 70, bid }, { 20, rate }, { 10, relist } },
}
