# An XA transaction's rows are logged at PREPARE, and become visible at COMMIT.
base: &base
  schema: |
    CREATE TABLE shop (id INT PRIMARY KEY, name VARCHAR(20));
    INSERT INTO shop VALUES (1, 'Noodles'), (2, 'Tea')
  caches:
    - { name: shop, key: "shop:{id}", query: "SELECT name FROM shop WHERE id = :id" }
prepare: &prepare
  sql: XA START '$DB'; UPDATE shop SET name = 'Soup' WHERE id = 1; XA END '$DB'; XA PREPARE '$DB'
  stay: [shop/1, shop/2]

scenarios:
  - name: keys go at XA COMMIT
    <<: *base
    steps:
      - *prepare
      - { sql: XA COMMIT '$DB', go: [shop/1], stay: [shop/2] }

  - name: nothing goes at XA ROLLBACK
    <<: *base
    steps:
      - *prepare
      - { sql: XA ROLLBACK '$DB', stay: [shop/1, shop/2] }

  - name: a commit in one phase
    <<: *base
    steps:
      - sql: XA START '$DB'; UPDATE shop SET name = 'Soup' WHERE id = 1; XA END '$DB'; XA COMMIT '$DB' ONE PHASE
        go: [shop/1]
        stay: [shop/2]

  - name: a commit whose PREPARE came before a restart flushes
    <<: *base
    steps:
      - *prepare
      - { sql: XA COMMIT '$DB', down: true, go: [shop/1], flush: { shop: xa } }
