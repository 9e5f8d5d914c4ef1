// The keys that an application has in Redis may not be as the config takes them to be.

import { expect } from "vitest";
import { GEO, LIST, SHOPS } from "../support/collections.ts";
import { eventually } from "../support/eventually.ts";
import { settled } from "../support/settled.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({ schema: SHOPS, caches: [] });
const SHOP = { name: "shop", key: "shop:{id}", query: "SELECT name FROM shop WHERE id = :id" };
const REBUILT = { ...SHOP, owner: "app", action: "rebuild", secondDelete: false };
const WATCHED = { name: "shop", key: "shop:{id}", secondDelete: false, watch: [{ table: "shop" }] };

test.for([
  { what: "rebuild", cache: REBUILT, wanted: "string" },
  { what: "expire", cache: { ...WATCHED, action: "expire" }, wanted: "string" },
  { what: "a field", cache: { ...WATCHED, field: "name" }, wanted: "hash" },
  { what: "a member", cache: { ...GEO, name: "shop", key: "shop:{type}" }, wanted: "zset" },
])(
  "$what on a key of another type is logged, counted, and shown until the key is gone",
  async ({ cache, wanted }, { stack }) => {
    const settings = { caches: [cache] };
    const proxy = await stack.embed(settings);
    await settled(stack, proxy);
    const redis = stack.redis.client;
    await redis.multi().del("shop:1").rpush("shop:1", "stale").exec();
    await stack.sql("UPDATE shop SET name = 'Ramen', x = 1 WHERE id = 1");
    await settled(stack, proxy);

    const sentence = `The key shop:1 is a list, but the cache shop is for a ${wanted}`;
    const troubles = async () => ((await proxy.get("/v1/status")).body as { troubles: string[] }).troubles;
    expect(await proxy.logged("a key of another type was left alone, and may be stale")).toMatchObject({
      cache: "shop",
      found: "list",
    });
    expect(await proxy.metric("cachetail_wrong_type_keys_total", { cache: "shop" })).toBe(1);
    expect(await troubles()).toEqual([expect.stringContaining(sentence)]);
    expect((await stack.command(["check"], settings)).stderr).toContain(sentence);
    expect(await redis.lrange("shop:1", 0, -1)).toEqual(["stale"]);
    await redis.del("shop:1");
    expect(await troubles()).toEqual([]);
  },
);

test("the audit finds the missing keys of a rebuilt cache, and says which findings it cannot repair", async ({
  stack,
}) => {
  const settings = { caches: [REBUILT, LIST] };
  const redis = stack.redis.client;
  // The tailer would otherwise bring the deleted keys back by itself.
  await redis.call("ACL", "SETUSER", "default", "-client|tracking");
  await settled(stack, await stack.embed(settings));
  await redis.multi().del("shop:1", "shop:2", "types").sadd("shop:2", "x").exec();
  const { code, stdout } = await stack.command(["audit", "--full", "--repair"], settings);
  expect(code).toBe(1);
  expect(stdout.split("\n")).toEqual(
    expect.arrayContaining([
      "stale shop:1: (missing) (repaired)",
      "stale shop:2: (a set, not a string)",
      "stale types: (missing) (repaired)",
      "shop: 3 checked, 2 stale (66.67%), 0 skipped",
    ]),
  );
  expect([await redis.get("shop:1"), await redis.llen("types")]).toEqual(['{"name":"Noodles"}', 2]);
});

test("check warns of a served cache's key in Redis, and of a mutex under its lock's name", async ({ stack }) => {
  const served = { ...SHOP, lock: "lock:shop:{id}" };
  const warnings = async (...caches: object[]) =>
    (await stack.command(["check"], { caches })).stderr.match(/(?<=warning\[)(key|lock)-[\w-]+/g);
  const redis = stack.redis.client;
  await redis.multi().set("shop:1:cart", "other").hset("lock:shop:2", "mode", "read").exec();
  expect(await warnings(served)).toBeNull();
  await redis.mset("shop:1", "{}", "lock:shop:1", "1");
  expect(await warnings(served)).toEqual(["key-not-served", "lock-type"]);
  expect(await warnings(SHOP, { ...WATCHED, name: "own" })).toBeNull();
});

test("purge takes one key under a prefix, the prefix, or all caches of a table", async ({ stack }) => {
  const prefixed = { ...WATCHED, name: "category", key: "category::*", watch: [{ table: "type" }] };
  const paged = { ...WATCHED, name: "page", key: "page:{type_id}*" };
  const settings = { caches: [prefixed, paged, { ...SHOP, name: "served", key: "served:{id}" }] };
  const proxy = await stack.embed(settings);
  await settled(stack, proxy);
  const redis = stack.redis.client;
  const keys = ["category::all", "category::allowed", "page:12_a", "page:12_b", "page:3"];
  for (const key of keys) await redis.set(key, "cached");
  await proxy.warm("served", 1);
  const leftAfter = async (...flags: string[]) => {
    expect((await stack.command(["purge", "--yes", ...flags], settings)).code).toBe(0);
    const values = await redis.mget(keys);
    return keys.filter((_, at) => values[at] !== null);
  };

  expect((await proxy.get("/v1/inspect?key=category::all")).body).toMatchObject({ found: [{ cached: true }] });
  expect(await leftAfter("--key", "category::all")).toEqual(keys.slice(1));
  expect(await leftAfter("--key", "page:12*")).toEqual(["category::allowed", "page:3"]);
  expect(await leftAfter("--table", "shop")).toEqual(["category::allowed"]);
  await proxy.caughtUp();
  expect((await proxy.read("served", 1)).outcome).toBe("miss");
  expect(await stack.command(["purge", "--table", "follow"], settings)).toMatchObject({
    code: 2,
    stderr: expect.stringContaining(`No cache reads or watches ${stack.name}.follow`),
  });
});

test("a field that is deleted after Redis has evicted its hash's digests comes back", async ({ stack }) => {
  const fields = { ...REBUILT, key: "shops", field: "{id}", secondDelete: false };
  const proxy = await stack.embed({ caches: [fields] });
  await settled(stack, proxy);
  const redis = stack.redis.client;
  const right = await redis.hgetall("shops");
  // Once this is back, the tailer has counted Redis's evictions so far.
  await redis.hdel("shops", "1");
  await eventually(async () => expect(await redis.hgetall("shops")).toEqual(right));

  const [digests = ""] = await redis.keys("cachetail:*:digests:*");
  await redis.expire(digests, 60);
  await redis.config("SET", "maxmemory-policy", "volatile-ttl", "maxmemory", "1");
  await eventually(async () => expect(await redis.exists(digests)).toBe(0));
  await redis.config("SET", "maxmemory", "1gb");
  await redis.del("shops");
  await eventually(async () => expect(await redis.hgetall("shops")).toEqual(right), 25_000);
  expect(Object.keys(right)).toContain("1");
});
