import { afterAll, expect, test } from "vitest";
import { Locks } from "../../src/lock/index.ts";
import { eventually } from "../support/eventually.ts";
import { startRedis } from "../support/servers/redis.ts";
import { startRedisson } from "./java.ts";

// On both sides a lease and a retry outlast the test, so only a message can wake a waiter.
const HOUR = 3_600_000;
const redis = await startRedis();
const locks = new Locks(redis.url, { leaseMs: HOUR, retryMs: HOUR });
const { java, stop } = await startRedisson(redis.url);
afterAll(async () => {
  locks.close();
  await Promise.all([stop(), redis.stop()]);
});

type Kind = "plain" | "fenced" | "read" | "write";
const ours = (kind: Kind, name: string) =>
  kind === "plain" ? locks.lock(name) : kind === "fenced" ? locks.fencedLock(name) : locks.readWriteLock(name)[kind];
const someoneWaits = (name: string) =>
  eventually(async () => expect(await redis.client.pubsub("CHANNELS", `*{${name}}`)).toHaveLength(1));

const RIVALS: [Kind, Kind][] = [
  ["plain", "plain"],
  ["fenced", "fenced"],
  ["write", "write"],
  ["write", "read"],
  ["read", "write"],
];

test.for(RIVALS)("our %s lock blocks Redisson's %s lock, and wakes it", async ([held, wanted]) => {
  const name = `ours-${held}-${wanted}`;
  const hold = await ours(held, name).tryLock();
  expect(await java("try", wanted, name)).toBe("false");
  const waiting = java("lock", wanted, name);
  await someoneWaits(name);
  expect(await hold?.release()).toBe(true);
  expect(await waiting).toBe("true");
  await java("unlock", wanted, name);
});

test.for(RIVALS)("Redisson's %s lock blocks our %s lock, and wakes it", async ([held, wanted]) => {
  const name = `theirs-${held}-${wanted}`;
  await java("lock", held, name);
  expect(await ours(wanted, name).tryLock()).toBeUndefined();
  const waiting = ours(wanted, name).tryLock({ waitMs: HOUR });
  await someoneWaits(name);
  await java("unlock", held, name);
  expect(await (await waiting)?.release()).toBe(true);
});

test("readers of both share the lock, and neither's release frees the other's", async () => {
  const { read, write } = locks.readWriteLock("shared");
  const first = await read.tryLock();
  expect(await java("try", "read", "shared")).toBe("true");
  await java("unlock", "read", "shared");
  expect(await java("try", "write", "shared")).toBe("false");

  await java("lock", "read", "shared");
  expect(await first?.release()).toBe(true);
  expect(await write.tryLock()).toBeUndefined();
  await java("unlock", "read", "shared");
  expect(await redis.client.keys("*shared*")).toEqual([]);
});

test("fencing tokens come from one counter", async () => {
  const token = () => locks.fencedLock("fence").withLock((hold) => hold.token);
  expect(await token()).toBe(1n);
  await java("lock", "fenced", "fence");
  expect(await java("token", "fenced", "fence")).toBe("2");
  await java("unlock", "fenced", "fence");
  expect(await token()).toBe(3n);
});
