// What goes into each second's report is kept up to date, so that the report need not look at every cache.
import { expect, test, vi } from "vitest";
import type { Plan } from "../../../src/plan/plan.ts";
import { BucketCoverage } from "../../../src/read/coverage.ts";
import { Verifications } from "../../../src/read/verifications.ts";
import { Metrics, noCounts } from "../../../src/runtime/metrics.ts";
import type { Notice } from "../../../src/store/broadcasts.ts";

function planOf(idsByCache: Record<string, string>): Plan {
  const caches = Object.entries(idsByCache).map(([name, id]) => ({ cache: { name }, usable: { cache: { name }, id } }));
  return { caches } as unknown as Plan;
}

function setUp() {
  const coverage = new BucketCoverage();
  const hear = (caches: Notice["caches"], more: Partial<Notice> = {}): void =>
    coverage.apply({ bucket: 0, keys: [], caches, pending: {}, ...more }, new Verifications(1000));
  hear({ shop: "g1 space a layout" });
  return { coverage, hear, plan: planOf({ shop: "a", kind: "b" }) };
}

test("the uncovered caches follow the tailer's definitions and the plan", () => {
  const { coverage, hear, plan } = setUp();
  expect(coverage.uncoveredIn(plan)).toEqual(["kind"]);
  hear({ kind: "g1 space b layout" });
  expect(coverage.uncoveredIn(plan)).toEqual([]);
  hear({ shop: false });
  expect(coverage.uncoveredIn(plan)).toEqual(["shop"]);
  hear({}, { whole: true });
  expect(coverage.uncoveredIn(plan)).toEqual(["shop", "kind"]);
  expect(coverage.uncoveredIn(planOf({ user: "c" }))).toEqual(["user"]);
});

test("commits and flushes do not make it look at the caches again", () => {
  const { coverage, hear, plan } = setUp();
  coverage.uncoveredIn(plan);
  const look = vi.spyOn(coverage, "of");
  hear({}, { keys: ["an entry"] });
  hear({ shop: "g2 space a layout" });
  expect(coverage.uncoveredIn(plan)).toEqual(["kind"]);
  expect(look).not.toHaveBeenCalled();
});

test("the report's counts agree with the metrics, and a cache that was only flushed has no series of reads", async () => {
  const metrics = new Metrics();
  metrics.countFlush("idle", "ddl");
  metrics.countFlush("removed", "ddl");
  metrics.countInvalidated("shop", 3);
  for (const outcome of ["hit", "hit", "miss"] as const) metrics.countRead("shop", outcome);
  metrics.countUnchangedRefill("shop");

  expect(metrics.countsByCache((cache) => cache !== "removed")).toEqual({
    idle: { ...noCounts(), flushes: 1 },
    shop: { ...noCounts(), hit: 2, miss: 1, invalidated: 3, unchangedRefills: 1 },
  });
  expect(metrics.readTotals).toEqual({ reads: 3, hits: 2 });
  const text = await metrics.registry.metrics();
  expect(text).toContain('cachetail_flushes_total{cache="idle",reason="ddl"} 1');
  expect(text).toContain('cachetail_invalidated_keys_total{cache="shop"} 3');
  expect(text.match(/^cachetail_reads_total\{.*/gm)).toHaveLength(5);
});
