import { expect, test } from "vitest";
import { Copies, type CopiesParts } from "../../../src/read/configured/copies.ts";
import type { ReadRequest } from "../../../src/read/configured/request.ts";
import { ManualClock } from "../../support/manual-clock.ts";

/** A proxy with a `maxStaleness` of 1 s. Its one cache was last handled at `times.cache`. */
function setUp(maxBytes?: number) {
  const clock = new ManualClock();
  const times = { verified: 0, cache: 0 };
  const gate = {
    views: [{}],
    get verifiedAt() {
      return times.verified;
    },
    verifiedAsOf: () => Math.min(times.verified, times.cache),
    coverage: () => ({ of: () => ({ space: "s" }) }),
  };
  const keyOf = ({ id }: ReadRequest) => ({ space: "s", bucket: 0, entry: `entry ${id}`, guards: [] });
  const copies = new Copies({ gate, keyOf, maxStalenessMs: 1000, clock, maxBytes } as unknown as CopiesParts);
  const heard: string[] = [];
  const holder = { drop: (label: string) => void heard.push(label), dropAll: () => void heard.push("all") };
  const definition = { cache: { name: "shop", invalidateEveryMs: 0 } };
  copies.admit(holder);
  const lend = (id: string) =>
    copies.lend(
      holder,
      id,
      { id, definition } as ReadRequest,
      () => ({ outcome: "hit", body: "", until: 60_000 }),
      ({ keepMs }) => keepMs,
    );
  return { clock, times, copies, heard, holder, lend };
}

test("past its bound, the record has the oldest copies dropped", () => {
  const { copies, heard, lend } = setUp(1200);
  for (const id of "abcde") void lend(id);
  expect([heard, copies.count]).toEqual([["a", "b"], 3]);
});

test("a cache that is pending shortens the trust and the new copies, and its lapse drops all before the bound", async () => {
  const { clock, times, copies, heard, lend } = setUp();
  expect(lend("a")).toBe(60_000);
  await clock.advance(600);
  times.verified = 600;
  expect([copies.trustMs, lend("b")]).toEqual([400, 400]);
  await clock.advance(400);
  expect([heard, lend("c")]).toEqual([["a", "b", "all"], 0]);
});

test("a client that has gone leaves nothing behind, and is lent nothing", () => {
  const { copies, heard, holder, lend } = setUp();
  void lend("a");
  copies.forget(holder);
  copies.drop("entry a");
  expect([lend("b"), copies.count, heard]).toEqual([0, 0, []]);
});
