import { expect, test } from "vitest";
import { Plan } from "../../../src/plan/plan.ts";
import { cacheNameOf, wholeRelation } from "../../../src/plan/shapes/shared-rule.ts";
import type { State } from "../../../src/store/state.ts";
import { Ledger } from "../../../src/tail/ledger.ts";

test("of the caches that are no longer covered, only those with entries go to the reaper", () => {
  const caches = ["shop", "sql", cacheNameOf(wholeRelation({ database: "shop", name: "item" }))];
  const state: State = {
    needsMigration: false,
    position: "epoch:1",
    checkpoint: undefined,
    covered: new Map(caches.map((cache) => [cache, { generation: "g", space: `of ${cache}`, id: "i", layout: "l" }])),
    pending: [],
    sweeps: [],
  };
  const retired: string[] = [];
  const ledger = new Ledger([state], { retire: (space) => retired.push(space), revive: () => {} });

  const { uncovered } = ledger.advance({ plan: new Plan([]), inDoubt: new Set() }, []);

  expect(uncovered).toEqual(caches);
  expect(retired).toEqual(["of shop", "of sql"]);
});
