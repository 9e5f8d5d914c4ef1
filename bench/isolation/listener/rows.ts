import type { Row } from "../row.ts";
import { earlyPool } from "./rows/early-pool.ts";
import { farRedis } from "./rows/far-redis.ts";
import { largeResults } from "./rows/large-results.ts";
import { manyShapes } from "./rows/many-shapes.ts";
import { newReads } from "./rows/new-reads.ts";
import { scan } from "./rows/scan.ts";
import { slowJoin } from "./rows/slow-join.ts";
import { stalledClient } from "./rows/stalled-client.ts";
import { stuckCommit } from "./rows/stuck-commit.ts";

/** The rows that are played through the MySQL listener. */
export const LISTENER_ROWS: readonly Row[] = [
  newReads,
  scan,
  farRedis,
  largeResults,
  slowJoin,
  stalledClient,
  earlyPool,
  manyShapes,
  stuckCommit,
];
