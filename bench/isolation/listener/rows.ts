import type { Row } from "../row.ts";
import { busyTable } from "./rows/busy-table.ts";
import { earlyPool } from "./rows/early-pool.ts";
import { farRedis } from "./rows/far-redis.ts";
import { largeResults } from "./rows/large-results.ts";
import { lostProcess } from "./rows/lost-process.ts";
import { lostRedis } from "./rows/lost-redis.ts";
import { manyShapes } from "./rows/many-shapes.ts";
import { newReads } from "./rows/new-reads.ts";
import { otherRow } from "./rows/other-row.ts";
import { scan } from "./rows/scan.ts";
import { slowJoin } from "./rows/slow-join.ts";
import { stalledClient } from "./rows/stalled-client.ts";
import { stuckCommit } from "./rows/stuck-commit.ts";
import { thirdTable } from "./rows/third-table.ts";
import { writeTime } from "./rows/write-time.ts";
import { writtenRow } from "./rows/written-row.ts";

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
  writeTime,
  lostProcess,
  lostRedis,
  otherRow,
  busyTable,
  writtenRow,
  thirdTable,
];
