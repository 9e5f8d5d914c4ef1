import { expect, test } from "vitest";
import { Doubling } from "../../../src/runtime/backoff.ts";

test("delays double up to the last, and start again after a reset", () => {
  const delays = new Doubling(50, 300);
  expect(Array.from({ length: 5 }, () => delays.next())).toEqual([50, 100, 200, 300, 300]);
  delays.reset();
  expect(delays.next()).toBe(50);
});
