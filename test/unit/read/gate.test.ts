import { expect, test } from "vitest";
import type { ServedDefinition } from "../../../src/plan/definition.ts";
import { Gate } from "../../../src/read/gate.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const UUID = "11111111-1111-1111-1111-111111111111";
const SERVER = { id: UUID, boot: 1 };
const BOUND_MS = 5000;

const place = (last: number, server = SERVER) => ({ server, gtids: `${UUID}:1-${last}`, file: "", offset: 0 });
const head = (last: number, more = {}) => ({ ...place(last), writable: true, durable: true, ...more });

/** A gate whose buckets have each heard the tailer at transaction 10. */
function setUp(buckets = 1) {
  const clock = new ManualClock();
  const gate = new Gate(BOUND_MS, buckets, clock);
  const positions = Array.from({ length: buckets }, () => ({ epoch: "a", count: 0 }));
  const commit = (
    last: number,
    {
      bucket = 0,
      skip = 0,
      epoch = "",
      checkpoint = {},
      pending = {},
      whole = true,
      caches = { shop: "generation space id layout" } as {},
    } = {},
  ) => {
    const before = positions[bucket] as (typeof positions)[0];
    const after = epoch ? { epoch, count: 1 } : { epoch: before.epoch, count: before.count + skip + 1 };
    positions[bucket] = after;
    return gate.adopt({
      bucket,
      from: `${before.epoch}:${before.count + skip}`,
      to: `${after.epoch}:${after.count}`,
      checkpoint: { ...place(last), fileStamp: 1, durable: true, ...checkpoint },
      caches,
      pending,
      ...(whole && { whole }),
      keys: [],
    });
  };
  for (let bucket = 0; bucket < buckets; bucket++) commit(10, { bucket });
  const probe = (last: number, more = {}) => gate.sendProbe().arrive(head(last, more));
  return { clock, gate, commit, probe };
}

test("a proxy is unverified until the checkpoint contains the head of a probe", () => {
  const { gate, commit, probe } = setUp();
  expect(gate.verified).toBe(false);
  probe(12);
  commit(11);
  expect(gate.verified).toBe(false);
  commit(12);
  expect(gate.verified).toBe(true);
});

test("verification counts from when the probe was sent, not from when it was answered", async () => {
  const { clock, gate, commit } = setUp();
  const probe = gate.sendProbe();
  await clock.advance(1000);
  probe.arrive(head(11));
  await clock.advance(2000);
  expect(gate.lagMs).toBe(3000);
  commit(11);
  await clock.advance(BOUND_MS - 3000);
  expect(gate.verified).toBe(true);
  await clock.advance(1);
  expect(gate.verified).toBe(false);
});

test("no verification outlasts a suspension of the machine, not even that of a probe under way", async () => {
  const { clock, gate, probe } = setUp();
  probe(10);
  const underWay = gate.sendProbe();
  await clock.advance(10);
  expect(gate.verified).toBe(true);
  clock.suspend(60_000);
  await clock.advance(10);
  expect(gate.verified).toBe(false);
  underWay.arrive(head(10));
  expect(gate.verified).toBe(false);
  probe(10);
  await clock.advance(10);
  expect(gate.verified).toBe(true);
});

test("heartbeats alone keep nobody verified", async () => {
  const { clock, gate, commit, probe } = setUp();
  probe(10);
  await clock.advance(BOUND_MS + 1);
  commit(10);
  expect(gate.verified).toBe(false);
});

test("a tailer that always lags, but by less than the bound, keeps the proxy verified", async () => {
  const { clock, gate, commit, probe } = setUp();
  for (let last = 11; last < 40; last++) {
    probe(last);
    commit(Math.max(10, last - 3));
    await clock.advance(1000);
    expect(gate.verified).toBe(last >= 14);
  }
});

test("every bucket must pass the head", () => {
  const { gate, commit, probe } = setUp(2);
  probe(11);
  commit(11, { bucket: 0 });
  expect(gate.verified).toBe(false);
  commit(11, { bucket: 1 });
  expect(gate.verified).toBe(true);
});

test.each([
  ["a missed broadcast", { skip: 1, whole: false }],
  ["a new epoch", { epoch: "b" }],
])("%s ends verification, and voids a probe that was on its way", (_, how) => {
  const { gate, commit, probe } = setUp();
  probe(10);
  const onItsWay = gate.sendProbe();
  expect(commit(10, how)).toBe("break");
  onItsWay.arrive(head(10));
  expect(gate.verified).toBe(false);
  commit(10);
  probe(10);
  expect(gate.verified).toBe(true);
});

test.each([
  ["a read-only server", 10, { writable: false }],
  ["another server", 10, { server: { id: "other", boot: 1 } }],
  ["a server that has restarted", 10, { server: { id: UUID, boot: 2 } }],
  ["a head behind the checkpoint", 9, {}],
])("%s ends verification at once", (_, last, more) => {
  const { gate, probe } = setUp();
  probe(10);
  probe(last, more);
  expect(gate.verified).toBe(false);
});

test("a checkpoint that is known to have a gap after it verifies nobody", () => {
  const { gate, commit, probe } = setUp();
  commit(10, { checkpoint: { gap: "the binlog is off" } });
  probe(10);
  expect(gate.verified).toBe(false);
});

test("strong reads share a probe, but never one that was sent before they began", async () => {
  const { gate, commit, probe } = setUp();
  const earlier = gate.sendProbe();
  const reads = [gate.passedHead(), gate.passedHead()];
  earlier.arrive(head(10));
  probe(11);
  commit(11);
  expect(await Promise.all(reads)).toEqual([head(11), head(11)]);
});

test("a strong read gives up after a second, on a failed probe, and on a lost subscription", async () => {
  const { clock, gate, probe } = setUp();
  const waiting = gate.passedHead();
  probe(11);
  await clock.advance(1000);
  expect(await waiting).toBeUndefined();

  const failing = gate.passedHead();
  gate.sendProbe().fail();
  expect(await failing).toBeUndefined();

  const interrupted = gate.passedHead();
  probe(11);
  gate.reset();
  expect(await interrupted).toBeUndefined();
});

test("a commit that is stuck holds up only the reads that wait for the commits under way", async () => {
  const { gate, commit } = setUp();
  const [strong, ofCommits] = [gate.passedHead(), gate.passedHead("commits-under-way")];
  gate.sendProbe().arrive(head(10), `${UUID}:11`);
  expect([await strong, gate.verified, gate.lagMs]).toEqual([head(10), true, 0]);
  expect(await Promise.race([ofCommits, Promise.resolve("waiting")])).toBe("waiting");
  commit(11);
  expect(await ofCommits).toBeDefined();
});

test("a long lag thins the probes out, and still knows how long it is", async () => {
  const { clock, gate, commit, probe } = setUp();
  for (let last = 11; last < 3011; last++) {
    probe(last);
    if (last % 100 === 0) await clock.advance(100);
  }
  expect(gate.lagMs).toBe(3000);
  commit(3010);
  expect(gate.sinceVerifiedMs).toBe(0);
});

test("the floor for stale answers does not follow a tailer that resumes from a rolled-back Redis", () => {
  const { gate, commit, probe } = setUp();
  expect(gate.floor(0)).toBeUndefined();
  probe(10);
  commit(11);
  expect(gate.floor(0)).toEqual({ epoch: "a", count: 2 });
  commit(10, { skip: -1, epoch: "b" });
  expect(gate.floor(0)).toEqual({ epoch: "a", count: 2 });
  probe(11);
  commit(11);
  expect(gate.floor(0)).toEqual({ epoch: "b", count: 2 });
});

const SHOP = { id: "id", cache: { name: "shop", invalidateEveryMs: 0 } } as ServedDefinition;

test("a pending cache is verified only as of a probe that was answered before the commit that put off its work", async () => {
  const { clock, gate, commit, probe } = setUp();
  const trusted = () => gate.trustedGeneration(SHOP, 0, clock.now());
  probe(10);
  await clock.advance(1000);
  commit(11, { pending: { shop: 2 } });
  probe(11);
  expect([trusted(), gate.verifiedAsOf(SHOP, 0)]).toEqual(["generation", clock.now() - 1000]);
  const probedAt = clock.now();

  await clock.advance(BOUND_MS - 999);
  expect([gate.verified, trusted()]).toEqual([true, undefined]);
  commit(11, { pending: { shop: false }, whole: false });
  expect([trusted(), gate.verifiedAsOf(SHOP, 0)]).toEqual(["generation", probedAt]);
});

test("after a missed broadcast nothing is trusted until the whole state has come", () => {
  const { clock, gate, commit, probe } = setUp();
  commit(10, { skip: 1, whole: false });
  probe(10);
  commit(10, { whole: false });
  probe(10);
  expect(gate.trustedGeneration(SHOP, 0, clock.now())).toBeUndefined();

  const checkpoint = { ...place(10), fileStamp: 1, durable: true };
  gate.adopt({ bucket: 0, at: "a:4", checkpoint, whole: true, keys: [], caches: { shop: "new s id l" }, pending: {} });
  probe(10);
  expect(commit(10, { whole: false, caches: {} })).toBe("continues");
  expect(gate.trustedGeneration(SHOP, 0, clock.now())).toBe("new");
  expect(gate.trustedGeneration({ ...SHOP, id: "other" }, 0, clock.now())).toBeUndefined();
});
