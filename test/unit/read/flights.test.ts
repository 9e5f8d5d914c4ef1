import { expect, test } from "vitest";
import { Flights } from "../../../src/read/flights.ts";
import { type Deferred, deferred } from "../../../src/runtime/async.ts";

const keyOf = (entry: string, variant = "") => ({ entry, variant, guards: [`guard of ${entry}`] });
const SHOP_1 = keyOf("shop:1");

/** Trips that end when the test says so. */
function trips() {
  const started: Deferred<string>[] = [];
  const start = () => {
    const trip = deferred<string>();
    started.push(trip);
    return trip.promise;
  };
  return { started, start };
}

function setUp() {
  const flights = new Flights<string>();
  const { started, start } = trips();
  const kept: string[] = [];
  const read = (key = SHOP_1, stamp = "first") =>
    flights.find(key, stamp) ?? flights.start(key, stamp, start, (result) => kept.push(result));
  return { flights, started, kept, read };
}

test("reads of one key share a flight, whose result is kept once", async () => {
  const { started, kept, read } = setUp();
  const reads = [read(), read()];
  started[0]?.resolve("price 10");
  expect(await Promise.all(reads)).toEqual(["price 10", "price 10"]);
  expect([started.length, kept]).toEqual([1, ["price 10"]]);
  void read();
  expect(started).toHaveLength(2);
});

test.each<[string, (flights: Flights<string>) => void]>([
  ["a delete of its entry", (flights) => flights.drop("shop:1")],
  ["a delete of its guard", (flights) => flights.drop("guard of shop:1")],
  ["a break in the broadcasts", (flights) => flights.clear()],
])("after %s, a flight's result goes only to those who had joined it", async (_, invalidate) => {
  const { flights, started, kept, read } = setUp();
  const before = read();
  invalidate(flights);
  const after = read();
  started[0]?.resolve("price 10");
  expect(await before).toBe("price 10");

  // The end of the old flight must not unregister the new one.
  expect(read()).toBe(after);
  started[1]?.resolve("price 12");
  expect(await after).toBe("price 12");
  expect(kept).toEqual(["price 12"]);
});

test("each variant has its own flight, and a delete unregisters them all and no other", () => {
  const { flights, read } = setUp();
  const keys = [keyOf("list:1", "page 1"), keyOf("list:1", "page 2"), keyOf("list:2"), SHOP_1];
  const first = keys.map((key) => read(key));
  expect(new Set(first).size).toBe(4);
  flights.drop("list:1");
  expect(keys.map((key, index) => read(key) === first[index])).toEqual([false, false, true, true]);
});

test("a read after a flush joins no flight from before it", () => {
  const { read } = setUp();
  expect(read(SHOP_1, "second")).not.toBe(read(SHOP_1, "first"));
});

test("a flight that fails is not kept, and the next read starts another", async () => {
  const { started, kept, read } = setUp();
  const failing = read();
  started[0]?.reject(new Error("MySQL is down"));
  await expect(failing).rejects.toThrow("MySQL is down");
  void read();
  expect([started.length, kept]).toEqual([2, []]);
});
