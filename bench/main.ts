import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { Argument, Command } from "commander";
import { runChild } from "../test/support/servers/child.ts";
import { findProgram } from "../test/support/servers/programs.ts";
import { REDIS } from "../test/support/servers/redis.ts";
import { mediawiki, redmine, wordpress } from "./applications/applications.ts";
import { bulk } from "./bulk.ts";
import { chartOf } from "./chart.ts";
import { client } from "./client.ts";
import { collections } from "./collections.ts";
import { commands } from "./features/commands.ts";
import { http } from "./features/http.ts";
import { locks } from "./features/locks.ts";
import { resp } from "./features/resp.ts";
import { cluster, kafka } from "./features/topologies.ts";
import { growth } from "./growth.ts";
import { hits } from "./hits.ts";
import { isolation } from "./isolation/isolation.ts";
import { keyWatch } from "./key-watch.ts";
import { results } from "./measure.ts";
import { misses } from "./misses.ts";
import { mixes } from "./mixes/mixes.ts";
import { overload } from "./overload.ts";
import { precision } from "./precision/precision.ts";
import { release } from "./release.ts";
import { remedies } from "./remedies.ts";
import { sizes } from "./sizes.ts";
import { breakEven } from "./sql/break-even.ts";
import { sql } from "./sql/sql.ts";
import { sqlWays } from "./sql/ways.ts";
import { strongReads } from "./strong-reads.ts";
import { catchUp, latency } from "./tailing.ts";
import { workers } from "./workers.ts";

// The servers and processes end with this one, however it ends.
const BENCHMARKS: Record<string, () => Promise<void>> = {
  hits,
  resp,
  http,
  client,
  misses,
  workers,
  strong: strongReads,
  "catch-up": catchUp,
  latency,
  bulk,
  release,
  sizes,
  growth,
  overload,
  remedies,
  isolation,
  precision,
  collections,
  "key-watch": keyWatch,
  locks,
  commands,
  cluster,
  kafka,
  sql,
  "sql-ways": sqlWays,
  "break-even": breakEven,
  mixes,
  wordpress,
  mediawiki,
  redmine,
};

const program = new Command("npm run bench --")
  .addArgument(new Argument("[names...]", "only these").choices(Object.keys(BENCHMARKS)))
  .option("--chart <file>", "write the ratios of speed as SVG")
  .parse();
console.log(
  `Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}, ${(await runChild(await findProgram(REDIS), ["--version"])).split(" sha")[0]}`,
);
for (const name of program.args.length > 0 ? program.args : Object.keys(BENCHMARKS)) await BENCHMARKS[name]?.();
const { chart } = program.opts<{ chart?: string }>();
if (chart) writeFileSync(chart, chartOf(results.filter(({ unit }) => unit.endsWith("/s") || unit === "ms")));
// A benchmark that has targets sets the exit code when it misses one.
process.exit();
