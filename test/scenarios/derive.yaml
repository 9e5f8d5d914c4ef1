# Caches with only a query.
shop: &shop |
  CREATE TABLE kind (id INT PRIMARY KEY, name VARCHAR(20));
  CREATE TABLE shop (id INT PRIMARY KEY, kind_id INT, name VARCHAR(20), score INT, visits INT, KEY (kind_id));
  CREATE TABLE voucher (id INT PRIMARY KEY, shop_id INT, title VARCHAR(20), KEY (shop_id));
  CREATE TABLE stock (voucher_id INT PRIMARY KEY, count INT);
  CREATE VIEW listing AS SELECT s.id, s.name, k.name AS kind FROM shop s JOIN kind k ON k.id = s.kind_id;
  INSERT INTO kind VALUES (1, 'food'), (2, 'music');
  INSERT INTO shop VALUES (1, 1, 'Noodles', 10, 0), (2, 1, 'Dumplings', 20, 0), (3, 2, 'Karaoke', 30, 0);
  INSERT INTO voucher VALUES (11, 1, 'Lunch'), (12, 1, 'Dinner'), (31, 3, 'Night');
  INSERT INTO stock VALUES (11, 5), (31, 7)

scenarios:
  - name: a key in the row is exact, and a column that the query does not use invalidates nothing
    schema: *shop
    caches:
      - { name: shop, key: "shop:{id}", query: "SELECT name FROM shop WHERE id = :id AND score > 0" }
      - { name: all, key: "all:{id}", query: "SELECT * FROM shop WHERE :id = id" }
    steps:
      - { sql: UPDATE shop SET visits = 1 WHERE id = 1, go: [all/1], stay: [shop/1, all/2] }
      - { sql: UPDATE shop SET score = 0 WHERE id = 1, go: [shop/1], stay: [shop/2] }
      - { sql: UPDATE shop SET id = 9 WHERE id = 2, go: [shop/2, shop/9], stay: [shop/3] }

  - name: a parameter is followed through a join, and looked up where the row lacks it
    schema: *shop
    caches:
      - name: shop
        key: "shop:{id}"
        query: SELECT s.name, k.name AS kind FROM shop s JOIN kind k ON k.id = s.kind_id WHERE s.id = :id
      - name: vouchers
        key: "vouchers:{shop}"
        result: rows
        query: >-
          SELECT v.title, t.count FROM shop s JOIN voucher v ON v.shop_id = s.id
          LEFT JOIN stock t ON t.voucher_id = v.id WHERE s.id = :shop ORDER BY v.id
    steps:
      - { sql: UPDATE kind SET name = 'meals' WHERE id = 1, go: [shop/1, shop/2], stay: [shop/3, vouchers/1] }
      - { sql: UPDATE stock SET count = 4 WHERE voucher_id = 11, go: [vouchers/1], stay: [vouchers/3, shop/1] }
      - { sql: "INSERT INTO stock VALUES (12, 1)", go: [vouchers/1], stay: [vouchers/3] }
      - { sql: UPDATE voucher SET shop_id = 2 WHERE id = 12, go: [vouchers/1, vouchers/2], stay: [vouchers/3] }
      - sql: BEGIN; UPDATE kind SET name = 'song' WHERE id = 2; UPDATE shop SET kind_id = 1 WHERE id = 3; COMMIT
        go: [shop/3]
        stay: [shop/1]

  - name: a lookup through a table that the same transaction changed leaves the key to that table
    schema: *shop
    caches:
      - name: stock
        key: "stock:{kind}"
        query: >-
          SELECT SUM(t.count) AS total FROM shop s JOIN voucher v ON v.shop_id = s.id
          JOIN stock t ON t.voucher_id = v.id WHERE s.kind_id = :kind
    steps:
      - { sql: UPDATE stock SET count = 6 WHERE voucher_id = 11, go: [stock/1], stay: [stock/2] }
      - sql: BEGIN; UPDATE stock SET count = 0 WHERE voucher_id = 11; DELETE FROM voucher WHERE id = 11; COMMIT
        go: [stock/1]
        stay: [stock/2]

  - name: a lookup past the fan-out limit flushes
    schema: *shop
    grants: GRANT SHOW VIEW ON $DB.* TO $DB
    caches:
      - { name: shop, key: "shop:{id}", query: "SELECT * FROM listing WHERE id = :id", fanOut: 1 }
    steps:
      - { sql: UPDATE kind SET name = 'song' WHERE id = 2, go: [shop/3], stay: [shop/1] }
      - { sql: UPDATE kind SET name = 'meals' WHERE id = 1, go: [shop/1, shop/2], flush: { shop: fan-out } }

  - name: a computed condition, a range of texts and an uncorrelated subquery flush, and only their own cache
    schema: *shop
    caches:
      - {
          name: either,
          key: "e:{n}",
          result: rows,
          query: "SELECT name FROM shop WHERE id = :n OR score + 0 = :n ORDER BY id",
        }
      - { name: above, key: "a:{name}", result: rows, query: "SELECT name FROM shop WHERE name > :name ORDER BY id" }
      - name: share
        key: "s:{id}"
        query: SELECT title, (SELECT SUM(count) FROM stock) AS total FROM voucher WHERE id = :id
    steps:
      - sql: UPDATE shop SET name = 'Soup' WHERE id = 2
        go: [either/2, either/20, above/A]
        stay: [share/11]
        flush: { either: inexact, above: inexact }
      - {
          sql: UPDATE stock SET count = 0 WHERE voucher_id = 31,
          go: [share/11],
          stay: [either/2],
          flush: { share: inexact },
        }
      - { sql: UPDATE voucher SET title = 'Tea' WHERE id = 11, go: [share/11], stay: [share/12] }

  - name: the ON of an outer join does not narrow the side that is kept
    schema: *shop
    caches:
      - name: marked
        key: "marked:{id}"
        result: rows
        query: SELECT s.name, v.title FROM shop s LEFT JOIN voucher v ON v.shop_id = s.id AND s.id = :id ORDER BY s.id, v.id
    steps:
      - { sql: UPDATE voucher SET title = 'Tea' WHERE id = 11, go: [marked/1], stay: [marked/3] }
      - { sql: UPDATE shop SET name = 'Soup' WHERE id = 2, go: [marked/1, marked/3], flush: { marked: inexact } }

  - name: aggregates, correlated subqueries and a join of a table to itself are exact
    schema: *shop
    caches:
      - name: best
        key: "best:{kind}"
        query: SELECT t.top FROM (SELECT kind_id, MAX(score) AS top FROM shop GROUP BY kind_id) t WHERE t.kind_id = :kind
      - name: count
        key: "count:{id}"
        query: SELECT (SELECT COUNT(*) FROM voucher v WHERE v.shop_id = s.id) AS n FROM shop s WHERE s.id = :id
      - name: rivals
        key: "rivals:{id}"
        result: rows
        query: SELECT b.name FROM shop a JOIN shop b USING (kind_id) WHERE a.id = :id ORDER BY b.id
    steps:
      - { sql: UPDATE shop SET score = 99 WHERE id = 1, go: [best/1], stay: [best/2, count/1, rivals/1] }
      - { sql: DELETE FROM voucher WHERE id = 12, go: [count/1], stay: [count/3] }
      - { sql: UPDATE shop SET name = 'Soup' WHERE id = 2, go: [rivals/1, rivals/2], stay: [rivals/3] }

  - name: paging costs no flush, and a write removes every page
    schema: *shop
    caches:
      - name: page
        key: "page:{kind}:{after}:{size}"
        result: rows
        query: SELECT name FROM shop WHERE kind_id = :kind AND id > :after ORDER BY id LIMIT :size
    steps:
      - { sql: UPDATE shop SET name = 'Soup' WHERE id = 2, go: [page/1/0/2, page/1/1/1], stay: [page/2/0/2] }

  - name: a view is expanded, and followed when it is redefined
    schema: *shop
    grants: GRANT SHOW VIEW ON $DB.* TO $DB
    caches:
      - { name: shop, key: "shop:{id}", query: "SELECT * FROM listing WHERE id = :id" }
      - { name: plain, key: "plain:{id}", query: "SELECT name FROM shop WHERE id = :id" }
    steps:
      - { sql: UPDATE kind SET name = 'song' WHERE id = 2, go: [shop/3], stay: [shop/1] }
      - sql: >-
          CREATE OR REPLACE VIEW listing AS
          SELECT v.id, v.title AS name, t.count FROM voucher v JOIN stock t ON t.voucher_id = v.id
        go: [shop/1, shop/11]
        stay: [plain/1]
        flush: { shop: [ddl, new-definition] }
      - { sql: UPDATE stock SET count = 0 WHERE voucher_id = 11, go: [shop/11], stay: [shop/31] }

  - name: a stored function is covered by a watch, and flushes when it is replaced
    schema: |
      CREATE TABLE shop (id INT PRIMARY KEY, score INT);
      INSERT INTO shop VALUES (1, 10), (2, 20);
      CREATE FUNCTION score_of(wanted INT) RETURNS INT READS SQL DATA RETURN (SELECT score FROM shop WHERE id = wanted)
    grants: GRANT EXECUTE ON $DB.* TO $DB; GRANT SELECT, SHOW VIEW ON *.* TO $DB
    caches:
      - { name: score, key: "score:{id}", query: "SELECT score_of(:id) AS score", watch: [{ table: shop }] }
    steps:
      - { sql: UPDATE shop SET score = 11 WHERE id = 1, go: [score/1], stay: [score/2] }
      - sql: DROP FUNCTION score_of; CREATE FUNCTION score_of(wanted INT) RETURNS INT NO SQL RETURN 0
        go: [score/1, score/2]
        flush: { score: [ddl, new-definition] }
