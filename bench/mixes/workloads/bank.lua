-- A bank. A few accounts take most payments, and a balance is read just after it changes.

local ACCOUNTS, HOLDERS = 10000, 5000

local function balance(account)
  query("SELECT balance FROM account WHERE id = %d", account)
end

local function statement()
  local account = skewed(ACCOUNTS)
  balance(account)
  query("SELECT id, amount FROM posting WHERE account = %d ORDER BY id DESC LIMIT 10", account)
end

local function overview()
  query([[SELECT holder.name, COUNT(*), SUM(balance) FROM holder JOIN account ON account.holder = holder.id
    WHERE holder.id = %d GROUP BY holder.id]], skewed(HOLDERS))
end

local function transfer()
  local one, other, amount = skewed(ACCOUNTS), uniform(ACCOUNTS), uniform(199) - 100
  -- The lower id is locked first, so that two transfers cannot deadlock.
  local low, high = math.min(one, other), math.max(one, other)
  balance(one)
  query("UPDATE account SET balance = balance - %d WHERE id = %d", amount, low)
  query("UPDATE account SET balance = balance + %d WHERE id = %d", amount, high)
  query("INSERT INTO posting (account, amount) VALUES (%d, %d), (%d, %d)", low, -amount, high, amount)
  balance(one)
end

local function deposit()
  local account, amount = skewed(ACCOUNTS), uniform(100)
  query("UPDATE account SET balance = balance + %d WHERE id = %d", amount, account)
  query("INSERT INTO posting (account, amount) VALUES (%d, %d)", account, amount)
  balance(account)
end

return {
  tables = {
    "CREATE TABLE holder (id INT PRIMARY KEY, name VARCHAR(40))",
    "CREATE TABLE account (id INT PRIMARY KEY, holder INT, balance BIGINT, KEY (holder))",
    "CREATE TABLE posting (id INT AUTO_INCREMENT PRIMARY KEY, account INT, amount INT, KEY (account))",
    fill("holder", HOLDERS, "n", "CONCAT('Holder ', n)"),
    fill("account", ACCOUNTS, "n", "(n + 1) DIV 2", 100000),
    fill("posting", 3 * ACCOUNTS, "n", scattered("account", ACCOUNTS), scattered("amount", 100)),
  },
  reads = { { 50, function() balance(skewed(ACCOUNTS)) end }, { 30, statement }, { 20, overview } },
  writes = { { 60, transfer }, { 40, deposit } },
}
