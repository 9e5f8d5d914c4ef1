# Statements that change a table and carry no rows.
base: &base
  schema: |
    CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(20), score INT);
    CREATE TABLE shop_log (id INT PRIMARY KEY, name VARCHAR(20));
    INSERT INTO shop VALUES (1, 'Noodles', 10), (2, 'Dumplings', 20);
    INSERT INTO shop_log VALUES (1, 'opened')
  caches: &caches
    - { name: shop, key: "shop:{id}", query: "SELECT * FROM shop WHERE id = :id" }
    - { name: log, key: "log:{id}", query: "SELECT name FROM shop_log WHERE id = :id" }
    - { name: app, key: "app:{id}", secondDelete: false, watch: [{ table: shop }] }
flushed: &flushed
  stay: [log/1]
  goKeys: ["app:1", "app:77"]
  stayKeys: ["app:1:cart"]
  flush: { shop: [ddl, new-definition], app: [ddl, new-definition] }
exact: &exact
  sql: UPDATE shop SET name = CONCAT(name, '!') WHERE id = 1
  go: [shop/1]
  stay: [shop/2, log/1]
  goKeys: ["app:1"]
  stayKeys: ["app:2"]

scenarios:
  - name: TRUNCATE, in any spelling
    <<: *base
    steps:
      - { <<: *flushed, sql: TRUNCATE TABLE shop, go: [shop/1, shop/2] }
      - { sql: "INSERT INTO shop VALUES (1, 'a', 0)", go: [shop/1] }
      - { <<: *flushed, sql: "/* nightly */ truncate -- all of it\n`$DB` . `shop`", go: [shop/1] }
      - { sql: "INSERT INTO shop VALUES (1, 'a', 0)", go: [shop/1] }
      - { <<: *flushed, sql: "USE mysql; /*!40000 TRUNCATE $DB.shop */; USE $DB", go: [shop/1] }
      - { sql: "INSERT INTO shop VALUES (1, 'a', 0)", go: [shop/1] }
      - <<: *flushed
        sql: SET sql_mode = 'ANSI_QUOTES'; TRUNCATE "shop"; SET sql_mode = DEFAULT
        go: [shop/1]

  - name: DROP, and a table of the same name after it
    <<: *base
    steps:
      - <<: *flushed
        sql: |
          CREATE TABLE spare (id INT); DROP TABLE spare, shop;
          CREATE TABLE shop (name VARCHAR(20), id INT PRIMARY KEY); INSERT INTO shop VALUES ('New', 1), ('Newer', 2)
        go: [shop/1, shop/2]
      - *exact

  - name: while a table or its key column is gone, a sweep keeps to the keys that it had
    <<: *base
    caches: [{ name: app, key: "app:{id}", secondDelete: false, watch: [{ table: shop }] }]
    steps:
      - { <<: *flushed, sql: ALTER TABLE shop DROP id, stay: [], flush: { app: [ddl, new-definition] } }
      - { <<: *flushed, sql: DROP TABLE shop, stay: [], flush: { app: [ddl, new-definition] } }

  - name: ALTER that adds, moves and retypes columns
    <<: *base
    steps:
      - { <<: *flushed, sql: ALTER TABLE shop ADD rank_no INT DEFAULT 2 FIRST, go: [shop/1] }
      - *exact
      - { <<: *flushed, sql: "ALTER /* why not */ TABLE shop MODIFY id BIGINT UNSIGNED AFTER score", go: [shop/1] }
      - *exact
      - { <<: *flushed, sql: "ALTER TABLE shop MODIFY score DECIMAL(5, 1)", go: [shop/1] }

  - name: DDL on other tables, users and databases leaves the caches alone
    <<: *base
    steps:
      - sql: |
          CREATE TABLE other (id INT, shop INT); ALTER TABLE other ADD INDEX shop (shop); TRUNCATE other;
          RENAME TABLE other TO another; DROP TABLE another; ANALYZE TABLE shop; FLUSH LOGS;
          CREATE DATABASE $DB_x; CREATE TABLE $DB_x.shop (id INT); DROP DATABASE $DB_x;
          CREATE USER $DB_x; GRANT SELECT ON $DB.shop TO $DB_x; DROP USER $DB_x
        stay: [shop/1, log/1]
        stayKeys: ["app:1"]

  - name: the swap that gh-ost makes
    <<: *base
    steps:
      - sql: |
          create /* gh-ost */ table `$DB`.`_shop_gho` like `$DB`.`shop`;
          alter /* gh-ost */ table `$DB`.`_shop_gho` add city int default 7 first;
          insert /* gh-ost */ ignore into _shop_gho (id, name, score) (select id, name, score from shop)
        stay: [shop/1]
        stayKeys: ["app:1"]
      - <<: *flushed
        sql: rename /* gh-ost */ table `$DB`.`shop` to `$DB`.`_shop_del`, `$DB`.`_shop_gho` to `$DB`.`shop`
        go: [shop/1]
      - *exact
      - { sql: drop /* gh-ost */ table if exists _shop_del, stay: [shop/1] }

  - name: the swap that pt-online-schema-change makes
    <<: *base
    steps:
      - sql: |
          CREATE TABLE _shop_new (score INT, name VARCHAR(20), id INT PRIMARY KEY);
          CREATE TRIGGER pt_osc_shop_upd AFTER UPDATE ON shop FOR EACH ROW
            REPLACE INTO _shop_new (id, name, score) VALUES (NEW.id, NEW.name, NEW.score);
          INSERT LOW_PRIORITY IGNORE INTO _shop_new SELECT score, name, id FROM shop
        stay: [shop/1]
      - *exact
      - <<: *flushed
        sql: RENAME TABLE `$DB`.`shop` TO `$DB`.`_shop_old`, `$DB`.`_shop_new` TO `$DB`.`shop`; DROP TABLE _shop_old
        go: [shop/1]
      - *exact

  - name: a swap with ALTER TABLE RENAME, to a table of the same layout
    <<: *base
    steps:
      - sql: CREATE TABLE next LIKE shop; INSERT INTO next VALUES (1, 'Soup', 0), (2, 'Tea', 0)
        stay: [shop/1]
      - { <<: *flushed, sql: ALTER TABLE shop RENAME former; ALTER TABLE next RENAME AS shop, go: [shop/1, shop/2] }
      - *exact

  - name: partitions that are truncated, exchanged and dropped
    schema: |
      CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(20)) PARTITION BY RANGE (id)
        (PARTITION p0 VALUES LESS THAN (2), PARTITION p1 VALUES LESS THAN (3), PARTITION p2 VALUES LESS THAN MAXVALUE);
      CREATE TABLE shop_log (id INT PRIMARY KEY, name VARCHAR(20));
      INSERT INTO shop VALUES (1, 'Noodles'), (2, 'Dumplings'), (3, 'Karaoke');
      INSERT INTO shop_log VALUES (1, 'opened')
    caches: *caches
    steps:
      - *exact
      - { <<: *flushed, sql: "alter table shop /*!50500 truncate partition p0 */", go: [shop/1] }
      - { <<: *flushed, sql: "ALTER TABLE `shop` # old rows\nDROP PARTITION p1", go: [shop/2] }
      - sql: ALTER TABLE shop EXCHANGE PARTITION p0 WITH /* the spare */ TABLE shop_log
        go: [shop/1, log/1]
        flush: { shop: ddl, app: ddl, log: ddl }

  - name: a database that is dropped and made again
    schema: |
      CREATE DATABASE $DB_other; CREATE TABLE $DB_other.theme (id INT PRIMARY KEY);
      INSERT INTO $DB_other.theme VALUES (1); CREATE TABLE theme LIKE $DB_other.theme
    grants: GRANT SELECT ON $DB_other.* TO $DB
    caches:
      - { name: far, key: "far:{id}", query: "SELECT id FROM $DB_other.theme WHERE id = :id" }
      - { name: near, key: "near:{id}", query: "SELECT id FROM theme WHERE id = :id" }
    steps:
      - sql: DROP DATABASE $DB_other; CREATE DATABASE $DB_other; CREATE TABLE $DB_other.theme (id INT PRIMARY KEY)
        go: [far/1]
        stay: [near/1]
        flush: { far: [ddl, new-definition] }
