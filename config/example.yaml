# yaml-language-server: $schema=schema.json
# Every key, with its default and limits, is in docs/configuration.md.
mysql:
  url: mysql://cachetail:${MYSQL_PASSWORD}@127.0.0.1:3306/shop
redis:
  url: redis://127.0.0.1:6379
http:
  listen: 127.0.0.1:7480
maxStaleness: 5s

caches:
  # Served by cachetail: GET /v1/caches/shop/1
  - name: shop
    key: "cache:shop:{id}"
    query: SELECT id, name, score FROM tb_shop WHERE id = :id
    ttl: 30m

  - name: shops-by-type
    key: "cache:shops:{type}"
    query: SELECT id, name FROM tb_shop WHERE type_id = :type ORDER BY id
    result: rows

  # Filled by the application. cachetail deletes the key after each commit, and again a second later.
  - name: profile
    key: "user:{id}:profile"
    watch:
      - table: tb_user
      - table: tb_user_info
        params: { id: user_id }
