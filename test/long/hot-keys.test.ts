import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { Locks } from "../../src/lock/index.ts";
import { check, errorsOf } from "../support/check.ts";
import { eventually } from "../support/eventually.ts";
import { SHOP, SHOP_CACHE, SHOP_FILL, SHOPS_BY_TYPE_CACHE } from "../support/shop.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);
const shop = (settings: object) => ({ caches: [{ ...SHOP_CACHE, ...settings }] });
const range = (count: number, first = 0) => Array.from({ length: count }, (_, index) => first + index);
const addShops = (stack: Stack, ids: number[]) =>
  stack.sql("INSERT INTO tb_shop VALUES ?", [ids.map((id) => [id, 1, `shop ${id}`])]);

function lockOf(stack: Stack) {
  const locks = new Locks(stack.redis.url);
  onTestFinished(() => locks.close());
  return locks.readWriteLock("lock:shop:1");
}

test("a fill holds the write lock, and waiters on other processes cost no query", async ({ stack }) => {
  const settings = shop({ lock: "lock:shop:{id}", lockWait: "30s" });
  const [proxy, other] = [await stack.embed(settings), await stack.embed(settings)];
  const row = stack.relay.holdReply(SHOP_FILL);
  const filling = proxy.read("shop", 1);
  await row.reached;
  expect(await lockOf(stack).read.tryLock()).toBeUndefined();
  const waiting = other.read("shop", 1);
  await eventually(async () =>
    expect(await stack.redis.client.pubsub("CHANNELS", "redisson_rwlock:*")).toHaveLength(1),
  );
  row.release();
  expect([(await filling).outcome, (await waiting).outcome]).toEqual(["miss", "hit"]);
  expect(stack.relay.count(SHOP_FILL)).toBe(1);
});

test("a fill waits for another program's write lock, and then sees what it wrote", async ({ stack }) => {
  const proxy = await stack.embed(shop({ lock: "lock:shop:{id}", lockWait: "30s" }));
  const hold = await lockOf(stack).write.tryLock();
  const reading = proxy.read("shop", 1);
  await eventually(async () =>
    expect(await stack.redis.client.pubsub("CHANNELS", "redisson_rwlock:*")).toHaveLength(1),
  );
  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  await proxy.caughtUp();
  expect(stack.relay.count(SHOP_FILL)).toBe(0);
  await hold?.release();
  expect(await reading).toMatchObject({ outcome: "miss", body: { name: "Ramen" } });
  expect((await proxy.read("shop", 1)).outcome).toBe("hit");
});

test("past lockWait it bypasses", async ({ stack }) => {
  const proxy = await stack.embed(shop({ lock: "lock:shop:{id}", lockWait: "20ms" }));
  await lockOf(stack).write.tryLock();
  expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "bypass", body: { name: "Noodles" } });
});

test("a logically expired entry is answered while one refresh runs, until its row changes", async ({ stack }) => {
  const proxy = await stack.embed(shop({ logicalExpiry: true, ttl: "1ms" }));
  await proxy.read("shop", 1);
  const refresh = stack.relay.holdReply(SHOP_FILL);
  await eventually(async () => {
    await proxy.read("shop", 1);
    expect(stack.relay.count(SHOP_FILL)).toBe(2);
  });
  for (const _ of range(20))
    expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "hit", body: { name: "Noodles" } });
  expect(stack.relay.count(SHOP_FILL)).toBe(2);

  await stack.sql("UPDATE tb_shop SET name = 'Ramen' WHERE id = 1");
  await proxy.caughtUp();
  refresh.release();
  expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "miss", body: { name: "Ramen" } });
  for (const key of await stack.redis.client.keys("*:entry:*"))
    expect(await stack.redis.client.pttl(key)).toBeGreaterThan(0);
});

test("a hot key is rebuilt with no reader, once for a burst of writes, and a cold one is not", async ({ stack }) => {
  const proxy = await stack.embed();
  await proxy.warm("shop", 2);
  await Promise.all(range(500).map(() => proxy.read("shop", 1)));
  const before = stack.relay.count(SHOP_FILL);
  const rebuild = stack.relay.holdReply(SHOP_FILL);
  for (const round of range(10)) {
    await stack.sql("UPDATE tb_shop SET name = ? WHERE id IN (1, 2)", [`round ${round}`]);
    await proxy.caughtUp();
  }
  rebuild.release();
  await eventually(async () =>
    expect(await proxy.metric("cachetail_fills_total", { cache: "shop", outcome: "stored" })).toBe(3),
  );
  expect(stack.relay.count(SHOP_FILL) - before).toBe(2);
  expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "hit", body: { name: "round 9" } });
  expect((await proxy.read("shop", 2)).outcome).toBe("miss");
});

test("a Bloom filter stops absent keys, and never a row: old, new, or written during its scan", async ({ stack }) => {
  await addShops(stack, range(1200, 100));
  const page = stack.relay.holdReply(/SELECT DISTINCT `id`[^]*> \?/);
  const proxy = await stack.embed(shop({ bloom: true }));
  await page.reached;
  expect((await proxy.read("shop", 1299)).status).toBe(200);
  await stack.sql("UPDATE tb_shop SET id = 50 WHERE id = 1298");
  await proxy.caughtUp();
  page.release();
  await proxy.logged("built a Bloom filter");

  const before = stack.relay.count(SHOP_FILL);
  for (const id of range(1000, 10_000)) expect((await proxy.read("shop", id)).status).toBe(404);
  expect(stack.relay.count(SHOP_FILL) - before).toBeLessThan(10);
  expect((await stack.redis.client.keys("*:entry:*")).length).toBeLessThan(12);

  await addShops(stack, [10_000]);
  for (const id of [10_000, 50, 1, 100, 1095, 1096, 1297])
    expect((await proxy.strongRead("shop", id)).status).toBe(200);
});

test("it is built again after a flush, an eviction and when it fills up, and says maybe meanwhile", async ({
  stack,
}) => {
  const proxy = await stack.embed(shop({ bloom: true }));
  const built = (times: number) => eventually(() => expect(proxy.logs("built a Bloom filter")).toHaveLength(times));
  await built(1);

  const scan = stack.relay.holdReply(/COUNT\(\*\)/);
  await stack.sql(
    "SET binlog_format = STATEMENT; INSERT INTO tb_shop VALUES (77, 1, 'unseen'); SET binlog_format = ROW",
  );
  await scan.reached;
  await proxy.caughtUp();
  expect((await proxy.read("shop", 77)).status).toBe(200);
  scan.release();
  await built(2);

  await stack.redis.client.del(await stack.redis.client.keys("*:bloom:*"));
  expect((await proxy.read("shop", 3)).status).toBe(200);
  await built(3);
  await addShops(stack, range(4000, 100));
  await built(4);
  expect(proxy.logs("built a Bloom filter")[3]).toMatchObject({ keys: 4005 });
});

test("a filter knows text in every spelling, and keys of two columns", async ({ stack }) => {
  await addShops(stack, range(1500, 100));
  const query = "SELECT id FROM tb_shop WHERE type_id = :type AND name = :name";
  const proxy = await stack.embed(shop({ bloom: true, key: "s:{type}:{name}", query }));
  expect(await proxy.logged("built a Bloom filter")).toMatchObject({ keys: 1504 });
  expect((await proxy.read("shop", 10, "NÖODLES")).body).toEqual({ id: 1 });
  expect((await proxy.read("shop", 20, "Noodles")).status).toBe(404);
  expect(await proxy.metric("cachetail_bloom_rejections_total")).toBe(1);
});

test("a key that the filter rejects has the answer of its query: for rows, an empty list", async ({ stack }) => {
  const proxy = await stack.embed({ caches: [{ ...SHOPS_BY_TYPE_CACHE, bloom: true }] });
  await proxy.logged("built a Bloom filter");
  expect(await proxy.read("shops-by-type", 99)).toMatchObject({ status: 200, text: "[]" });
  expect(await proxy.metric("cachetail_bloom_rejections_total")).toBe(1);
});

test("a filter never takes its keys from the optional side of a LEFT JOIN", async ({ stack }) => {
  const query = "SELECT s.name FROM (SELECT 1 AS one) o LEFT JOIN tb_shop s ON s.id = :id";
  const plain =
    "SELECT s.name FROM JSON_TABLE('[1]', '$[*]' COLUMNS (n INT PATH '$')) o LEFT JOIN tb_shop s ON s.id = :id";
  const caches = [{ name: "shop", key: "s:{id}", query: plain, bloom: true }];
  const { problems } = await check(stack, { caches: [...caches, { name: "d", key: "d:{id}", query, bloom: true }] });
  expect(problems.filter(({ code }) => code === "bloom-unfit")).toHaveLength(2);

  const proxy = await stack.embed({ caches });
  expect(await proxy.read("shop", 99)).toMatchObject({ status: 200, body: { name: null } });
});

test("a query that can have a result without a row gets no filter", async ({ stack }) => {
  const queries = [
    "SELECT COUNT(*) AS n FROM tb_shop WHERE id = :id",
    "SELECT id FROM tb_shop WHERE id = :id UNION SELECT 0",
    "SELECT u.id FROM tb_user u LEFT JOIN tb_shop s ON s.id = :id",
    "SELECT u.id FROM tb_shop s RIGHT JOIN tb_user u ON s.id = :id",
    "SELECT id FROM tb_shop WHERE id = :id OR type_id = 10",
  ];
  const caches = queries.map((query, n) => ({ name: `c${n}`, key: `c${n}:{id}`, query, bloom: true }));
  expect(errorsOf(await check(stack, { caches })).map(({ code }) => code)).toEqual(queries.map(() => "bloom-unfit"));
});

test("warm fills from a file, a query or the table, and needs a tailer", async ({ stack }) => {
  const proxy = await stack.embed();
  const warm = async (...args: string[]) => {
    const { code, stdout } = await stack.command(["warm", "--cache", "shop", "--json", ...args]);
    return { code, ...JSON.parse(stdout) };
  };
  const file = join(stack.redis.dir, "keys.txt");
  writeFileSync(file, "\ufeffcache:shop:1\r\n\r\n2\r\nabc\r\n");
  expect(await warm("--keys", file)).toEqual({ code: 1, filled: 2, cached: 0, failed: 1 });
  expect(await warm("--query", "SELECT id FROM tb_shop WHERE id <= 3")).toEqual({
    code: 0,
    filled: 1,
    cached: 2,
    failed: 0,
  });
  expect(await warm()).toEqual({ code: 0, filled: 1, cached: 3, failed: 0 });
  expect((await proxy.read("shop", 4)).outcome).toBe("hit");

  await proxy.stop();
  expect(await stack.command(["warm", "--cache", "shop"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("no-tailer"),
  });
});
