import { expect, onTestFinished, test } from "vitest";
import type { AppDefinition } from "../../../src/plan/definition.ts";
import { CacheWatch, type CacheWatchParts } from "../../../src/tail/key-watch/cache-watch.ts";
import { Suspects, type SuspectsParts } from "../../../src/tail/key-watch/suspects.ts";
import { ManualClock } from "../../support/manual-clock.ts";

function untilTheEnd(): AbortSignal {
  const ended = new AbortController();
  onTestFinished(() => ended.abort());
  return ended.signal;
}

test("evicted keys leave room for writes, and call for no pass over all keys until the evictions end", async () => {
  const clock = new ManualClock();
  let [isEvicting, passes, isWriteChecked] = [true, 0, false];
  const mender = {
    holdsBack: () => false,
    async mend(_definition: unknown, [key]: string[], asksEvicting: () => Promise<boolean>) {
      if (key !== "written") return (await asksEvicting()) ? "later" : "needless";
      isWriteChecked = true;
      return "asked";
    },
  };
  const parts = { mender, isEvicting: async () => isEvicting, onOverflow: () => passes++, clock };
  const suspects = new Suspects(() => ({ cache: {} }) as AppDefinition, parts as unknown as SuspectsParts);
  void suspects.run(untilTheEnd());
  for (let key = 0; key < 100_000; key++) suspects.noteWrite(`evicted:${key}`, true);
  suspects.noteWrite("evicted:last");
  suspects.noteWrite("written");
  await clock.advance(500);
  expect([passes, isWriteChecked]).toEqual([0, true]);

  isEvicting = false;
  await clock.advance(500);
  expect(passes).toBe(1);
});

test("a pass over all keys that keeps failing is tried ever more seldom, and a sweep ends its trouble", async () => {
  const clock = new ManualClock();
  let [passes, isSwept] = [0, false];
  const redis = { exists: () => Promise.reject(new Error(`Pass ${++passes} failed`)) };
  const cache = { action: "rebuild", sweep: true, key: { literals: ["shops"], slots: [] } };
  const parts = { redis, mender: { holdsBack: () => false }, wasSweptAfter: () => isSwept, log: { warn() {} }, clock };
  const watch = new CacheWatch(
    { cache, params: [], select: {} } as unknown as AppDefinition,
    parts as unknown as CacheWatchParts,
  );
  onTestFinished(() => watch.close());
  watch.noteGapEnded();
  await clock.advance(60_000);
  expect([passes, watch.troubles.length]).toEqual([5, 1]);

  isSwept = true;
  await clock.advance(60_000);
  expect([passes, watch.troubles]).toEqual([5, []]);
});
