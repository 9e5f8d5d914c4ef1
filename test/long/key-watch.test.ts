// What an application does to its own keys: a rebuilt key comes right again, and a change finds every spelling.

import { expect } from "vitest";
import type { Overview } from "../../src/runtime/api-types.ts";
import type { Running } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({
  schema: `
    CREATE TABLE shop (id INT PRIMARY KEY, type_id INT, name VARCHAR(20), KEY (type_id));
    INSERT INTO shop VALUES (1, 10, 'Noodles'), (2, 10, 'Karaoke'), (3, 20, 'Tea');
    CREATE TABLE member (name VARCHAR(20) PRIMARY KEY, city VARCHAR(20)) CHARSET utf8mb4 COLLATE utf8mb4_general_ci;
    INSERT INTO member VALUES ('bob', 'Oslo'), ('ann', 'Rome')`,
  caches: [],
});

const REBUILT = { owner: "app", action: "rebuild", secondDelete: false };
const SHOP = { ...REBUILT, name: "shop", key: "shop:{id}", query: "SELECT id, name FROM shop WHERE id = :id" };
const FIELDS = {
  ...REBUILT,
  name: "fields",
  key: "fields:{type}",
  field: "{id}",
  query: "SELECT name, id FROM shop WHERE type_id = :type AND id = :id",
};
const collection = (type: string, columns: string, rest = "WHERE type_id = :id") => ({
  ...REBUILT,
  name: type,
  key: `${type}:{id}`,
  type,
  query: `SELECT ${columns} FROM shop ${rest}`,
});
const ZSET = collection("zset", "id AS member, LENGTH(name) AS score");
const MEMBER = { name: "member", key: "user:{name}", secondDelete: false, watch: [{ table: "member" }] };
const [NOODLES, KARAOKE] = ['{"id":1,"name":"Noodles"}', '{"id":2,"name":"Karaoke"}'];
const SHOP_QUERY = /SELECT id, name FROM shop WHERE id =/;

async function start(stack: Stack, caches: readonly { name: string; sweep?: boolean }[], settings: object = {}) {
  const proxy = await stack.embed({ caches, ...settings });
  const redis = stack.redis.client;
  const settled = async () => {
    await proxy.caughtUp();
    await eventually(async () => expect((await redis.hkeys("cachetail:{0}:state")).join()).not.toContain("sweep:"));
  };
  await settled();
  return { proxy, redis, change: (sql: string) => stack.sql(sql).then(settled) };
}

/** Starts with `SHOP` among the caches, and waits until what the first sweep left to check has been checked. */
async function startWithShops(stack: Stack, caches: readonly { name: string }[] = [SHOP], settings: object = {}) {
  const started = await start(stack, caches, settings);
  /** Keys are checked in the order of their writes, so once this one is back, all earlier suspects have had their turn. */
  const checked = async () => {
    await eventually(async () => {
      await started.redis.del("shop:3");
      await eventually(async () => expect(await started.redis.exists("shop:3")).toBe(1), 3000);
    });
  };
  await checked();
  return { ...started, checked };
}

const moreShops = (count: number) =>
  `INSERT INTO shop VALUES ${Array.from({ length: count }, (_, at) => `(${100 + at}, 10, 'Stall ${at}')`).join()}`;

const troublesOf = async (proxy: Running) => ((await proxy.get("/v1/status")).body as Overview).troubles.join("\n");

test("a string, a field and every collection are right again after a delete, an old value or an addition", async ({
  stack,
}) => {
  const { redis } = await startWithShops(stack, [
    SHOP,
    FIELDS,
    ZSET,
    collection("list", "name", "WHERE type_id = :id ORDER BY id"),
    collection("set", "id AS member"),
    collection("geo", "id AS member, id AS longitude, 1 AS latitude"),
    collection("hash", "name, type_id", "WHERE id = :id"),
  ]);
  const all = () =>
    Promise.all([
      redis.mget("shop:1", "shop:9"),
      redis.hgetall("fields:10"),
      redis.zrange("zset:10", 0, -1, "WITHSCORES"),
      redis.lrange("list:10", 0, -1),
      redis.smembers("set:10"),
      redis.geopos("geo:10", "1", "2", "9"),
      redis.hgetall("hash:1"),
    ]);
  const right = await all();
  expect(right.slice(0, 2)).toEqual([
    [NOODLES, null],
    { 1: '{"name":"Noodles","id":1}', 2: '{"name":"Karaoke","id":2}' },
  ]);

  await redis.del("shop:1", "fields:10", "zset:10", "list:10", "set:10", "geo:10", "hash:1");
  await eventually(async () => expect(await all()).toEqual(right));

  await redis
    .pipeline()
    .mset("shop:1", '{"id":1,"name":"Old"}', "shop:9", '{"id":9,"name":"Closed"}')
    .hset("fields:10", 1, '{"name":"Old","id":1}', 9, '{"name":"Closed","id":9}')
    .hdel("fields:10", "2")
    .zadd("zset:10", 99, 1)
    .rpush("list:10", "Noodles")
    .sadd("set:10", 9)
    .geoadd("geo:10", 50, 50, 1)
    .hset("hash:1", "name", "Old")
    .exec();
  await eventually(async () => expect(await all()).toEqual(right));
});

test("a large collection is right again after a write to any of its pages, and is not written while it is right", async ({
  stack,
}) => {
  await stack.sql(moreShops(2500));
  const { redis } = await start(stack, [
    ZSET,
    collection("list", "name", "WHERE type_id = :id ORDER BY id"),
    collection("set", "id AS member"),
    collection("geo", "id AS member, id / 100 AS longitude, 1 AS latitude"),
  ]);
  const all = () =>
    Promise.all([
      redis.zrange("zset:10", 0, -1, "WITHSCORES"),
      redis.lrange("list:10", 0, -1),
      redis.smembers("set:10").then((members) => members.sort()),
      redis.zrange("geo:10", 0, -1, "WITHSCORES"),
    ]);
  const right = await all();
  const mended = () => eventually(async () => expect(await all()).toEqual(right));

  await redis.pipeline().zadd("zset:10", 99, 2000).lset("list:10", -1, "Old").geoadd("geo:10", 50, 50, 2000).exec();
  await redis.pipeline().srem("set:10", 2000).sadd("set:10", 9).exec();
  await mended();
  await redis.pipeline().zrem("zset:10", 1).rpop("list:10").srem("set:10", 1).zrem("geo:10", 1).exec();
  await mended();

  const keys = ["zset:10", "list:10", "set:10", "geo:10"];
  const queries = () => [/AS score/, /SELECT name FROM/, /AS member FROM/, /AS latitude/].map(stack.relay.count);
  const renames = async () => /cmdstat_rename:calls=\d+/.exec(await redis.info("commandstats"))?.[0];
  const [renamesBefore, queriesBefore] = [await renames(), queries()];
  // Setting a TTL is a write too. Once a key's second query has begun, the check that made its first has ended.
  await eventually(async () => {
    await Promise.all(keys.map((key) => redis.expire(key, 9999)));
    expect(Math.min(...queries().map((count, at) => count - (queriesBefore[at] ?? 0)))).toBeGreaterThanOrEqual(2);
  });
  expect([await renames(), typeof renamesBefore]).toEqual([renamesBefore, "string"]);
});

test("the right data in the application's own words stays, and so does what is no row", async ({ stack }) => {
  const { redis, checked } = await startWithShops(stack, [{ ...SHOP, envelope: true } as typeof SHOP]);
  const own = '{"expireTime": "2031-05-01T10:00:00", "data": {"name": "Noodles", "id": "1", "distance": 3}}';
  await redis.mset("shop:1", own, "shop:8", "", "shop:9", "locked");
  await redis.set("shop:2", '{"expireTime": 0, "data": {"name": "Old", "id": 2}}');
  await checked();
  await eventually(async () => expect(await redis.get("shop:2")).toContain("Karaoke"));
  expect(await redis.mget("shop:1", "shop:8", "shop:9")).toEqual([own, "", "locked"]);
});

test("a lock or a session that fits a cache's template is neither changed nor brought back", async ({ stack }) => {
  const ofMember = (name: string, columns: string, settings = {}) => ({
    ...REBUILT,
    name,
    key: `${name}:{name}`,
    query: `SELECT ${columns} FROM member WHERE name = :name`,
    ...settings,
  });
  const { redis } = await startWithShops(stack, [
    SHOP,
    ofMember("rows", "name, city", { result: "rows" }),
    ofMember("city", "city"),
    ofMember("hash", "name, city", { type: "hash" }),
  ]);
  await redis.mset("rows:lock:1", "held", "rows:lock:2", "held", "city:lock:1", "held");
  await redis.multi().del("rows:lock:2").hset("hash:session:1", "token", "abc").exec();
  // These are rows that are gone. Each cache checks its keys in the order of their writes.
  for (const round of ["eve", "max"]) {
    await redis.mset(`rows:${round}`, '[{"city":"Old"}]', `city:${round}`, '{"city":"Old"}');
    await redis.hset(`hash:${round}`, "city", "Old");
    await eventually(async () =>
      expect([await redis.get(`rows:${round}`), await redis.exists(`city:${round}`, `hash:${round}`)]).toEqual([
        "[]",
        0,
      ]),
    );
  }
  expect(await redis.mget("rows:lock:1", "rows:lock:2", "city:lock:1")).toEqual(["held", null, "held"]);
  expect(await redis.hgetall("hash:session:1")).toEqual({ token: "abc" });
});

test("old data is not taken for another spelling: a member that a JSON column has lost, or 1.10 for 1.1", async ({
  stack,
}) => {
  await stack.sql(`CREATE TABLE app (id INT PRIMARY KEY, tags JSON, version VARCHAR(9));
    INSERT INTO app VALUES (1, '{"a": 1}', '1.1')`);
  const { redis } = await startWithShops(stack, [
    SHOP,
    {
      ...SHOP,
      name: "app",
      key: "app:{id}",
      query: "SELECT id, JSON_EXTRACT(tags, '$') AS tags FROM app WHERE id = :id",
    } as typeof SHOP,
    {
      ...SHOP,
      name: "list",
      key: "list:{id}",
      type: "list",
      query: "SELECT version FROM app WHERE id = :id",
    } as typeof SHOP,
  ]);
  const all = async () => [JSON.parse((await redis.get("app:1")) ?? "null"), await redis.lrange("list:1", 0, -1)];
  await redis.multi().set("app:1", '{"id":1,"tags":{"a":1,"b":2}}').lset("list:1", 0, "1.10").exec();
  await eventually(async () => expect(await all()).toEqual([{ id: 1, tags: { a: 1 } }, ["1.1"]]));
});

test("neither a check nor a sweep removes the key of another cache that fits the template too", async ({ stack }) => {
  const query = "SELECT name, city FROM member WHERE name = :name";
  const own = '{"name":"bob"}';
  const caches = [
    { ...REBUILT, name: "member", key: "user:{name}", query },
    { ...MEMBER, name: "profile", key: "user:{name}:profile", sweep: false },
  ];
  await stack.redis.client.set("user:ann:profile", own);
  const { redis } = await start(stack, caches);
  await redis.set("user:bob:profile", own);
  for (const gone of ["user:eve", "user:max"]) {
    await redis.set(gone, own);
    await eventually(async () => expect(await redis.exists(gone)).toBe(0));
  }
  expect(await redis.mget("user:ann:profile", "user:bob:profile")).toEqual([own, own]);
});

test("a look at a hash does not check the field that a rebuild is at", async ({ stack }) => {
  const { redis } = await startWithShops(stack, [SHOP, FIELDS]);
  const fieldQuery = /name, id FROM shop WHERE/;
  const spoilAndAwait = async () => {
    await redis.hset("fields:10", 2, "{}");
    await eventually(async () => expect(await redis.hget("fields:10", "2")).toContain("Karaoke"));
  };
  await spoilAndAwait();
  const rebuild = stack.relay.holdReply(fieldQuery);
  await stack.sql("UPDATE shop SET name = 'Rice' WHERE id = 1");
  await rebuild.reached;
  await spoilAndAwait();
  expect(await redis.hget("fields:10", "1")).toContain("Noodles");
  rebuild.release();
  await eventually(async () => expect(await redis.hget("fields:10", "1")).toContain("Rice"));
});

test("a collection whose key can be read in two ways is mended by the way that has rows", async ({ stack }) => {
  await stack.sql("UPDATE member SET name = 'mary-ann' WHERE name = 'ann'");
  const query = "SELECT city AS member FROM member WHERE name = :name AND city = :city";
  const pairs = { ...REBUILT, name: "pair", key: "pair:{name}-{city}", type: "set", query };
  const { redis } = await start(stack, [pairs]);
  await redis.sadd("pair:mary-ann-Rome", "Old");
  await eventually(async () => expect(await redis.smembers("pair:mary-ann-Rome")).toEqual(["Rome"]));
});

test("cachetail's own writes cause no check, from the tailer or from another process", async ({ stack }) => {
  const caches = [SHOP, FIELDS, ZSET];
  const { change, checked } = await startWithShops(stack, caches);
  const counts = () => [SHOP_QUERY, /name, id FROM shop WHERE/, /AS score/].map(stack.relay.count);
  // The first sweep may have written fields before their key was tracked. The first look at the hash settles that.
  await change("UPDATE shop SET name = 'Rice' WHERE id = 1");
  await checked();
  const before = counts();
  await change("UPDATE shop SET name = 'Dumplings' WHERE id = 1");
  expect((await stack.command(["purge", "--key", "shop:2", "--yes"], { caches })).code).toBe(0);
  await checked();
  expect(counts().map((count, at) => count - (before[at] ?? 0))).toEqual([3, 1, 1]);
});

/** Makes the change, and has the application's command run just after the rebuild's write, in the same turn of Redis. */
async function writeBesideRebuild(
  stack: Stack,
  started: Awaited<ReturnType<typeof start>>,
  change: string,
  rebuildQuery: RegExp,
  write: readonly string[],
) {
  const { redis } = started;
  // A script that Redis does not know yet would be refused after the pause, and come again in a later turn.
  await started.change("UPDATE shop SET name = 'Karaoki' WHERE id = 2");
  const application = redis.duplicate();
  const query = stack.relay.holdReply(rebuildQuery);
  await stack.sql(change);
  await query.reached;
  // Redis takes up all the writes that a pause has held in one turn, in the order in which they came.
  const pauseMs = 1500;
  const pauseEnd = performance.now() + pauseMs;
  await redis.call("CLIENT", "PAUSE", pauseMs, "WRITE");
  // Now and then a status report gets in first on the rebuild's connection. The writes then come in separate turns.
  const held = (client: RegExp) =>
    eventually(async () => {
      if (performance.now() < pauseEnd) expect(await redis.call("CLIENT", "LIST")).toMatch(client);
    });
  query.release();
  // The size of its arguments tells the rebuild's write from the tailer's commit, which is held too.
  await held(/flags=b .*argv-mem=[1-4]\d\d .*cmd=evalsha/);
  const written = application.call(...(write as [string]));
  await held(/flags=b .*cmd=(set|zadd) /);
  await redis.call("CLIENT", "UNPAUSE");
  await written;
  application.disconnect();
}

test.for([
  {
    kind: "string",
    cache: SHOP,
    write: ["SET", "shop:1", "{}"],
    read: ["GET", "shop:1"],
    right: '{"id":1,"name":"Rice"}',
  },
  {
    kind: "sorted set",
    cache: ZSET,
    write: ["ZADD", "zset:10", "99", "2"],
    read: ["ZSCORE", "zset:10", "2"],
    right: "7",
  },
])(
  "a write to a $kind in the same turn of Redis as a rebuild is not taken for that",
  async ({ cache, write, read, right }, { stack }) => {
    const started = await startWithShops(stack, [...new Set([SHOP, cache])]);
    const { redis } = started;
    const change = "UPDATE shop SET name = 'Rice' WHERE id = 1";
    await writeBesideRebuild(stack, started, change, cache === SHOP ? SHOP_QUERY : /AS score/, write);
    await eventually(async () => expect(String(await redis.call(...(read as [string])))).toBe(right));
  },
);

test("nor is a write to a collection that is too large for a digest, though it keeps the size", async ({ stack }) => {
  // It becomes that large only by this change. A check that was due for an earlier one would find the write by luck.
  await stack.sql(moreShops(998));
  const started = await start(stack, [ZSET]);
  const { redis } = started;
  expect(await redis.zcard("zset:10")).toBe(1000);
  const change = "INSERT INTO shop VALUES (4, 10, 'Rice')";
  await writeBesideRebuild(stack, started, change, /FROM \(SELECT id AS member/, ["ZADD", "zset:10", "99", "2"]);
  await eventually(async () => expect(await redis.zscore("zset:10", "2")).toBe("7"));
});

test("a rebuild leaves a key its TTL, and gives none to a key that has none", async ({ stack }) => {
  const list = collection("list", "name", "WHERE type_id = :id ORDER BY id");
  const { redis, change } = await startWithShops(stack, [SHOP, list]);
  await Promise.all([redis.expire("shop:1", 9999), redis.expire("list:10", 9999)]);
  await change("UPDATE shop SET name = CONCAT(name, '!')");
  expect(await redis.lrange("list:10", 0, 0)).toEqual(["Noodles!"]);
  const ttls = await Promise.all(["shop:1", "list:10", "shop:2", "list:20"].map((key) => redis.ttl(key)));
  expect(ttls.map((ttl) => (ttl > 9000 ? "kept" : ttl))).toEqual(["kept", "kept", -1, -1]);
});

test("a key that expires by the cache's ttl is gone, and one that is deleted before that comes back", async ({
  stack,
}) => {
  const lasting = (ttl: string) => ({ ...SHOP, name: `for-${ttl}`, key: `for-${ttl}:{id}`, ttl });
  const { redis, checked } = await startWithShops(stack, [SHOP, lasting("50ms"), lasting("1h")]);
  await redis.del("for-1h:1");
  await eventually(async () => expect(await redis.ttl("for-1h:1")).toBeGreaterThan(3000));
  await eventually(async () => expect(await redis.exists("for-50ms:1")).toBe(0));
  await checked();
  const before = stack.relay.count(SHOP_QUERY);
  await checked();
  expect([stack.relay.count(SHOP_QUERY) - before, await redis.exists("for-50ms:1")]).toEqual([1, 0]);
});

test("a key that is written all the time costs a query a second, and the status names it", async ({ stack }) => {
  const { redis, proxy } = await startWithShops(stack);
  const [before, startedAt] = [stack.relay.count(SHOP_QUERY), performance.now()];
  await eventually(async () => {
    for (let write = 0; write < 100; write++) await redis.set("shop:1", "{}");
    expect(await troublesOf(proxy)).toContain("keeps writing shop:1");
  });
  expect(stack.relay.count(SHOP_QUERY) - before).toBeLessThanOrEqual(1 + (performance.now() - startedAt) / 1000);
  await eventually(async () => expect(await redis.get("shop:1")).toBe(NOODLES));
});

test("evictions bring back only a few keys a second", async ({ stack }) => {
  await stack.sql(`INSERT INTO shop WITH RECURSIVE up (n) AS (SELECT 10 UNION ALL SELECT n + 1 FROM up WHERE n < 300)
    SELECT n, 30, 'Stall' FROM up`);
  const { redis } = await startWithShops(stack);
  const keys = Array.from({ length: 291 }, (_, at) => `shop:${at + 10}`);
  await redis.pipeline(keys.map((key) => ["expire", key, "60"])).exec();
  const checksOfExpiries = stack.relay.count(SHOP_QUERY) + keys.length;
  await eventually(() => expect(stack.relay.count(SHOP_QUERY)).toBeGreaterThanOrEqual(checksOfExpiries));

  const startedAt = performance.now();
  await redis.multi().config("SET", "maxmemory-policy", "volatile-ttl", "maxmemory", "1").exec();
  await eventually(async () => expect(await redis.exists(keys)).toBeLessThan(10));
  await redis.config("SET", "maxmemory", "1gb");
  const left = await redis.exists(keys);
  await eventually(async () => expect(await redis.exists(keys)).toBeGreaterThanOrEqual(left + 6));
  expect((await redis.exists(keys)) - left).toBeLessThanOrEqual(2 + (performance.now() - startedAt) / 200);
});

test("what happened while nobody listened is mended, and a right key is not written", async ({ stack }) => {
  const caches = [SHOP, FIELDS, ZSET];
  const { redis, proxy } = await startWithShops(stack, caches);
  await proxy.stop();
  const own = '{"name": "Tea", "id": 3}';
  await redis
    .multi()
    .del("shop:1")
    .set("shop:2", "{}")
    .set("shop:3", own)
    .hdel("fields:10", "2")
    .zadd("zset:10", 5, 9)
    .exec();
  const next = await stack.embed({ caches });
  await eventually(() => expect(next.logs("checked all keys")).toHaveLength(3));
  expect(await redis.mget("shop:1", "shop:2", "shop:3")).toEqual([NOODLES, KARAOKE, own]);
  expect([await redis.hlen("fields:10"), await redis.zcard("zset:10")]).toEqual([2, 2]);
  expect(next.logs("swept")).toEqual([]);

  await redis.multi().call("CLIENT", "KILL", "TYPE", "pubsub").del("shop:1").exec();
  await eventually(async () => expect(await redis.get("shop:1")).toBe(NOODLES));
});

test("a change removes every spelling of its key, field or prefix, and no other", async ({ stack }) => {
  const { redis, change } = await start(stack, [
    MEMBER,
    { ...MEMBER, name: "field", key: "users", field: "{name}" } as typeof MEMBER,
    { ...MEMBER, name: "prefix", key: "of:{name}:*" },
  ]);
  // The first round scans Redis, and the second has only its index to go by.
  for (const spellings of [
    ["Bob", "bob"],
    ["BÖB", "bob "],
  ]) {
    for (const name of [...spellings, "ann", "bobby"])
      await redis.multi().set(`user:${name}`, "old").hset("users", name, "old").set(`of:${name}:1`, "old").exec();
    await change("UPDATE member SET city = CONCAT(city, '!') WHERE name = 'bob'");
    await eventually(async () =>
      expect(
        [await redis.keys("user:*"), await redis.hkeys("users"), await redis.keys("of:*")].map((names) => names.sort()),
      ).toEqual([
        ["user:ann", "user:bobby"],
        ["ann", "bobby"],
        ["of:ann:1", "of:bobby:1"],
      ]),
    );
  }
});

test("other spellings are rebuilt and expired too, also by the second delete and after a crash", async ({ stack }) => {
  const query = "SELECT name, city FROM member WHERE name = :name";
  const caches = [
    { ...REBUILT, name: "member", key: "user:{name}", query },
    { ...MEMBER, name: "lasting", key: "lasting:{name}", action: "expire", secondDelete: "500ms" },
  ];
  const { redis, proxy, change } = await start(stack, caches);
  const live = '{"data":1,"expireTime":4102444800000}';
  await redis.mset("user:Bob", '{"name":"bob","city":"Oslo"}', "lasting:Bob", live);
  await change("UPDATE member SET city = 'Bern' WHERE name = 'bob'");
  await redis.set("lasting:BOB", live);
  await eventually(async () => expect((await redis.mget("lasting:Bob", "lasting:BOB")).join()).not.toContain("4102"));
  await eventually(async () => expect(await redis.get("user:Bob")).toContain("Bern"));

  await proxy.stop();
  await redis.set("lasting:Ann", live);
  await stack.sql("UPDATE member SET city = 'Bern' WHERE name = 'ann'");
  await stack.embed({ caches });
  await eventually(async () => expect(await redis.get("lasting:Ann")).not.toBe(live));
});

test("a cache with no text in its keys and no rebuild has nothing tracked", async ({ stack }) => {
  const { redis, change } = await start(stack, [
    { ...MEMBER, key: "shop:{id}", watch: [{ table: "shop" }] } as typeof MEMBER,
  ]);
  await change("UPDATE shop SET name = 'Rice'");
  expect(await redis.info("clients")).toContain("tracking_clients:0");
  expect(await redis.keys("cachetail:respellings:*")).toEqual([]);
});

test("the documented ACL is enough, and if tracking is denied, check and the status say what is lost", async ({
  stack,
}) => {
  const redis = stack.redis.client;
  const rules = ["on", ">pw", "~cachetail:*", "~shop:*", "~user:*", "&cachetail:*", "+@all", "-@dangerous", "+info"];
  await redis.call("ACL", "SETUSER", "limited", ...rules);
  const settings = { redis: { url: stack.redis.url.replace("//", "//limited:pw@") } };
  const { proxy } = await startWithShops(stack, [SHOP, MEMBER], settings);
  await proxy.stop();

  await redis.call("ACL", "SETUSER", "limited", "-client|tracking");
  const { code, stdout, stderr } = await stack.command(["check"], { caches: [SHOP, MEMBER], ...settings });
  expect(code).toBe(0);
  expect(stdout + stderr).toMatch(/redis-tracking[^]*stays so until its row changes[^]*ACL SETUSER limited/);
  const denied = await start(stack, [SHOP, MEMBER], settings);
  await eventually(async () => expect(await troublesOf(denied.proxy)).toMatch(/shop: Redis refuses CLIENT TRACKING/));
  await redis.set("user:Bob", "old");
  await denied.change("UPDATE shop SET name = 'Rice' WHERE id = 1; UPDATE member SET city = 'Bern'");
  expect(await redis.get("shop:1")).toContain("Rice");
  await eventually(async () => expect(await redis.exists("user:Bob")).toBe(0));
});

test("in a roll-out the seat goes to the process that has the new cache, and else the status tells", async ({
  stack,
}) => {
  const { redis, proxy: old } = await start(stack, [MEMBER]);
  const next = await stack.start({ caches: [MEMBER, SHOP] });
  await Promise.all([old.logged("stepped down"), next.logged("elected")]);
  await stack.sql("UPDATE shop SET name = 'Rice' WHERE id = 1");
  await eventually(async () => expect(await redis.get("shop:1")).toContain("Rice"));

  const other = await stack.embed({ caches: [ZSET] });
  await eventually(async () => expect(await troublesOf(other)).toContain("Keys of zset may be stale"));
  expect(next.logs("stepped down")).toEqual([]);
});

test("the status tells of a collection's query the first time that it times out", async ({ stack }) => {
  const { proxy } = await start(stack, [ZSET], { mysql: { queryTimeout: "100ms" } });
  const first = stack.relay.holdReply(/AS score/);
  await stack.sql("UPDATE shop SET name = 'Rice' WHERE id = 1");
  await first.reached;
  // The sweep that follows stays at its first query, so it cannot be what the status tells of.
  const ofSweep = stack.relay.holdReply(/AS score/);
  await ofSweep.reached;
  expect(await troublesOf(proxy)).toContain("Keys of zset may be stale");
});
