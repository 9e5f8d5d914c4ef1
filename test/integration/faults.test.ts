import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { startSentinel } from "../support/servers/sentinel.ts";
import { SHOP, SHOP_CACHE, SHOP_FILL } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);
const RENAME = "UPDATE tb_shop SET name = 'Ramen' WHERE id = 1";
const RAMEN = { id: 1, name: "Ramen" };
const STALE = "cachetail; hit; detail=stale";

test("while Redis is down reads bypass, and afterwards they hit again", async ({ stack }) => {
  const proxy = await stack.embed();
  await proxy.warm("shop", 1);
  await stack.redis.kill();
  await eventually(async () => expect((await proxy.get("/readyz")).status).toBe(503));
  await stack.sql(RENAME);
  expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "bypass", body: RAMEN });
  await stack.redis.restart();
  expect((await proxy.warm("shop", 1)).body).toEqual(RAMEN);
});

test("a Redis that is full still takes invalidations", async ({ stack }) => {
  const proxy = await stack.embed({ nearCache: false });
  await proxy.warm("shop", 1);
  await stack.redis.client.config("SET", "maxmemory", 1);
  await stack.sql(RENAME);
  await proxy.caughtUp();
  expect((await proxy.read("shop", 1)).body).toEqual(RAMEN);
  expect((await proxy.get("/readyz")).status).toBe(200);
});

test("a value that a Sentinel failover brings back is invalidated again", async ({ stack }) => {
  const group = await startSentinel();
  onTestFinished(group.stop);
  const proxy = await stack.embed({ redis: group.settings });
  await proxy.warm("shop", 1);
  const { replica } = await group.settle();
  await eventually(async () => expect(await replica.client.keys("*:entry:*")).toHaveLength(2));
  await group.failOver(async () => {
    await stack.sql(RENAME);
    await proxy.caughtUp();
  });
  await proxy.caughtUp();
  expect((await proxy.warm("shop", 1)).body).toEqual(RAMEN);
  expect(await proxy.metric("cachetail_flushes_total", { cache: "shop" })).toBe(1);
}, 120_000);

test("a leader that wakes after its successor cannot undo its work", async ({ stack }) => {
  const [paused, successor] = [await stack.start(), await stack.start()];
  await paused.warm("shop", 1);
  paused.signal("SIGSTOP");
  await successor.logged("tailing");
  await stack.sql(RENAME);
  await successor.caughtUp();
  const first = paused.strongRead("shop", 1);
  paused.signal("SIGCONT");
  expect((await first).body).toEqual(RAMEN);
  await paused.logged("stepped down");
  await paused.caughtUp();
  expect((await paused.warm("shop", 1)).body).toEqual(RAMEN);
});

test("a read-only MySQL is not believed, since it may have been demoted", async ({ stack, mysql }) => {
  const proxy = await stack.embed();
  await proxy.warm("shop", 1);
  await mysql.sql("SET GLOBAL read_only = ON");
  try {
    await eventually(async () =>
      expect((await proxy.read("shop", 1)).body).toMatchObject({ code: "mysql-unavailable" }),
    );
  } finally {
    await mysql.sql("SET GLOBAL read_only = OFF");
  }
  expect((await proxy.warm("shop", 1)).status).toBe(200);
});

test("reads past the pool and its queue get 503, and service resumes by itself", async ({ stack }) => {
  const proxy = await stack.embed({ mysql: { poolSize: 1, queueLimit: 5 } });
  const row = stack.relay.holdReply(SHOP_FILL);
  const first = proxy.read("shop", 1);
  await row.reached;
  const refused: unknown[] = [];
  const reads = Array.from({ length: 200 }, async (_, index) => {
    const { status, headers, body } = await proxy.read("shop", 100 + index);
    if (status === 503) refused.push([headers["retry-after"], (body as { code: string }).code]);
    return status;
  });
  await eventually(() => expect(refused).toEqual(Array(195).fill(["1", "overloaded"])));
  expect(await proxy.metric("cachetail_mysql_queries", { state: "waiting" })).toBe(5);
  row.release();
  expect((await Promise.all(reads)).filter((status) => status === 404)).toHaveLength(5);
  expect([(await first).status, stack.relay.count(SHOP_FILL)]).toEqual([200, 6]);
  expect((await proxy.read("shop", 2)).status).toBe(200);
});

test("whenBehind: stale serves the entry, marked, but never to a strong read", async ({ stack }) => {
  const proxy = await stack.embed({ maxStaleness: "500ms", caches: [{ ...SHOP_CACHE, whenBehind: "stale" }] });
  await proxy.warm("shop", 1);
  stack.relay.freezeBinlog();
  await stack.sql(RENAME);
  await eventually(async () => expect(await proxy.metric("cachetail_staleness_bound_seconds")).toBeGreaterThan(0.5));
  expect(await proxy.read("shop", 1)).toMatchObject({ headers: { "cache-status": STALE }, body: { name: "Noodles" } });
  expect(await proxy.strongRead("shop", 1)).toMatchObject({ outcome: "bypass", body: RAMEN });
  expect((await proxy.read("shop", 2)).outcome).toBe("bypass");
});

test("staleIfError serves what was cached while MySQL is down, but nothing that was invalidated", async ({ stack }) => {
  const plain = { ...SHOP_CACHE, name: "plain", key: "plain:{id}" };
  const proxy = await stack.embed({ maxStaleness: "500ms", caches: [{ ...SHOP_CACHE, staleIfError: "10m" }, plain] });
  for (const id of [1, 2]) await Promise.all([proxy.warm("shop", id), proxy.warm("plain", id)]);
  await stack.sql(RENAME);
  await proxy.caughtUp();
  stack.relay.stop();
  await eventually(async () => expect((await proxy.get("/readyz")).status).toBe(503));
  expect(await proxy.read("shop", 2)).toMatchObject({ headers: { "cache-status": STALE }, body: { id: 2 } });
  const refused = await Promise.all([proxy.strongRead("shop", 2), proxy.read("shop", 1), proxy.read("plain", 2)]);
  expect(refused.map(({ status }) => status)).toEqual([503, 503, 503]);
});
