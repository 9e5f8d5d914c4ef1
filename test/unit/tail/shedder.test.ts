import { expect, test } from "vitest";
import { Batch } from "../../../src/mapping/batch.ts";
import type { Definition } from "../../../src/plan/definition.ts";
import { Shedder, type ShedderParts } from "../../../src/tail/shedder.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const served = { cache: { owner: "cachetail" }, params: [] } as unknown as Definition;
const owned = { cache: { owner: "app", sweep: true } } as Definition;
const unswept = { cache: { owner: "app", sweep: false } } as Definition;
const table = (name: string) => ({ database: "db", name });
const place = (offset: number) => ({ server: { id: "s", boot: 1 }, file: "binlog.1", offset });

/** A tailer with a `maxStaleness` of 5 s. MySQL's head is at `at.head`. */
function setUp({ headAtStart = 0, servedCaches = [served] } = {}) {
  const clock = new ManualClock();
  const at = { head: 1_000_000, reached: 0 };
  const planner = { current: { config: { maxStalenessMs: 5000 }, plan: { served: servedCaches } } };
  const feed = { head: async () => place(at.head) };
  const shedder = new Shedder({ planner, feed, clock } as unknown as ShedderParts, place(headAtStart));
  /** Commits batches of 100 ms, each with so many keys for each table and cache. */
  const work = async (forMs: number, ...loads: [string, Definition, number][]) => {
    for (let ms = 0; ms < forMs; ms += 100) {
      const batch = new Batch();
      for (const [name, definition, keys] of loads) {
        for (let key = 0; key < keys; key++) batch.addKey(definition, [`${name} ${key}`], undefined);
        batch.charge(table(name), definition, keys);
      }
      await clock.advance(100);
      await shedder.observe(batch, 100, place(at.reached));
    }
  };
  return { at, work, isShed: (name: string, definition = served) => shedder.isShed(table(name), definition) };
}

test("the table that costs most is shed at a fifth of maxStaleness, alone, and only until the tailer has caught up", async () => {
  const { at, work, isShed } = setUp();
  await work(1000, ["bulk", served, 1800], ["busy", served, 200]);
  expect(isShed("bulk")).toBe(false);
  await work(300, ["bulk", served, 1800], ["busy", served, 200]);
  expect([isShed("bulk"), isShed("busy"), isShed("bulk", owned)]).toEqual([true, false, false]);

  await work(1000, ["busy", served, 200]);
  expect([isShed("bulk"), isShed("busy")]).toEqual([true, false]);
  at.reached = at.head;
  await work(100);
  expect(isShed("bulk")).toBe(false);
});

test("a tailer that keeps up sheds nothing, however long it is busy", async () => {
  const { at, work, isShed } = setUp();
  for (let round = 0; round < 20; round++) {
    at.reached = at.head;
    at.head++;
    await work(500, ["bulk", served, 2000]);
    expect(isShed("bulk")).toBe(false);
  }
});

test("nor does one that is behind because it was held up", async () => {
  const { work, isShed } = setUp();
  await work(200, ["busy", served, 2000]);
  await work(4000, ["busy", served, 10]);
  expect(isShed("busy")).toBe(false);
});

test("of many equal tables, as many are shed as it takes", async () => {
  const { work, isShed } = setUp();
  const shards = Array.from({ length: 20 }, (_, shard) => `shard${shard}`);
  await work(1200, ...shards.map((name): [string, Definition, number] => [name, served, 100]));
  expect(shards.filter((name) => isShed(name)).length).toBe(11);
});

test.for([
  ["is shed for the sake of served caches", owned, {}, true],
  ["is not where there are none", owned, { servedCaches: [] }, false],
  ["is not for the backlog of a start on a quiet database", owned, { headAtStart: 1_000_000 }, false],
  ["is never shed if it has no sweeps", unswept, {}, false],
] as const)("an app-owned cache %s", async ([, definition, options, shed]) => {
  const { work, isShed } = setUp(options as Parameters<typeof setUp>[0]);
  await work(2000, ["bulk", definition, 2000]);
  expect(isShed("bulk", definition)).toBe(shed);
});
