// The one read path, with a fill and a Redis that answer when the test says so.

import { expect, test } from "vitest";
import { ChangeLog } from "../../../src/read/change-log.ts";
import { Filler, type FillerParts } from "../../../src/read/filler.ts";
import { Flights } from "../../../src/read/flights.ts";
import { Gate } from "../../../src/read/gate.ts";
import { NearCache } from "../../../src/read/near-cache.ts";
import { type Answer, BOUNDED, type Read } from "../../../src/read/read.ts";
import { Reader } from "../../../src/read/reader.ts";
import { WasteCounter } from "../../../src/read/waste.ts";
import { type Deferred, deferred } from "../../../src/runtime/async.ts";
import { Metrics } from "../../../src/runtime/metrics.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const SHOP = { id: "id", cache: { name: "shop", ttlMs: 60_000 } };
const PLACE = { server: { id: "server", boot: 1 }, file: "binlog.1", offset: 4, durable: true };

function setUp() {
  const [clock, metrics] = [new ManualClock(), new Metrics()];
  const [gate, near, flights] = [new Gate(60_000, 1, clock), new NearCache(1 << 20), new Flights<Answer | undefined>()];
  const checkpoint = { ...PLACE, fileStamp: 1 };
  gate.adopt({ bucket: 0, at: "a:1", checkpoint, whole: true, keys: [], caches: { shop: "g s id l" }, pending: {} });
  gate.sendProbe().arrive({ ...PLACE, writable: true });

  const askedOfRedis: unknown[] = [];
  const largeValues = { read: (key: unknown) => new Promise(() => askedOfRedis.push(key)) };
  const parts = { largeValues, waste: new WasteCounter(clock, metrics), waitMs: 5000, clock, metrics };
  const filler = new Filler({ ...parts, random: { fraction: () => 0 } } as unknown as FillerParts);
  const reader = new Reader({ gate, near, flights, changes: new ChangeLog(), filler, clock });
  const queries: Deferred<string>[] = [];
  const read = ({ redisWaitMs = 0, ...overrides }: Partial<Read> & { redisWaitMs?: number } = {}) =>
    reader.fetch({
      id: "shop 1",
      dependencies: [SHOP],
      notBefore: BOUNDED,
      deadline: clock.now() + 1000,
      patienceMs: 1000,
      mayJoin: true,
      locate: () => ({
        definition: SHOP,
        space: "s",
        bucket: 0,
        entry: overrides.id ?? "1",
        variant: "",
        guards: ["row"],
      }),
      fill: {
        cache: "shop",
        redis: redisWaitMs > 0 ? { waitMs: redisWaitMs, expectLarge: () => ({ name: "", resources: [] }) } : undefined,
        async run({ keep }) {
          queries.push(deferred());
          return keep({ body: await (queries.at(-1) as Deferred<string>).promise, lifeMs: 60_000 });
        },
        fingerprintOf: (body) => body.length,
      },
      ...overrides,
    });
  const inMemory = () =>
    reader.fromMemory({ id: "shop 1", dependencies: [SHOP], notBefore: BOUNDED }, clock.now())?.body;
  return { clock, flights, read, queries, askedOfRedis, inMemory };
}

test("equal reads share one query, whose result is kept without Redis", async () => {
  const { read, queries, askedOfRedis, inMemory } = setUp();
  const reads = [read(), read()];
  queries[0]?.resolve("price 10");
  expect(await Promise.all(reads)).toMatchObject([{ body: "price 10" }, { body: "price 10" }]);
  expect([queries.length, askedOfRedis, inMemory()]).toEqual([1, [], "price 10"]);
});

test("a result is not kept if a broadcast names its guard while the query runs", async () => {
  const { flights, read, queries, inMemory } = setUp();
  const reading = read();
  flights.drop("row");
  queries[0]?.resolve("price 10");
  expect(await reading).toMatchObject({ body: "price 10" });
  expect(inMemory()).toBeUndefined();
});

test("a read waits for another's fill until its deadline, and not at all if it may hold a lock", async () => {
  const { clock, read } = setUp();
  void read();
  expect(await read({ mayJoin: false })).toBe("busy");
  let outcome: unknown = "waiting";
  void read().then((answer) => (outcome = answer));
  await clock.advance(999);
  expect(outcome).toBe("waiting");
  await clock.advance(1);
  expect(outcome).toBe("busy");
});

test("a slow Redis holds up one fill for a limited time, and the next ones not at all", async () => {
  const { clock, read, queries, askedOfRedis, inMemory } = setUp();
  const first = read({ redisWaitMs: 50 });
  await clock.advance(49);
  expect(queries).toHaveLength(0);
  await clock.advance(1);
  queries[0]?.resolve("price 10");
  await first;
  expect(inMemory()).toBe("price 10");

  void read({ id: "shop 2", redisWaitMs: 50 });
  await clock.advance(0);
  expect([queries.length, askedOfRedis.length]).toEqual([2, 1]);
});

test("a read that must see a later time than the gate has verified is not answered from memory", async () => {
  const { clock, read, queries } = setUp();
  const filling = read();
  queries[0]?.resolve("price 10");
  await filling;
  await clock.advance(1);
  const strong = read({ notBefore: clock.now() });
  await clock.advance(1000);
  expect(await strong).toBe("written");
});
