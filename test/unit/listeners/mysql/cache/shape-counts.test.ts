import { expect, test } from "vitest";
import { ShapeCounts } from "../../../../../src/listeners/mysql/cache/shape-counts.ts";

test("a shape that hits is no longer listed as not cached, though another process made the fill", () => {
  const counts = new ShapeCounts();
  counts.lastBypass = "new";
  counts.noteHit();
  expect(counts).toMatchObject({ hits: 1, lastBypass: undefined });
});
