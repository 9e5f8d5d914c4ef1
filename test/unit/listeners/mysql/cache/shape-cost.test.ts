import { expect, test } from "vitest";
import { ShapeCost } from "../../../../../src/listeners/mysql/cache/shape-cost.ts";

function after(timesMs: readonly number[], bytes = 100): ShapeCost {
  const cost = new ShapeCost();
  let now = 0;
  for (const ms of timesMs) cost.noteMysqlRead(now, (now += ms), bytes);
  return cost;
}

test.for([
  ["a join that always takes long", [900], 100, true],
  ["a point read that once waited for a lock", [0.2, 2000, 0.2], 100, false],
  ["a shape that has become slow", [0.2, 50, 50, 50], 100, true],
  ["a page that is only slow to send", [30, 30, 30], 1 << 20, false],
] as const)("%s, with the times %j and %d bytes, is slow: %s", ([, timesMs, bytes, isSlow]) => {
  expect(after(timesMs, bytes).isSlow).toBe(isSlow);
});

test("reads that one pause has made slow together count once", () => {
  const cost = after([0.2, 0.2]);
  for (let client = 0; client < 16; client++) cost.noteMysqlRead(1, 40, 100);
  expect(cost.isSlow).toBe(false);
});

test("credit runs out sooner for large results, and hits bring it back", () => {
  const spendAll = (cost: ShapeCost) => Array.from({ length: 1000 }).filter(() => cost.takeCredit()).length;
  expect(spendAll(after([1], 1 << 20))).toBe(1);
  const small = after([1], 0);
  expect(spendAll(small)).toBe(64);
  small.noteHit();
  expect(spendAll(small)).toBe(1);
});
