mysql:
  url: mysql://cachetail:demo@mysql:3306/shop
redis:
  url: redis://redis:6379
http: { listen: "0.0.0.0:7480", auth: none }
resp: { listen: "0.0.0.0:7479", auth: none }
sql: { listen: "0.0.0.0:7406", users: [app] }

caches:
  - name: shop
    key: "cache:shop:{id}"
    query: SELECT id, name, score FROM tb_shop WHERE id = :id
