// Each side has a MySQL of its own. With a shared one, cachetail would tail the other sides' writes: its lookups would
// be charged to those sides, and its entries would be removed while it had no reads to show for them.

import type { MysqlServer } from "../../test/support/servers/mysql.ts";
import { seconds } from "../measure.ts";
import { startBenchMysql } from "../rig.ts";
import { play, prepare, USER } from "../sql/sysbench.ts";
import { cpuSeconds, pidOfMysql } from "../usage.ts";
import type { Row } from "./rows.ts";

export const DATABASE = "mix";
/** The workloads fill their tables from this one. */
const NUMBERS = `CREATE DATABASE seed; CREATE TABLE seed.numbers (n INT PRIMARY KEY); SET cte_max_recursion_depth = 100000;
  INSERT INTO seed.numbers WITH RECURSIVE up (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM up WHERE n < 100000) SELECT n FROM up`;

export interface Side {
  readonly mysql: MysqlServer;
  /** Where the clients connect. */
  readonly port: number;
  /** Waits for the work that the side still owes when its clients have finished. */
  readonly finish?: () => Promise<void>;
}

/** What one round took. */
export interface Sample {
  readonly operations: number;
  readonly seconds: number;
  readonly mysqlCpuSeconds: number;
  readonly statements: number;
}

export async function startSideMysql(): Promise<MysqlServer> {
  const mysql = await startBenchMysql();
  await mysql.sql(`${NUMBERS}; CREATE USER ${USER};
    GRANT ALL ON ${DATABASE}.* TO ${USER}; GRANT SELECT ON seed.* TO ${USER}`);
  return mysql;
}

export async function loadTables(mysql: MysqlServer, row: Row): Promise<void> {
  // The binlogs of earlier rows would fill the disk.
  await mysql.sql(`DROP DATABASE IF EXISTS ${DATABASE}; CREATE DATABASE ${DATABASE};
    FLUSH BINARY LOGS; PURGE BINARY LOGS BEFORE NOW()`);
  await prepare({ port: mysql.port, database: DATABASE }, [...row.tables, "--rand-seed=1"]);
}

export async function playRound({ mysql, port, finish }: Side, options: readonly string[]): Promise<Sample> {
  const statementsSoFar = async (): Promise<number> =>
    Number((await mysql.sql("SHOW GLOBAL STATUS LIKE 'Questions'"))[0]?.Value);
  const before = { statements: await statementsSoFar(), cpuSeconds: cpuSeconds(pidOfMysql(mysql)) };
  const played = await play({ port, database: DATABASE }, options);
  const finishSeconds = finish ? await seconds(finish) : 0;
  return {
    operations: played.operations,
    seconds: played.seconds + finishSeconds,
    mysqlCpuSeconds: cpuSeconds(pidOfMysql(mysql)) - before.cpuSeconds,
    statements: (await statementsSoFar()) - before.statements,
  };
}
