# What happens while cachetail is down, and binlogs that go missing.
base: &base
  schema: |
    CREATE TABLE shop (id INT PRIMARY KEY, kind INT, name VARCHAR(20));
    CREATE TABLE note (id INT PRIMARY KEY);
    INSERT INTO shop VALUES (1, 2, 'Noodles'), (2, 3, 'Tea')
  caches:
    - { name: shop, key: "shop:{id}", query: "SELECT name FROM shop WHERE id = :id" }
    - { name: note, key: "note:{id}", query: "SELECT id FROM note WHERE id = :id" }
    - { name: app, key: "app:{id}", secondDelete: false, watch: [{ table: shop }] }
lost: &lost
  go: [shop/1]
  goKeys: ["app:1"]
  flush: { shop: checkpoint-lost, note: checkpoint-lost, app: checkpoint-lost }
exact: &exact
  sql: UPDATE shop SET name = 'Rice' WHERE id = 1
  go: [shop/1]
  stay: [shop/2]
  goKeys: ["app:1"]
  stayKeys: ["app:2"]

scenarios:
  - name: writes and a new binlog file are replayed exactly
    <<: *base
    steps:
      - { <<: *exact, sql: FLUSH BINARY LOGS; UPDATE shop SET name = 'Soup' WHERE id = 1, down: true }

  - name: a column that moved
    <<: *base
    steps:
      - sql: UPDATE shop SET name = 'Soup' WHERE id = 1; ALTER TABLE shop MODIFY kind INT FIRST
        down: true
        go: [shop/1]
        stay: [note/1]
        goKeys: ["app:1"]
        flush: { shop: new-definition, app: new-definition }
      - *exact

  - name: a column that moved, and moved back
    <<: *base
    steps:
      - sql: |
          ALTER TABLE shop MODIFY kind INT FIRST; UPDATE shop SET name = 'Soup' WHERE id = 1;
          ALTER TABLE shop MODIFY id INT FIRST
        down: true
        go: [shop/1]
        stay: [note/1]
        goKeys: ["app:1"]
        flush: { shop: ddl, app: ddl }
      - *exact

  - name: a purged binlog
    <<: *base
    steps:
      - <<: *lost
        sql: UPDATE shop SET name = 'Soup' WHERE id = 1; FLUSH BINARY LOGS
        down: true
        purge: true
      - *exact

  - name: a reset binlog
    <<: *base
    steps:
      - { <<: *lost, sql: UPDATE shop SET name = 'Soup' WHERE id = 1; $RESET, down: true }
      - *exact
      - { <<: *lost, sql: SET sql_log_bin = 0; UPDATE shop SET name = 'Soup' WHERE id = 1; SET sql_log_bin = 1; $RESET }
      - *exact
