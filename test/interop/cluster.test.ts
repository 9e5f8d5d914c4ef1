import { once } from "node:events";
import { Cluster } from "ioredis";
import { afterAll, expect, onTestFinished } from "vitest";
import { Locks } from "../../src/lock/index.ts";
import { ShardWatch } from "../../src/tail/shard-watch.ts";
import { check, errorsOf } from "../support/check.ts";
import { AFTER_CHANGE, AT_FIRST, CHANGE_EVERY_TYPE, EVERY_TYPE, readEveryType, SHOPS } from "../support/collections.ts";
import { eventually } from "../support/eventually.ts";
import { ManualClock } from "../support/manual-clock.ts";
import { startCluster } from "../support/servers/cluster.ts";
import { startRedis, VALKEY } from "../support/servers/redis.ts";
import { SHOP, SHOP_CACHE } from "../support/shop.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";
import { startRedisson } from "./java.ts";

const cluster = await startCluster();
afterAll(cluster.stop);
const { client } = cluster;
const test = stackTest(SHOP);
const ids = Array.from({ length: 60 }, (_, index) => index + 100);
const start = async (stack: Stack, caches: object[]) => {
  await stack.sql("INSERT INTO tb_shop VALUES ?", [ids.map((id) => [id, 1, "old"])]);
  return stack.embed({ redis: { ...cluster.settings, prefix: stack.name }, nearCache: false, caches });
};
const held = async (prefix: string) =>
  (await Promise.all(ids.map((id) => client.get(`${prefix}:${id}`)))).filter(Boolean);
const fill = (prefix: string) => Promise.all(ids.map((id) => client.set(`${prefix}:${id}`, "old")));
const owned = (name: string, settings = {}) => ({
  name,
  key: `${name}:{id}`,
  watch: [{ table: "tb_shop" }],
  ...settings,
});

test("entries, Bloom filters and locks spread over all shards", async ({ stack }) => {
  const proxy = await start(stack, [{ ...SHOP_CACHE, bloom: true, lock: "lock:{id}" }]);
  await proxy.logged("built a Bloom filter");
  for (const id of ids) await proxy.warm("shop", id);
  for (const node of client.nodes("master")) expect(await node.keys(`${stack.name}:*:entry:*`)).not.toEqual([]);
  await stack.sql("UPDATE tb_shop SET name = 'new'; INSERT INTO tb_shop VALUES (900, 1, 'new')");
  for (const id of [...ids, 900]) expect((await proxy.strongRead("shop", id)).body).toEqual({ id, name: "new" });
  for (const id of ids) await proxy.read("shop", id + 1000);
  expect(await proxy.metric("cachetail_bloom_rejections_total")).toBe(ids.length);
  expect((await proxy.get("/v1/status")).body).toMatchObject({ troubles: [] });
});

test("app-owned keys are deleted, deleted again, rebuilt and swept in every slot", async ({ stack }) => {
  const rebuilt = owned("built", { owner: "app", action: "rebuild", query: "SELECT name FROM tb_shop WHERE id = :id" });
  const proxy = await start(stack, [owned("own", { secondDelete: "3s" }), rebuilt]);
  await eventually(() => expect(proxy.logs("swept")).toHaveLength(2));
  await fill("own");
  await stack.sql("UPDATE tb_shop SET name = 'new'");
  await proxy.caughtUp();
  expect([await held("own"), await held("built")]).toEqual([[], ids.map(() => '{"name":"new"}')]);
  await fill("own");
  await eventually(async () => expect(await held("own")).toEqual([]));
  await fill("own");
  await stack.sql("TRUNCATE tb_shop");
  await eventually(async () => expect([await held("own"), await held("built")]).toEqual([[], []]));
});

test("collections of every type are built and changed in their own slots", async ({ stack }) => {
  await stack.sql(SHOPS);
  await start(stack, EVERY_TYPE);
  await eventually(async () => expect(await readEveryType(client)).toEqual(AT_FIRST));
  await stack.sql(CHANGE_EVERY_TYPE);
  await eventually(async () => expect(await readEveryType(client)).toEqual(AFTER_CHANGE));
});

test("a sweep is not done while a slot moves", async ({ stack }) => {
  const proxy = await start(stack, [owned("moved", { secondDelete: false })]);
  await proxy.logged("swept");
  await fill("moved");
  await cluster.moveSlot("moved:100", async () => {
    await stack.sql("TRUNCATE tb_shop");
    expect(await proxy.logged("sweep failed")).toMatchObject({ error: expect.stringContaining("slots") });
  });
  await eventually(() => expect(proxy.logs("swept")).toHaveLength(2));
  expect(await held("moved")).toEqual([]);
});

test("a shard that fails over and loses deletes has them done again", async ({ stack }) => {
  const proxy = await start(stack, [SHOP_CACHE, owned("lost", { secondDelete: false })]);
  await proxy.logged("swept");
  for (const id of ids) await proxy.warm("shop", id);
  await fill("lost");
  for (const node of client.nodes("master")) await node.wait(1, 1000);
  await cluster.failOver(() => stack.sql("UPDATE tb_shop SET name = 'new'").then(proxy.caughtUp));
  await proxy.caughtUp();
  for (const id of ids) expect((await proxy.warm("shop", id)).body).toEqual({ id, name: "new" });
  expect(await held("lost")).toEqual([]);
  expect(await proxy.metric("cachetail_flushes_total", { cache: "shop" })).toBe(1);
});

test.for(["running", "stopped"])(
  "keys that a failover brings back are swept, though no change is replayed: cachetail %s",
  async (state, { stack }) => {
    const name = `back-${state}`;
    const settings = {
      redis: { ...cluster.settings, prefix: stack.name },
      caches: [owned(name, { secondDelete: false })],
    };
    let proxy = await stack.embed(settings);
    await proxy.logged("swept");
    const stored = async () => JSON.parse((await client.hget(`${stack.name}:{0}:state`, "checkpoint")) ?? "");
    await eventually(async () => expect(await stored()).toHaveProperty("shards"));
    await proxy.stop();
    await fill(name);
    if (state === "running") {
      proxy = await stack.embed(settings);
      await proxy.caughtUp();
      expect(await held(name)).toHaveLength(ids.length);
    }
    for (const node of client.nodes("master")) await node.wait(1, 1000);

    await cluster.failOver(() => Promise.all(ids.map((id) => client.del(`${name}:${id}`))));
    if (state === "stopped") proxy = await stack.embed(settings);

    await eventually(() =>
      expect(proxy.logs("flush")).toContainEqual(expect.objectContaining({ reason: "shard-failover" })),
    );
    await eventually(async () => expect(await held(name)).toEqual([]));
  },
);

test("a sweep for a failover is not lost when the first bucket alone has missed its commit", async ({ stack }) => {
  const settings = { redis: { ...cluster.settings, prefix: stack.name }, caches: [owned("missed")] };
  const stateOf = (bucket: number) => `${stack.name}:{${bucket}}:state`;
  const stored = async (bucket: number) => JSON.parse((await client.hget(stateOf(bucket), "checkpoint")) ?? "");
  const first = await stack.embed(settings);
  await first.logged("swept");
  await eventually(async () => expect(await stored(5)).toHaveProperty("shards"));
  const earlier = await stored(5);
  await stack.sql("UPDATE tb_shop SET name = 'new'");
  await first.caughtUp();
  await first.stop();
  await client.hset(stateOf(5), "checkpoint", JSON.stringify(earlier));
  await client.hset(stateOf(0), "checkpoint", JSON.stringify({ ...(await stored(0)), shards: "before the failover" }));

  const second = await stack.embed(settings);

  expect(await second.logged("flush")).toMatchObject({ cache: "missed", reason: "shard-failover" });
});

test("a lost connection to a primary is not taken for a failover", async () => {
  await cluster.settle();
  const redis = new Cluster([cluster.settings.url]);
  onTestFinished(() => redis.disconnect());
  await once(redis, "ready");
  const watch = new ShardWatch(redis, new ManualClock(), { warn() {} } as never);
  const lookOnce = async () => {
    const term = new AbortController();
    const running = watch.run(term.signal);
    term.abort();
    await running;
    return watch.histories;
  };
  const before = await lookOnce();
  expect(before).toBeDefined();

  redis.nodes("master")[0]?.disconnect();
  await eventually(() => expect(redis.nodes("master")).toHaveLength(2));

  expect(await lookOnce()).toBe(before);
});

test("on a cluster, Redisson and cachetail block and wake each other", async () => {
  await cluster.settle();
  const locks = new Locks(client, { leaseMs: 3_600_000, retryMs: 3_600_000 });
  onTestFinished(() => locks.close());
  const { java, stop } = await startRedisson(cluster.settings.url, "cluster");
  onTestFinished(stop);
  const someoneWaits = () =>
    eventually(async () => {
      const channels = client
        .nodes("master")
        .flatMap((node) => ["channels", "shardchannels"].map((kind) => node.call("pubsub", kind, "*{shared}")));
      expect((await Promise.all(channels)).flat()).not.toEqual([]);
    });
  const hold = await locks.readWriteLock("shared").write.tryLock();
  const theirs = java("lock", "read", "shared");
  await someoneWaits();
  await hold?.release();
  await theirs;
  expect(await locks.readWriteLock("shared").write.tryLock()).toBeUndefined();
  const ours = locks.readWriteLock("shared").write.tryLock({ waitMs: 3_600_000 });
  await someoneWaits();
  await java("unlock", "read", "shared");
  expect(await (await ours)?.release()).toBe(true);
});

test("check tells a cluster from a single Redis", async ({ stack }) => {
  expect(errorsOf(await check(stack, { redis: { url: cluster.settings.url } }))).toMatchObject([
    { fix: "Set redis.cluster: true" },
  ]);
  expect(errorsOf(await check(stack, { redis: { cluster: true } }))).toMatchObject([
    { fix: expect.stringContaining("part of a cluster") },
  ]);
});

test("Valkey serves, invalidates, filters, locks and queues", async ({ stack }) => {
  const valkey = await startRedis({ program: VALKEY });
  onTestFinished(valkey.stop);
  const proxy = await stack.embed({
    redis: { url: valkey.url },
    caches: [{ ...SHOP_CACHE, bloom: true, lock: "lock:{id}" }, owned("own")],
  });
  await Promise.all([proxy.logged("built a Bloom filter"), proxy.logged("swept"), proxy.warm("shop", 1)]);
  await stack.sql("UPDATE tb_shop SET name = 'new'");
  expect(await proxy.strongRead("shop", 1)).toMatchObject({ outcome: "miss", body: { name: "new" } });
  await valkey.client.set("own:1", "late");
  await eventually(async () => expect(await valkey.client.get("own:1")).toBeNull());
  expect(await proxy.read("shop", 99)).toMatchObject({ outcome: "hit", status: 404 });
});
