import { expect, test } from "vitest";
import { ShapeAccount, type Standing } from "../../../../../src/listeners/mysql/cache/shape-account.ts";

interface Second {
  readonly reads?: number;
  readonly hits?: number;
  readonly statements?: number;
  readonly lookupMs?: number;
}

/** A shape whose reads take 1 ms, where a plain statement takes 0.2. Gives its standing after each second. */
function setUp({ hitMs = 1, mayStepAside = true } = {}) {
  const account = new ShapeAccount();
  let now = 0;
  const play = (seconds: number, { reads = 1000, hits = 0, statements = 0, lookupMs = 0 }: Second): Standing[] =>
    Array.from({ length: seconds }, () => {
      const [isCached, looksUp] = [account.standing !== "resting", account.standing === "precise"];
      Object.assign(account.period, { reads, hits: isCached ? hits : 0 });
      const charges = {
        hitMs,
        statementMs: 0.2,
        ownWork: 0,
        statements: isCached ? statements : 0,
        lookupMs: looksUp ? lookupMs : 0,
      };
      now += 1000;
      account.settle(charges, now, mayStepAside);
      return account.standing;
    });
  return { account, play };
}

const share = (standings: readonly Standing[], wanted: Standing) =>
  standings.filter((standing) => standing === wanted).length / standings.length;

test("a shape whose hits outweigh its costs is never interrupted", () => {
  const { account, play } = setUp();
  expect(share(play(300, { hits: 500, statements: 1000, lookupMs: 200 }), "precise")).toBe(1);
  expect([account.savedMs, account.spentMs]).toEqual([150_000, 120_000]);
});

test("one that loses is tried ever more seldom, and loses under 5% of MySQL's time for it", () => {
  const { account, play } = setUp();
  const losing = { statements: 2000, lookupMs: 500 };
  play(60, losing);
  const before = account.spentMs;
  expect(share(play(300, losing), "precise")).toBeGreaterThan(0);
  expect(account.spentMs - before).toBeLessThan(0.05 * 300_000);
});

test("however much a shape has gained, it rests within a minute of starting to lose, and is back within a minute", () => {
  const { play } = setUp();
  play(3600, { hits: 1000 });
  expect(play(60, { statements: 250 })).toContain("resting");
  play(600, { statements: 250 });
  play(59, { hits: 1000 });
  expect(share(play(100, { hits: 1000 }), "precise")).toBe(1);
});

test("one that pays without its lookups goes on without them", () => {
  const { play } = setUp();
  const standings = play(300, { hits: 100, lookupMs: 2000 });
  expect(share(standings, "blunt")).toBeGreaterThan(0.9);
  expect(standings).not.toContain("resting");
});

test("statements that never repeat rest their shape, but a large cache that is only cold does not", () => {
  const standingAfter = (repeatedMisses: number) => {
    const { account, play } = setUp();
    Object.assign(account.period, { newMisses: 10_000, repeatedMisses });
    return play(1, { reads: 10_000 + repeatedMisses });
  };
  expect([standingAfter(10), standingAfter(500)]).toEqual([["resting"], ["precise"]]);
});

test("a shape that loses only while its cache is cold is not interrupted", () => {
  const { play } = setUp();
  expect(play(2, { hits: 200, statements: 3000 })).toEqual(["precise", "precise"]);
  expect(share(play(60, { hits: 900, statements: 3000 }), "precise")).toBe(1);
});

test("a slow shape that is read once a minute keeps its entry through small costs", () => {
  const { play } = setUp({ hitMs: 5000 });
  play(1, { reads: 1 });
  for (let minute = 0; minute < 10; minute++) {
    expect(share(play(59, { reads: 0, lookupMs: 10 }), "precise")).toBe(1);
    play(1, { reads: 1, hits: 1 });
  }
});

test("a shape that nobody reads any more is not tried again", () => {
  const { play } = setUp();
  play(1, {});
  expect(share(play(300, { reads: 0, lookupMs: 100 }), "resting")).toBe(1);
});

test("without leave to step aside, it only keeps the sums", () => {
  const { account, play } = setUp({ mayStepAside: false });
  expect(share(play(100, { lookupMs: 500 }), "precise")).toBe(1);
  expect(account.spentMs).toBe(50_000);
});
