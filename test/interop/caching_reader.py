"""Answers lines of "SERIAL KEY [DEL]" through redis-py's own cache. With DEL, it sends that first. The argument is a URL."""

import sys

import redis
from redis.cache import CacheConfig

client = redis.from_url(sys.argv[1], protocol=3, cache_config=CacheConfig(), decode_responses=True, socket_timeout=60)
for line in sys.stdin:
    serial, key, *deletes = line.split()
    if deletes:
        client.delete(key)
    print(f"{serial}={client.get(key) or 'null'}", flush=True)
