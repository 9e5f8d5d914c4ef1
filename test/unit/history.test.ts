import { expect, test } from "vitest";
import { History } from "../torture/history.ts";

const history = new History(1000);
history.begin(1, 1, 0)(10);
history.begin(1, 2, 100)(110);
history.begin(1, null, 5000);

test.for([
  ["plain", 1, 1100, undefined],
  ["plain", 1, 1111, "P2"],
  ["strong", 1, 105, undefined],
  ["strong", 1, 111, "P3"],
  ["settled", 1, 111, "P1"],
  ["strong", 2, 9000, undefined],
  ["strong", null, 9000, undefined],
  ["plain", null, 200, "P2"],
  ["plain", 7, 200, "P2"],
] as const)("the torture run judges a %s read of %s at %i ms as %s", ([kind, value, startedAt, rule]) => {
  const read = { key: 1, cache: "item", process: 0, outcome: "hit", kind, value, startedAt, endedAt: startedAt + 1 };
  expect(history.check(read)?.rule).toBe(rule);
});
