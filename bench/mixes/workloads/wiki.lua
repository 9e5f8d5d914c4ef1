-- A wiki. Readers and editors favour the same few pages.

local PAGES, REVISIONS, AUTHORS, CATEGORIES = 2000, 10000, 500, 40

local function view()
  local page = skewed(PAGES)
  query([[SELECT page.id, revision.body, author.name FROM page JOIN revision ON revision.id = page.latest
    JOIN author ON author.id = revision.author WHERE page.title = 'Page %d']], page)
  query("SELECT page.title FROM link JOIN page ON page.id = link.target WHERE link.source = %d ORDER BY page.title", page)
  query("SELECT category.name FROM page JOIN category ON category.id = page.category WHERE page.id = %d", page)
end

local function history()
  local page = skewed(PAGES)
  query([[SELECT revision.id, author.name, LENGTH(body) FROM revision JOIN author ON author.id = revision.author
    WHERE page = %d ORDER BY revision.id DESC LIMIT 20]], page)
  query("SELECT COUNT(*) FROM link WHERE target = %d", page)
end

local function category()
  local id = skewed(CATEGORIES)
  query("SELECT title FROM page WHERE category = %d ORDER BY title LIMIT 25", id)
  query("SELECT COUNT(*) FROM page WHERE category = %d", id)
end

local function recentChanges()
  query([[SELECT revision.id, page.title, author.name FROM revision STRAIGHT_JOIN page ON page.id = revision.page
    JOIN author ON author.id = revision.author ORDER BY revision.id DESC LIMIT 20]])
end

local function edit()
  local page, author = skewed(PAGES), skewed(AUTHORS)
  query("SELECT latest FROM page WHERE id = %d", page)
  query("INSERT INTO revision (page, author, body) VALUES (%d, %d, REPEAT(MD5(%d), 20))", page, author, uniform(1e9))
  query("UPDATE page SET latest = LAST_INSERT_ID() WHERE id = %d", page)
  query("UPDATE author SET edits = edits + 1 WHERE id = %d", author)
end

return {
  tables = {
    "CREATE TABLE author (id INT PRIMARY KEY, name VARCHAR(40), edits INT)",
    "CREATE TABLE category (id INT PRIMARY KEY, name VARCHAR(40))",
    "CREATE TABLE page (id INT PRIMARY KEY, title VARCHAR(80) UNIQUE, category INT, latest INT, KEY (category, title))",
    "CREATE TABLE revision (id INT AUTO_INCREMENT PRIMARY KEY, page INT, author INT, body TEXT, KEY (page), KEY (author))",
    "CREATE TABLE link (id INT PRIMARY KEY, source INT, target INT, KEY (source), KEY (target))",
    fill("author", AUTHORS, "n", "CONCAT('Author ', n)", 0),
    fill("category", CATEGORIES, "n", "CONCAT('Category ', n)"),
    fill("page", PAGES, "n", "CONCAT('Page ', n)", scattered("category", CATEGORIES), "n + " .. (REVISIONS - PAGES)),
    fill("revision", REVISIONS, "n", "(n - 1) % " .. PAGES .. " + 1", scattered("author", AUTHORS), "REPEAT(MD5(n), 20)"),
    fill("link", 10 * PAGES, "n", "n % " .. PAGES .. " + 1", scattered("target", PAGES)),
  },
  reads = { { 80, view }, { 8, history }, { 10, category }, { 2, recentChanges } },
  writes = { { 1, edit } },
}
