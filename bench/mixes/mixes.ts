import { DEFAULT_SQL_LISTENER, sqlPort } from "../../test/support/sql-listener.ts";
import { startStack } from "../../test/support/stack.ts";
import { type Claim, isMissed, printClaims } from "../claim.ts";
import { startPeer } from "../rig.ts";
import { measurePhase, type Sides } from "./phase.ts";
import { claimsOf, printSides, printSummary } from "./report.ts";
import { chooseRows } from "./rows.ts";
import { DATABASE, loadTables, startSideMysql } from "./sides.ts";

function settleSecondsOf(text = "60"): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new Error(`MIXES_SETTLE_SECONDS is "${text}". Give a whole number of seconds, 1 or more.`);
}

/** Shows whether the MySQL listener, with default settings, pays or steps aside. A missed target sets the exit code to 1. */
export async function mixes(): Promise<void> {
  const rows = chooseRows(process.env.MIXES_ROWS);
  const settleSeconds = settleSecondsOf(process.env.MIXES_SETTLE_SECONDS);
  const [tailed, relayed, alone] = await Promise.all([
    startSideMysql(),
    startSideMysql(),
    process.env.MIXES_SKIP_DIRECT === "1" ? undefined : startSideMysql(),
  ]);
  const servers = alone ? [tailed, relayed, alone] : [tailed, relayed];
  const relay = startPeer("relay", relayed.port);
  await relay.printed(/\d+\n/);

  const claimsByTitle = new Map<string, Claim[]>();
  for (const row of rows) {
    await Promise.all(servers.map((mysql) => loadTables(mysql, row)));
    const stack = await startStack(tailed, { schema: "DO 0", caches: [] });
    await tailed.sql(`GRANT SELECT, SHOW VIEW, TRIGGER ON ${DATABASE}.* TO ${stack.name}`);
    const proxy = await stack.start({ mysql: { url: stack.mysqlUrl(tailed.port) }, sql: DEFAULT_SQL_LISTENER });
    const sides: Sides = {
      cachetail: { mysql: tailed, port: await sqlPort(proxy), finish: proxy.caughtUp, proxy },
      relay: { mysql: relayed, port: Number(relay.stdout()) },
      direct: alone && { mysql: alone, port: alone.port },
    };
    for (const [index, phase] of row.phases.entries()) {
      const title = phase.name ? `${row.name}, ${phase.name}` : row.name;
      console.log(`\n${title}`);
      const measured = await measurePhase(sides, phase, index, settleSeconds);
      const claims = claimsOf(measured, phase.mustSave);
      printSides(measured);
      printClaims(claims);
      claimsByTitle.set(title, claims);
    }
    await stack.stop();
  }
  printSummary(claimsByTitle);
  if ([...claimsByTitle.values()].flat().some(isMissed)) process.exitCode = 1;
  await Promise.all([relay.kill(), ...servers.map((mysql) => mysql.stop())]);
}
