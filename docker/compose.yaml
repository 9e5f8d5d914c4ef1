# docker compose -f docker/compose.yaml up, then http://127.0.0.1:7480/ and /v1/caches/shop/1
# The MySQL listener: mysql -h 127.0.0.1 -P 7406 -u app -pdemo shop
# For trying it out: the passwords are public, and only cachetail's ports are published, on loopback.
name: cachetail
services:
  mysql:
    image: mysql:8.4
    environment:
      MYSQL_ROOT_PASSWORD: demo
    volumes:
      - ./my.cnf:/etc/mysql/conf.d/cachetail.cnf:ro
      - ../demo/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro
    healthcheck:
      # Over TCP, which stays off until the demo data is in.
      test: [CMD, mysqladmin, ping, -h, 127.0.0.1, -pdemo]
      interval: 2s
      retries: 60
  redis:
    image: redis:8
    command: [redis-server, --maxmemory, 256mb, --maxmemory-policy, volatile-lru]
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
  cachetail:
    build:
      context: ..
      dockerfile: docker/Dockerfile
    depends_on:
      mysql: { condition: service_healthy }
      redis: { condition: service_healthy }
    ports: ["127.0.0.1:7480:7480", "127.0.0.1:7479:7479", "127.0.0.1:7406:7406"]
    # A stop takes up to sql.drain and another 18 s.
    stop_grace_period: 35s
    volumes:
      - ./conf:/etc/cachetail:ro
    read_only: true
    restart: unless-stopped
