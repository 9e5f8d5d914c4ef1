import { expect, test } from "vitest";
import { Memory } from "../../../src/client/memory.ts";
import { ManualClock } from "../../support/manual-clock.ts";

test("a copy is not trusted after the machine has been suspended", async () => {
  const clock = new ManualClock();
  const memory = new Memory(1000, clock);
  memory.trustedUntil = 5000;
  memory.set("shop 1", "old", 5, 5000);
  await clock.advance(10);
  expect(memory.get("shop 1", clock.now())).toBe("old");
  clock.suspend(60_000);
  await clock.advance(10);
  expect(memory.get("shop 1", clock.now())).toBeUndefined();
});
