import { expect, test } from "vitest";
import { deferred } from "../../../src/runtime/async.ts";
import { LargeResults } from "../../../src/runtime/large-results.ts";
import { ManualClock } from "../../support/manual-clock.ts";

test("a table's large results arrive two at a time, and hold up neither small ones nor another table's", async () => {
  const clock = new ManualClock();
  const results = new LargeResults("MySQL", 1000, clock);
  const arriving: string[] = [];
  const receive = (name: string, table: string): (() => void) => {
    const end = deferred<void>();
    const work = async (takeTurn: () => Promise<void>): Promise<void> => {
      await takeTurn();
      arriving.push(name);
      await end.promise;
    };
    void results.during(work, { name: table, resources: [table] });
    return end.resolve;
  };
  const [endFirst, , , endOther] = [receive("a", "t"), receive("b", "t"), receive("c", "t"), receive("other", "u")];
  expect(await results.during(async () => "small", { name: "t", resources: ["t"] })).toBe("small");
  await clock.advance(0);
  expect(arriving).toEqual(["a", "b", "other"]);
  endFirst();
  endOther();
  await clock.advance(0);
  expect(arriving).toEqual(["a", "b", "other", "c"]);
});
