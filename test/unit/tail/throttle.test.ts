import { expect, test } from "vitest";
import { Batch } from "../../../src/mapping/batch.ts";
import type { Definition } from "../../../src/plan/definition.ts";
import type { Resolved } from "../../../src/plan/resolve.ts";
import { Throttle } from "../../../src/tail/throttle.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const HOT = { cache: { name: "hot", owner: "cachetail", invalidateEveryMs: 1000 } } as Definition;

const planOf = (definition: Definition) => ({ resolved: () => ({ definition }) as Resolved });

function setUp() {
  const clock = new ManualClock();
  const throttle = new Throttle(clock);
  let count = 0;
  /** Passes a commit with these keys, and tells which keys it deletes and what it leaves pending. */
  const commit = (keys: string[], putOff: [string, number][] = []) => {
    const batch = new Batch();
    for (const key of keys) batch.addKey(HOT, [key], undefined);
    throttle.pass(batch, ++count, putOff, planOf(HOT));
    const deleted = batch.keys.get(HOT)?.list().flat() ?? [];
    return { deleted: batch.flushes.get(HOT)?.reason ?? deleted, pending: throttle.pending };
  };
  return { clock, throttle, commit };
}

test("keys are collected for the interval, and the cache is pending since the first of them", async () => {
  const { clock, commit } = setUp();
  expect(commit(["a"])).toEqual({ deleted: ["a"], pending: [] });
  expect(commit(["b"])).toEqual({ deleted: [], pending: [["hot", 2]] });
  await clock.advance(999);
  expect(commit(["c"])).toEqual({ deleted: [], pending: [["hot", 2]] });
  await clock.advance(1);
  expect(commit([])).toEqual({ deleted: ["b", "c"], pending: [] });
});

test("the keys of a late lookup keep the cache pending since the lookup's own commit", () => {
  const { commit } = setUp();
  commit(["a"]);
  commit([], [["hot", 2]]);
  expect(commit(["found"]).pending).toEqual([["hot", 2]]);
});

test("too many keys become a flush", async () => {
  const { clock, commit } = setUp();
  for (const round of ["a", "b", "c"]) commit(Array.from({ length: 6000 }, (_, index) => round + index));
  await clock.advance(1000);
  expect(commit([])).toEqual({ deleted: "fan-out", pending: [] });
});

test("a flush that no row caused does not wait, and ends what was waiting", () => {
  const { throttle, commit } = setUp();
  commit(["a"]);
  commit(["b"]);
  const batch = new Batch();
  batch.flush(HOT, "new-definition", "", undefined);
  throttle.pass(batch, 3, [], planOf(HOT));
  expect(throttle.pending).toEqual([]);
  expect(batch.flushes.has(HOT)).toBe(true);
});

test("a reload that ends the interval releases what was waiting", () => {
  const { throttle, commit } = setUp();
  commit(["a"]);
  commit(["b"]);
  const batch = new Batch();
  const reloaded = { cache: { ...HOT.cache, invalidateEveryMs: 0 } } as Definition;
  throttle.pass(batch, 3, [], planOf(reloaded));
  expect(throttle.pending).toEqual([]);
  expect(batch.keys.get(HOT)?.list()).toEqual([["b"]]);
});
