import { expect, onTestFinished, test } from "vitest";
import type { AppDefinition } from "../../../src/plan/definition.ts";
import { CacheWatch, type CacheWatchParts } from "../../../src/tail/key-watch/cache-watch.ts";
import { Doubts } from "../../../src/tail/key-watch/doubts.ts";
import { Spellings, type SpellingsParts } from "../../../src/tail/key-watch/spellings.ts";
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

test("large collections that keep changing take a hundredth of the time, and each is checked after its last change", async () => {
  const clock = new ManualClock();
  const [keys, checkMs, changesEnd] = [["a", "b", "c"], 200, 600_000];
  const lastCheckAt = new Map<string, number>();
  let checks = 0;
  const doubts = new Doubts(async (key) => {
    checks++;
    lastCheckAt.set(key, clock.now());
    await clock.pause(checkMs);
  }, clock);
  void doubts.run(untilTheEnd());
  while (clock.now() < changesEnd) {
    await clock.advance(100);
    for (const key of keys) doubts.add(key);
  }
  expect(checks * checkMs).toBeLessThanOrEqual(changesEnd / 100);

  await clock.advance(200_000);
  expect(keys.filter((key) => (lastCheckAt.get(key) ?? 0) < changesEnd)).toEqual([]);
  const checksWhenQuiet = checks;
  await clock.advance(600_000);
  expect(checks).toBe(checksWhenQuiet);
});

test("with sweep: false, a spelling is still found after MySQL has once failed to fold it", async () => {
  const clock = new ManualClock();
  const key = { literals: ["user:", ""], slots: ["name"], params: ["name"] };
  const type = { kind: "text", charset: "utf8mb4", collation: "utf8mb4_general_ci" };
  const definition = { cache: { name: "user", action: "delete", sweep: false, key }, params: [{ name: "name", type }] };
  const [changed, deleted]: [string[][], unknown[]] = [[], []];
  let folds = 0;
  const parts = {
    respellings: { take: async () => ({ refs: changed.splice(0), finish: async () => {} }) },
    weights: {
      async fold(_type: unknown, texts: string[]) {
        if (++folds === 1) throw new Error("MySQL is away");
        return texts.map((text) => text.toLowerCase());
      },
    },
    store: { has: async () => true },
    actions: { perform: async ({ refs }: { refs: unknown[] }) => deleted.push(...refs) },
    catchUp: async () => {},
    log: { warn() {} },
    clock,
  };
  const spellings = new Spellings(() => definition as unknown as AppDefinition, parts as unknown as SpellingsParts);
  spellings.noteWrite("user:Bob");
  void spellings.run(untilTheEnd());
  await clock.advance(5000);
  changed.push(["user:bob"]);
  await clock.advance(5000);
  expect(deleted).toEqual([["user:Bob"]]);
});
