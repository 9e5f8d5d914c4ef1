// Runs the tests that depend on the server on each one that `npm test` leaves out. Name some to run only those.
import { spawnSync } from "node:child_process";

const ON_EVERY_SERVER = [
  "test/scenarios",
  ...[
    "barrier",
    "values",
    "conversions",
    "sql-relay",
    "sql-login",
    "sql-cache",
    "sql-sessions",
    "sql-transactions",
    "sql-idle-statements",
    "sql-hidden-state",
    "sql-unlogged",
  ].map((name) => `test/integration/${name}.test.ts`),
  ...["parser-fuzz", "random-queries", "random-shapes", "sql-differential", "sql-own-writes", "printed-fixes"].map(
    (name) => `test/long/${name}.test.ts`,
  ),
];
const RUNS: Record<string, { flavor: string; gtid?: string; files: readonly string[] }> = {
  "8.4-gtid": { flavor: "8.4", gtid: "1", files: ["test/scenarios"] },
  "8.0": { flavor: "8.0", files: ON_EVERY_SERVER },
  "9": { flavor: "9", files: ON_EVERY_SERVER },
  "5.7": { flavor: "5.7", files: ON_EVERY_SERVER },
  mariadb: { flavor: "mariadb", files: ON_EVERY_SERVER },
};

const wanted = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(RUNS);
const failed = wanted.filter((name) => {
  const run = RUNS[name];
  if (!run) throw new Error(`"${name}" is not one of ${Object.keys(RUNS).join(", ")}.`);
  console.log(`\n${name}`);
  const env = { ...process.env, CACHETAIL_TEST_MYSQL: run.flavor, CACHETAIL_TEST_GTID: run.gtid ?? "" };
  return spawnSync("npx", ["vitest", "run", ...run.files], { env, stdio: "inherit" }).status !== 0;
});
console.log(failed.length > 0 ? `Failed on ${failed.join(", ")}.` : `Passed on ${wanted.join(", ")}.`);
process.exitCode = failed.length > 0 ? 1 : 0;
