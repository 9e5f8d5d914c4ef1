import { messageOf } from "../../src/runtime/problem.ts";
import { holds, printClaims } from "../claim.ts";
import { startBenchMysql } from "../rig.ts";
import { LISTENER_ROWS } from "./listener/rows.ts";
import { allClaims, missedClaims, printSummary } from "./report.ts";
import type { Outcome, Row } from "./row.ts";
import { alterWaits, alterWaitsDdl, alterWaitsLeader } from "./rows/alter-waits.ts";
import { brokenCache } from "./rows/broken-cache.ts";
import { bulkUpdate } from "./rows/bulk-update.ts";
import { coldBatches, maxConnections } from "./rows/cold-misses.ts";
import { connections } from "./rows/connections.ts";
import { addColumns, changedDefinition, harmlessDdl } from "./rows/ddl.ts";
import { hotKey } from "./rows/hot-key.ts";
import { largeBatch, slowClients } from "./rows/large-values.ts";
import { manyCaches } from "./rows/many-caches.ts";
import { redisFull, volatileLfu, volatileTtl } from "./rows/redis-memory.ts";

const ROWS: readonly Row[] = [
  bulkUpdate,
  addColumns,
  brokenCache,
  alterWaits,
  alterWaitsDdl,
  alterWaitsLeader,
  hotKey,
  slowClients,
  largeBatch,
  connections,
  coldBatches,
  maxConnections,
  redisFull,
  volatileTtl,
  volatileLfu,
  harmlessDdl,
  changedDefinition,
  manyCaches,
  ...LISTENER_ROWS,
];

function chooseRows(list: string | undefined): readonly Row[] {
  if (!list) return ROWS;
  return list.split(",").flatMap((item) => {
    const wanted = item.trim();
    if (wanted === "listener") return LISTENER_ROWS;
    const row = ROWS.find(({ name }) => name === wanted);
    if (row) return row;
    const names = ROWS.map(({ name }) => name).join(", ");
    throw new Error(`ISOLATION_ROWS names "${wanted}". The rows are ${names}. "listener" picks all of the listener's.`);
  });
}

/** Shows whether trouble on one table stays with that table. It sets the exit code to 1 if a target is missed. */
export async function isolation(): Promise<void> {
  const rows = chooseRows(process.env.ISOLATION_ROWS);
  const mysql = await startBenchMysql();
  const outcomes = new Map<string, Outcome>();
  for (const { name, title, run } of rows) {
    console.log(`\n${name}: ${title}`);
    const startedAt = performance.now();
    const outcome = await run(mysql).catch((error: unknown): Outcome => {
      console.log(`  ${messageOf(error)}`);
      return { claims: [holds("the row was played to its end", false)] };
    });
    outcomes.set(name, outcome);
    printClaims(allClaims(outcome));
    console.log(`  The row took ${Math.round((performance.now() - startedAt) / 1000)} s.`);
  }
  await mysql.stop();
  printSummary(outcomes);
  if ([...outcomes.values()].some((outcome) => missedClaims(outcome).length > 0)) process.exitCode = 1;
}
