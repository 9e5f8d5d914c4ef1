# Rows that a foreign key changes. Before MySQL 9.6 they are not in the binlog.
base: &base
  schema: |
    CREATE TABLE country (id INT PRIMARY KEY, name VARCHAR(20));
    CREATE TABLE city (id INT PRIMARY KEY, country_id INT, FOREIGN KEY (country_id) REFERENCES country (id) ON DELETE CASCADE);
    CREATE TABLE shop (id INT PRIMARY KEY, city_id INT,
      FOREIGN KEY (city_id) REFERENCES city (id) ON DELETE CASCADE ON UPDATE CASCADE);
    CREATE TABLE review (id INT PRIMARY KEY, shop_id INT, stars INT, parent INT,
      FOREIGN KEY (shop_id) REFERENCES shop (id) ON DELETE SET NULL);
    INSERT INTO country VALUES (1, 'Peru'), (2, 'Chile');
    INSERT INTO city VALUES (1, 1), (2, 2);
    INSERT INTO shop VALUES (1, 1), (2, 2);
    INSERT INTO review VALUES (1, 1, 5, NULL), (2, 2, 4, 1)
  caches:
    - { name: shop, key: "shop:{id}", query: "SELECT city_id FROM shop WHERE id = :id" }
    - { name: review, key: "review:{id}", query: "SELECT shop_id FROM review WHERE id = :id" }
    - { name: stars, key: "stars:{id}", query: "SELECT stars FROM review WHERE id = :id" }

scenarios:
  - name: CASCADE and SET NULL through three tables
    <<: *base
    steps:
      - {
          sql: "UPDATE country SET name = 'Perú' WHERE id = 1; INSERT INTO city VALUES (3, 1)",
          stay: [shop/1, review/1],
        }
      - { sql: UPDATE city SET id = 9 WHERE id = 2, go: [shop/2], stay: [review/2], flush: { shop: cascade } }
      - sql: DELETE FROM country WHERE id = 1
        go: [shop/1, review/1]
        stay: [stars/1]
        flush: { shop: cascade, review: cascade }

  - name: a foreign key to its own table, added while cachetail runs
    <<: *base
    steps:
      - sql: ALTER TABLE review ADD FOREIGN KEY (parent) REFERENCES review (id) ON DELETE CASCADE
        stay: [shop/1]
        flush: { review: [ddl, new-definition], stars: [ddl, new-definition] }
      - { sql: DELETE FROM review WHERE id = 1, go: [stars/1, stars/2], flush: { review: cascade, stars: cascade } }
