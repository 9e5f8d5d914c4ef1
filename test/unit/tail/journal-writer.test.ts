import { expect, test } from "vitest";
import type { Invalidation } from "../../../src/runtime/api-types.ts";
import type { JournalItem } from "../../../src/store/journal.ts";
import { JournalWriter } from "../../../src/tail/journal-writer.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const origin = (transaction: string) => ({ table: "shop.t", operation: "update", transaction });
const flushOf = (cache: string, at: number): Invalidation => ({
  at,
  cache,
  key: null,
  flush: { reason: "ddl", detail: "" },
  ...origin("f"),
});

function keysOf(cache: string, count: number, at: number, transaction: string) {
  const each = Array.from({ length: count }, (_, id) => ({
    at,
    cache,
    key: `${cache}:${id}`,
    flush: null,
    ...origin(transaction),
  }));
  return { cache, count, each, last: origin(transaction) };
}

function setUp() {
  const clock = new ManualClock();
  const redis = { isFull: false, items: [] as JournalItem[] };
  const append = async (items: readonly JournalItem[]) => {
    if (redis.isFull) throw new Error("OOM");
    redis.items.push(...items);
  };
  const quiet = () => {};
  return { clock, redis, writer: new JournalWriter({ append }, clock, { info: quiet, warn: quiet, error: quiet }) };
}

test("past its limit, the journal still gets every cache's flush, and one gap that counts the rest", async () => {
  const { clock, redis, writer } = setUp();
  writer.note({ at: 1, flushes: [], keys: [keysOf("big", 300, 1, "t1"), keysOf("small", 1, 1, "t1")] });
  writer.note({ at: 2, flushes: [flushOf("other", 2)], keys: [] });
  writer.note({ at: 3, flushes: [], keys: [keysOf("big", 5, 3, "t3")] });
  await clock.advance(100);
  expect(redis.items[0]).toMatchObject({ key: "small:0" });
  expect(redis.items.slice(100)).toEqual([
    flushOf("other", 2),
    { at: 3, skipped: true, cache: "big", count: 206, ...origin("t3") },
  ]);
});

test("what Redis refuses comes back later as a gap and a flush", async () => {
  const { clock, redis, writer } = setUp();
  redis.isFull = true;
  writer.note({ at: 1, flushes: [flushOf("other", 1)], keys: [keysOf("shop", 3, 1, "t1")] });
  await clock.advance(5000);
  redis.isFull = false;
  await clock.advance(1000);
  expect(redis.items).toEqual([
    flushOf("other", 1),
    { at: 1, skipped: true, cache: "shop", count: 3, ...origin("t1") },
  ]);
});

test("a process that stops writes what it has", async () => {
  const { redis, writer } = setUp();
  writer.note({ at: 1, flushes: [], keys: [keysOf("shop", 1, 1, "t1")] });
  await writer.close();
  expect(redis.items).toMatchObject([{ key: "shop:0" }]);
});

test("keys that cannot be named become a gap, and the keys of other caches are recorded", async () => {
  const { clock, redis, writer } = setUp();
  const unnamable = { [Symbol.iterator]: (): Iterator<Invalidation> => ({ next: () => BigInt("abc") as never }) };
  writer.note({
    at: 1,
    flushes: [],
    keys: [{ ...keysOf("bad", 1, 1, "t"), each: unnamable }, keysOf("good", 1, 1, "t")],
  });
  await clock.advance(100);
  expect(redis.items).toMatchObject([{ key: "good:0" }, { cache: "bad", skipped: true, count: 1 }]);
});
