import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { type Claim, NoRoom, type Peer, ReplyBudget } from "../../../src/listeners/reply-budget.ts";
import type { Body } from "../../../src/store/body.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const MIB = 1 << 20;

class FakePeer implements Peer {
  writableLength = 1;
  destroyed = false;

  destroy(): void {
    this.destroyed = true;
  }
}

/** A body that begins, as real ones do, with a tag of its own. */
const body = (tag: number, bytes: number): Body => String(tag).padEnd(bytes, "x");

/** Nine values of 8 MiB leave no room for a tenth. */
function fill(budget: ReplyBudget): { peer: FakePeer; claim: Claim }[] {
  return Array.from({ length: 9 }, (_, tag) => {
    const peer = new FakePeer();
    const claim = budget.claim(peer, "next");
    claim.hold(body(tag, 8 * MIB));
    return { peer, claim };
  });
}

test("the readers of one large value share it, until the last has gone", () => {
  const budget = new ReplyBudget(new ManualClock());
  const value = body(1, 8 * MIB);
  const claims = Array.from({ length: 100 }, () => budget.claim(new FakePeer(), "next"));
  for (const claim of claims) claim.hold(value);
  expect(budget.bytes).toBeLessThan(15 * MIB);
  for (const claim of claims.slice(1)) claim.release();
  expect(budget.bytes).toBeGreaterThan(8 * MIB);
  for (const claim of claims) claim.release();
  expect(budget.bytes).toBe(0);
  expect(() => claims[0]?.hold(value)).toThrow(NoRoom);
});

test("a reader that shares a value does not keep its own copy in memory", () => {
  setFlagsFromString("--expose-gc");
  const liveBytes = () => {
    runInNewContext("gc(); gc()");
    const { heapUsed, external } = process.memoryUsage();
    return heapUsed + external;
  };
  const budget = new ReplyBudget(new ManualClock());
  const before = liveBytes();
  const claims = Array.from({ length: 20 }, () => budget.claim(new FakePeer(), "next"));
  for (const claim of claims) claim.hold(body(1, 8 * MIB));
  expect(liveBytes() - before).toBeLessThan(32 * MIB);
  for (const claim of claims) claim.release();
});

test("when large values have filled their part, a batch of small ones still fits", () => {
  const budget = new ReplyBudget(new ManualClock());
  fill(budget);
  expect(() => budget.claim(new FakePeer(), "next").hold(body(10, 8 * MIB))).toThrow(NoRoom);
  const before = budget.bytes;
  const batch = budget.claim(new FakePeer(), "next");
  for (let tag = 0; tag < 1000; tag++) batch.hold(body(tag, 16_000));
  expect(budget.bytes - before).toBe(16_000_000);
});

test("room is made by closing a client that takes nothing, and no other", async () => {
  const clock = new ManualClock();
  const budget = new ReplyBudget(clock);
  const holders = fill(budget);
  const [reading, awaitingMysql] = holders;
  await clock.advance(5000);
  reading?.claim.progress();
  if (awaitingMysql) awaitingMysql.peer.writableLength = 0;
  budget.claim(new FakePeer(), "next").hold(body(10, 8 * MIB));
  expect(holders.flatMap(({ peer }, index) => (peer.destroyed ? [index] : []))).toEqual([2]);
});

test("a pipeline cannot take the room that its own next reply needs", () => {
  const budget = new ReplyBudget(new ManualClock());
  const peer = new FakePeer();
  for (const tag of [1, 2]) budget.claim(peer, "pipelined").hold(body(tag, 8 * MIB));
  expect(() => budget.claim(peer, "pipelined").hold(body(3, 8 * MIB))).toThrow(NoRoom);
  expect(budget.claim(peer, "next").hold(body(3, 8 * MIB))).toHaveLength(8 * MIB);
});
