import { once } from "node:events";
import { fileURLToPath } from "node:url";
import { afterAll, expect, onTestFinished, test } from "vitest";
import { Locks, multiLock } from "../../src/lock/index.ts";
import { eventually } from "../support/eventually.ts";
import { startChild } from "../support/servers/child.ts";
import { startRedis } from "../support/servers/redis.ts";

// A lease and a retry outlast the test, so only a message can wake a waiter.
const HOUR = 3_600_000;
const server = await startRedis();
const redis = server.client;
const locks = new Locks(server.url, { leaseMs: HOUR, retryMs: HOUR });
afterAll(async () => {
  locks.close();
  await server.stop();
});

const peer = (job: string) =>
  startChild(process.execPath, [fileURLToPath(new URL("lock-peer.mjs", import.meta.url)), server.url, job]);
const someoneWaits = (name: string) =>
  eventually(async () => expect(await redis.pubsub("CHANNELS", `*{${name}}`)).toHaveLength(1));

test("a killed holder's lock frees itself", async () => {
  const holder = peer("hold");
  await holder.printed(/holding/);
  expect(await locks.lock("held").tryLock()).toBeUndefined();
  await holder.kill();
  expect(await locks.lock("held").tryLock({ waitMs: HOUR })).toBeDefined();
});

test.for(["plain", "read", "write"] as const)("a slow holder keeps its %s lock past its lease", async (kind) => {
  const name = `slow-${kind}`;
  const lock = kind === "plain" ? locks.lock(name) : locks.readWriteLock(name)[kind];
  await lock.withLock(
    async ({ signal }) => {
      await redis.set("first-lease", 1, "PX", 1000);
      await eventually(async () => expect(await redis.exists("first-lease")).toBe(0));
      expect(await locks.readWriteLock(name).write.tryLock({ owner: "rival" })).toBeUndefined();
      expect(signal.aborted).toBe(false);
    },
    { leaseMs: 900 },
  );
  expect(await redis.keys(`*${name}*`)).toEqual([]);
});

test("a stale owner is told, and cannot release another's lock", async () => {
  const lock = locks.fencedLock("stale");
  const stale = await lock.tryLock({ leaseMs: 50, renew: false });
  const next = await lock.tryLock({ waitMs: HOUR });
  await eventually(() => expect(stale?.signal.reason).toMatchObject({ code: "lock-lost" }));
  expect(await stale?.release()).toBe(false);
  expect([stale?.token, next?.token]).toEqual([1n, 2n]);
  expect(await redis.hgetall("stale")).toEqual({ [String(next?.owner)]: "1" });
});

test("withLock throws when the lock was taken away, or never came", async () => {
  const work = ({ signal }: { signal: AbortSignal }) => Promise.all([once(signal, "abort"), redis.del("taken")]);
  await expect(locks.lock("taken").withLock(work, { leaseMs: 600 })).rejects.toMatchObject({ code: "lock-lost" });
  await locks.lock("taken").tryLock();
  await expect(locks.lock("taken").withLock(work, { waitMs: 10 })).rejects.toMatchObject({ code: "lock-timeout" });
  await expect(locks.lock("taken").withLock(work, { signal: AbortSignal.timeout(10) })).rejects.toThrow(/timeout/);
});

test("four processes that count under the lock lose no increment", async () => {
  const peers = Array.from({ length: 4 }, () => peer("count"));
  await eventually(async () => expect(await redis.info("clients")).toContain("blocked_clients:4"));
  await redis.rpush("start", 1, 2, 3, 4);
  for (const { exited } of peers) expect((await exited).code).toBe(0);
  expect(await redis.get("count")).toBe("400");
});

test("a lock is reentrant inside its own withLock, and nowhere else", async () => {
  const [outer, other] = [locks.lock("outer"), locks.lock("other")];
  const ended = new AbortController();
  let late: Promise<unknown> | undefined;
  await outer.withLock(async ({ owner }) => {
    expect(await outer.withLock(() => redis.hgetall("outer"))).toEqual({ [owner]: "2" });
    expect(await redis.hgetall("outer")).toEqual({ [owner]: "1" });
    expect((await Promise.all([other.tryLock(), other.tryLock()])).filter(Boolean)).toHaveLength(1);
    late = once(ended.signal, "abort").then(async () => (await outer.tryLock())?.owner === owner);
  });
  ended.abort();
  expect(await late).toBe(false);
});

test("a writer that downgrades wakes every reader, and a reader cannot upgrade", async () => {
  const { read, write } = locks.readWriteLock("rw");
  const writer = await write.tryLock();
  const readers = Array.from({ length: 5 }, () => read.tryLock({ waitMs: HOUR }));
  await someoneWaits("rw");
  const own = await read.tryLock({ owner: writer?.owner });
  await writer?.release();
  const holds = await Promise.all(readers);
  expect(await write.tryLock({ owner: writer?.owner })).toBeUndefined();

  const nextWriter = write.tryLock({ waitMs: HOUR });
  for (const hold of [own, ...holds]) expect(await hold?.release()).toBe(true);
  expect(await nextWriter).toBeDefined();
});

test("a missed wake-up costs one retry", async () => {
  await redis.hset("silent", "somebody", 1);
  const waiting = locks.lock("silent").tryLock({ waitMs: HOUR, retryMs: 50 });
  await someoneWaits("silent");
  await redis.del("silent");
  expect(await waiting).toBeDefined();
});

test("a multi-lock needs all its servers, or a majority", async () => {
  const others = await Promise.all([startRedis(), startRedis()]);
  const clients = others.map(({ url }) => new Locks(url));
  onTestFinished(async () => {
    for (const client of clients) client.close();
    await Promise.all(others.map(({ stop }) => stop()));
  });
  const members = [locks, ...clients].map((client) => client.lock("multi"));
  const [all, majority] = [multiLock(members), multiLock(members, { quorum: "majority" })];
  await all.withLock(async () => expect(await majority.tryLock({ owner: "rival" })).toBeUndefined());

  await others[0]?.kill();
  expect(await all.tryLock()).toBeUndefined();
  expect(await redis.exists("multi")).toBe(0);
  expect(await majority.withLock(() => redis.exists("multi"))).toBe(1);
  await others[1]?.kill();
  expect(await majority.tryLock()).toBeUndefined();
});

test.for(["", "a{b", "a}b", "a{}b"])("%j is refused as a name", (name) => {
  expect(() => locks.lock(name)).toThrow(/no lock name/);
});
