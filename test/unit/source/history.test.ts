import { expect, test } from "vitest";
import { History } from "../../torture/history.ts";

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

const [OWN, OTHER] = [41, 42];
history.begin(2, 1, 0)(10);
history.begin(2, 2, 100, OWN)(110);
history.begin(2, 3, 200, OTHER)(210);
history.begin(2, 4, 2000, OWN)(2100);

test.for([
  ["listener", 1, 105, undefined],
  ["listener", 1, 111, "P7"],
  ["listener", 2, 211, undefined],
  ["listener", 3, 211, undefined],
  ["listener", 2, 1211, "P2"],
  ["listener", 3, 2050, undefined],
  ["observed", 3, 2050, "P7 observed"],
  ["observed", 4, 2050, undefined],
] as const)("it judges a %s read of %s through one process at %i ms as %s", ([kind, value, startedAt, rule]) => {
  const read = { key: 2, cache: "sql", process: 0, through: OWN, outcome: "hit", kind, value, startedAt };
  expect(history.check({ ...read, endedAt: startedAt + 1 })?.rule).toBe(rule);
});
