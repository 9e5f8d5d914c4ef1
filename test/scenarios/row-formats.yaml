# Rows that are partial, packed, or not in an ordinary transaction.
base: &base
  schema: |
    CREATE TABLE shop (id INT PRIMARY KEY, kind INT, name VARCHAR(20), about TEXT, extra JSON);
    INSERT INTO shop VALUES (1, 7, 'Noodles', 'a', '{"a": "one", "b": "a text that stays as it is"}'), (2, 8, 'Tea', 'b', '{}')
  caches:
    - { name: shop, key: "shop:{id}", query: "SELECT name, extra FROM shop WHERE id = :id" }
    - { name: kind, key: "kind:{kind}", query: "SELECT name FROM shop WHERE kind = :kind" }
    - { name: about, key: "about:{about}", query: "SELECT id FROM shop WHERE about = :about" }

scenarios:
  - name: a MINIMAL image is exact for the primary key, and flushes a key that it leaves out
    <<: *base
    steps:
      - sql: SET binlog_row_image = MINIMAL; UPDATE shop SET name = 'Soup' WHERE id = 1
        go: [shop/1, kind/7]
        stay: [shop/2, about/a]
        flush: { kind: partial-row }
      - {
          sql: UPDATE shop SET kind = 9 WHERE id = 1,
          go: [kind/7, kind/9],
          stay: [shop/1],
          flush: { kind: partial-row },
        }
      - sql: DELETE FROM shop WHERE id = 1
        go: [shop/1, kind/9, about/a]
        stay: [shop/2]
        flush: { kind: partial-row, about: partial-row }

  - name: a NOBLOB image flushes only a key that is a blob
    <<: *base
    steps:
      - sql: SET binlog_row_image = NOBLOB; UPDATE shop SET name = 'Soup' WHERE id = 1
        go: [shop/1, kind/7]
        stay: [shop/2, kind/8, about/a]
      - sql: UPDATE shop SET about = 'c' WHERE id = 1
        go: [about/a, about/c]
        stay: [kind/7]
        flush: { about: partial-row }

  - name: a compressed transaction is unpacked
    <<: *base
    servers: ["8.0", "8.4", "9"]
    steps:
      - sql: |
          SET binlog_transaction_compression = ON;
          BEGIN; UPDATE shop SET name = 'Soup', extra = JSON_ARRAY(REPEAT('x', 5000)) WHERE id = 1;
          INSERT INTO shop (id) VALUES (3); COMMIT
        go: [shop/1, shop/3, kind/7]
        stay: [shop/2, kind/8]

  - name: MariaDB's compressed rows flush the caches of their table
    <<: *base
    servers: [mariadb]
    steps:
      - sql: SET GLOBAL log_bin_compress = ON; UPDATE shop SET name = 'Soup', about = REPEAT('x', 5000) WHERE id = 1
        go: [shop/1, kind/7, about/a]
        flush: { shop: unreadable-row, kind: unreadable-row, about: unreadable-row }
    restore: SET GLOBAL log_bin_compress = OFF

  - name: a partial update of JSON flushes the caches of its table
    <<: *base
    servers: ["8.0", "8.4", "9"]
    steps:
      - sql: SET binlog_row_value_options = PARTIAL_JSON; UPDATE shop SET extra = JSON_SET(extra, '$.a', 'two') WHERE id = 1
        go: [shop/1]
        flush: { shop: unreadable-row, kind: unreadable-row, about: unreadable-row }

  - name: MyISAM, also in a transaction that is rolled back
    schema: |
      CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(20)) ENGINE = MyISAM;
      INSERT INTO shop VALUES (1, 'Noodles'), (2, 'Tea')
    caches:
      - { name: shop, key: "shop:{id}", query: "SELECT name FROM shop WHERE id = :id" }
    steps:
      - { sql: UPDATE shop SET name = 'Soup' WHERE id = 1, go: [shop/1], stay: [shop/2] }
      - { sql: BEGIN; UPDATE shop SET name = 'Rice' WHERE id = 1; ROLLBACK, go: [shop/1], stay: [shop/2] }

  - name: a savepoint, and a rollback to it
    <<: *base
    steps:
      - sql: |
          BEGIN; UPDATE shop SET name = 'Soup' WHERE id = 1; SAVEPOINT here;
          UPDATE shop SET name = 'Rice' WHERE id = 2; ROLLBACK TO here; COMMIT
        go: [shop/1]
        stay: [shop/2]

  - name: a change of binlog_checksum while connected
    <<: *base
    steps:
      - sql: SET GLOBAL binlog_checksum = NONE; UPDATE shop SET name = 'Soup' WHERE id = 1
        go: [shop/1]
        stay: [shop/2]
      - sql: SET GLOBAL binlog_checksum = CRC32; UPDATE shop SET name = 'Rice' WHERE id = 1
        go: [shop/1]
        stay: [shop/2]
    restore: SET GLOBAL binlog_checksum = CRC32

  - name: a GTID with a tag
    <<: *base
    servers: ["8.4", "9"]
    gtid: true
    steps:
      - sql: SET gtid_next = 'AUTOMATIC:nightly'; UPDATE shop SET name = 'Soup' WHERE id = 1
        go: [shop/1]
        stay: [shop/2]
      - { sql: UPDATE shop SET name = 'Rice' WHERE id = 1, down: true, go: [shop/1], stay: [shop/2] }
