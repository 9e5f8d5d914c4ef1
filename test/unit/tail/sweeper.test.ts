import { expect, test } from "vitest";
import { ALL_KEYS } from "../../../src/mapping/strategy.ts";
import type { AppDefinition } from "../../../src/plan/definition.ts";
import { Sweeper, type SweeperParts } from "../../../src/tail/sweeper.ts";
import { ManualClock } from "../../support/manual-clock.ts";

const [BEFORE, RELOADED] = [1, 2].map(
  (id) => ({ id, cache: { name: "shop", secondDeleteMs: 1000 } }) as unknown as AppDefinition,
);
const prefix = (text: string) => ({ kind: "prefixes", prefixes: [text] }) as const;

// The parked sweep looks at the replica ever more seldom, so it wakes during the later sweep, or after it.
test.for([1100, 30_000])(
  "a sweep that has waited %i ms for a replica stays on record when a later one ends",
  async (waitedMs) => {
    const clock = new ManualClock();
    const events: unknown[] = [];
    let lagging = ["replica"];
    const parts = {
      keySweep: {
        async run(definition: unknown, scope: unknown) {
          events.push([definition, scope]);
          return { count: 1, timedOut: [] };
        },
      },
      state: { finishSweep: async (_cache: string, token: string) => events.push(token) },
      replicas: { lacking: async () => lagging },
      clock,
    };
    const sweeper = new Sweeper(parts as unknown as SweeperParts, new AbortController().signal);
    sweeper.start({ definition: BEFORE as AppDefinition, scope: prefix("a"), token: "first", visible: "a:1" });
    await clock.advance(waitedMs);

    lagging = [];
    events.length = 0;
    sweeper.start({ definition: RELOADED as AppDefinition, scope: prefix("b"), token: "second", visible: "a:2" });
    await clock.advance(120_000);
    expect(events).toEqual([...["b", "b", "a", "a"].map((text) => [RELOADED, prefix(text)]), "second"]);
  },
);

test("after both passes, only the keys that timed out are tried again, and the sweep stays on record", async () => {
  const clock = new ManualClock();
  const events: unknown[] = [];
  let timedOut = ["shop:7"];
  const parts = {
    keySweep: {
      async run(_definition: unknown, scope: unknown) {
        events.push(scope);
        return { count: 1, timedOut };
      },
    },
    state: { finishSweep: async (_cache: string, token: string) => events.push(token) },
    log: { warn: () => {} },
    clock,
  };
  const sweeper = new Sweeper(parts as unknown as SweeperParts, new AbortController().signal);
  sweeper.start({ definition: BEFORE as AppDefinition, scope: ALL_KEYS, token: "token", visible: undefined });
  await clock.advance(3500);
  expect(events.splice(0)).toEqual([ALL_KEYS, ALL_KEYS, prefix("shop:7"), prefix("shop:7")]);
  expect(sweeper.failing).toEqual([{ cache: "shop", cause: "The query for 1 key ran past mysql.queryTimeout" }]);

  timedOut = [];
  await clock.advance(10_000);
  expect(events).toEqual([prefix("shop:7"), prefix("shop:7"), "token"]);
  expect(sweeper.failing).toEqual([]);
});
