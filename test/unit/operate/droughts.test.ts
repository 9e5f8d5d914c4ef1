import { expect, test } from "vitest";
import { Droughts } from "../../../src/operate/droughts.ts";

function setUp() {
  const droughts = new Droughts();
  const counts = { hit: 0, miss: 0, bypass: 0, stale: 0, error: 0 };
  let now = 0;
  return (hits: number, others: number, afterMs = 1000) => {
    counts.hit += hits;
    counts.bypass += others;
    now += afterMs;
    droughts.look({ sql: counts }, now);
    return droughts.list;
  };
}

test("old hits hide no drought, however slowly the reads come, and new hits end it", () => {
  const play = setUp();
  expect(play(1_000_000, 0)).toEqual([]);
  for (let minute = 0; minute < 49; minute++) expect(play(0, 100, 60_000)).toEqual([]);
  expect(play(3, 100)).toEqual([{ cache: "sql", reads: 5003, hits: 3 }]);
  expect(play(47, 0)).toEqual([]);
});

test("a drought ends when the reads do", () => {
  const play = setUp();
  expect(play(0, 6000)).toHaveLength(1);
  expect(play(0, 0, 300_000)).toHaveLength(1);
  expect(play(0, 0)).toEqual([]);
});
