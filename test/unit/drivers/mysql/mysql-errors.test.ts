import { expect, test } from "vitest";
import { isUnanswerable } from "../../../../src/database/value.ts";

// A rebuild that is unanswerable deletes its key and is not tried again.
test.for([
  ["an unknown column", 1054, "42S22", true],
  ["a table that may not be read", 1142, "42000", true],
  ["MySQL's time limit", 3024, "HY000", false],
  ["MariaDB's time limit", 1969, "70100", false],
  ["a lock wait", 1205, "HY000", false],
  ["a user's limit of connections", 1226, "42000", false],
  ["a password that was changed", 1045, "28000", false],
  ["a locked account", 3118, "HY000", false],
] as const)("whether a query would fail again after %s", ([, errno, sqlState, wouldFail]) => {
  expect(isUnanswerable(Object.assign(new Error("refused"), { errno, sqlState }))).toBe(wouldFail);
});
