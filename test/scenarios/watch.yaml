# What an explicit `watch` can say.
scenarios:
  - name: columns limits the updates that count, but not inserts and deletes
    schema: |
      CREATE TABLE account (id INT PRIMARY KEY, name VARCHAR(20), seen INT);
      INSERT INTO account VALUES (1, 'Ada', 0), (2, 'Bo', 0)
    caches:
      - { name: profile, key: "user:{id}", secondDelete: false, watch: [{ table: account, columns: [name] }] }
    steps:
      - { sql: UPDATE account SET seen = 1, stayKeys: ["user:1", "user:2"] }
      - { sql: UPDATE account SET name = 'Al' WHERE id = 1, goKeys: ["user:1"], stayKeys: ["user:2"] }
      - { sql: UPDATE account SET id = 3 WHERE id = 1, goKeys: ["user:1", "user:3"], stayKeys: ["user:2"] }
      - { sql: DELETE FROM account WHERE id = 2, goKeys: ["user:2"], stayKeys: ["user:3"] }

  - name: when is tested on either image
    schema: |
      CREATE TABLE post (id INT PRIMARY KEY, author INT, status VARCHAR(10), title VARCHAR(20));
      INSERT INTO post VALUES (1, 7, 'draft', 'a'), (2, 8, 'live', 'b')
    caches:
      - name: live
        key: "live:{author}"
        query: SELECT id, title FROM post WHERE author = :author AND status = 'live'
        result: rows
        watch: [{ table: post, when: { status: live } }]
    steps:
      - { sql: UPDATE post SET title = 'c' WHERE id = 1, stay: [live/7, live/8] }
      - { sql: UPDATE post SET status = 'LIVE' WHERE id = 1, go: [live/7], stay: [live/8] }
      - { sql: UPDATE post SET status = 'draft' WHERE id = 2, go: [live/8], stay: [live/7] }

  - name: a pattern covers shards, those created later too, and a name covers only itself
    schema: |
      CREATE TABLE order_0 (id INT PRIMARY KEY, total INT);
      CREATE TABLE `order` LIKE order_0;
      CREATE TABLE order_log LIKE order_0
    caches:
      - { name: shards, key: "shard:{id}", secondDelete: false, watch: [{ table: "order_*" }] }
      - { name: plain, key: "plain:{id}", secondDelete: false, watch: [{ table: order }] }
    steps:
      - { sql: "INSERT INTO order_0 VALUES (1, 5)", goKeys: ["shard:1"], stayKeys: ["shard:2", "plain:1"] }
      - { sql: "INSERT INTO order_log VALUES (1, 5)", goKeys: ["shard:1"], stayKeys: ["plain:1"] }
      - { sql: "INSERT INTO `order` VALUES (1, 5)", goKeys: ["plain:1"], stayKeys: ["shard:1"] }
      - sql: CREATE TABLE order_1 LIKE order_0; INSERT INTO order_1 VALUES (2, 5)
        goKeys: ["shard:2"]
        stayKeys: ["shard:1", "plain:2"]

  - name: a table of another database, and a key without parameters
    schema: |
      CREATE DATABASE $DB_other;
      CREATE TABLE $DB_other.theme (id INT PRIMARY KEY, color VARCHAR(10));
      CREATE TABLE theme LIKE $DB_other.theme
    grants: GRANT SELECT ON $DB_other.* TO $DB
    caches:
      - { name: themes, key: "all:themes", secondDelete: false, watch: [{ table: $DB_other.theme }] }
    steps:
      - { sql: "INSERT INTO theme VALUES (1, 'red')", stayKeys: ["all:themes"] }
      - { sql: "INSERT INTO $DB_other.theme VALUES (1, 'red')", goKeys: ["all:themes"], stayKeys: ["all:themes:2"] }

  - name: a configured lookup finds the keys, up to the fan-out limit
    schema: |
      CREATE TABLE city (id INT PRIMARY KEY, name VARCHAR(20));
      CREATE TABLE account (id INT PRIMARY KEY, city_id INT);
      INSERT INTO city VALUES (1, 'Oslo'), (2, 'Lima');
      INSERT INTO account VALUES (1, 1), (2, 1), (3, 2), (4, 2), (5, 2)
    caches:
      - name: profile
        key: "user:{id}"
        secondDelete: false
        fanOut: 2
        watch: [{ table: account }, { table: city, lookup: "SELECT id FROM account WHERE city_id = :id" }]
    steps:
      - { sql: UPDATE city SET name = 'Bergen' WHERE id = 1, goKeys: ["user:1", "user:2"], stayKeys: ["user:3"] }
      - sql: UPDATE city SET name = 'Cusco' WHERE id = 2
        goKeys: ["user:3", "user:4", "user:5"]
        stayKeys: ["user:3:token"]
        flush: { profile: fan-out }

  - name: a stored function may read any view, so DDL on one flushes the caches that call it
    schema: &labels |
      CREATE TABLE item (id INT PRIMARY KEY, name VARCHAR(20));
      INSERT INTO item VALUES (1, 'Tea');
      CREATE VIEW labels AS SELECT id, name AS text FROM item;
      CREATE VIEW spare AS SELECT id, 'spare' AS text FROM item;
      CREATE FUNCTION label(wanted INT) RETURNS VARCHAR(20) READS SQL DATA
        RETURN (SELECT text FROM labels WHERE id = wanted)
    grants: GRANT EXECUTE ON $DB.* TO $DB; GRANT SELECT, SHOW VIEW ON *.* TO $DB
    caches: &labelCaches
      - { name: label, key: "label:{id}", query: "SELECT label(:id) AS text", watch: [{ table: item }] }
      - { name: item, key: "item:{id}", query: "SELECT name FROM item WHERE id = :id" }
    steps:
      - sql: CREATE OR REPLACE VIEW labels AS SELECT id, UPPER(name) AS text FROM item
        go: [label/1]
        stay: [item/1]
        flush: { label: ddl }
      - { sql: "ALTER VIEW labels AS SELECT id, LOWER(name) AS text FROM item", go: [label/1], flush: { label: ddl } }

  - name: a renamed view flushes them too
    # On MariaDB, a function that a connection has already called goes on reading the old view.
    servers: [5.7, "8.0", 8.4, 9]
    schema: *labels
    grants: GRANT EXECUTE ON $DB.* TO $DB; GRANT SELECT, SHOW VIEW ON *.* TO $DB
    caches: *labelCaches
    steps:
      - { sql: "RENAME TABLE labels TO old, spare TO labels", go: [label/1], stay: [item/1], flush: { label: ddl } }

  - name: a self-join whose watch covers one side has the other side invalidated too
    schema: |
      CREATE TABLE staff (id INT PRIMARY KEY, boss INT, name VARCHAR(20), KEY (boss));
      INSERT INTO staff VALUES (1, 1, 'Ada'), (2, 1, 'Bo'), (3, 3, 'Cy')
    caches:
      - name: boss
        key: "boss:{id}"
        query: SELECT b.name FROM staff s JOIN staff b ON b.id = s.boss WHERE s.id = :id
        watch: [{ table: staff }]
    steps:
      - { sql: UPDATE staff SET name = 'Al' WHERE id = 1, go: [boss/1, boss/2], stay: [boss/3] }

  - name: a key goes when a table behind the view of its lookup changes with it
    schema: |
      CREATE TABLE shop (id INT PRIMARY KEY, kind INT);
      CREATE TABLE voucher (id INT PRIMARY KEY, shop_id INT);
      CREATE TABLE stock (voucher_id INT PRIMARY KEY, n INT);
      CREATE VIEW placed AS SELECT v.id, s.kind FROM voucher v JOIN shop s ON s.id = v.shop_id;
      INSERT INTO shop VALUES (1, 7); INSERT INTO voucher VALUES (11, 1); INSERT INTO stock VALUES (11, 5)
    grants: GRANT SHOW VIEW ON $DB.* TO $DB
    caches:
      - name: stock
        key: "stock:{kind}"
        secondDelete: false
        watch:
          - { table: stock, lookup: "SELECT kind FROM placed WHERE id = :voucher_id" }
          - { table: voucher, lookup: "SELECT kind FROM shop WHERE id = :shop_id" }
          - { table: shop }
    steps:
      - { sql: UPDATE stock SET n = 4, goKeys: ["stock:7"], stayKeys: ["stock:8"] }
      - sql: BEGIN; UPDATE stock SET n = 0; DELETE FROM voucher; COMMIT
        goKeys: ["stock:7"]
        stayKeys: ["stock:8"]
