import { type Connection, createConnection } from "mysql2/promise";
import { startMysql } from "../../test/support/servers/mysql.ts";
import { atLeast, atMost, type Claim, isMissed, printClaims, reported } from "../claim.ts";
import { figure } from "../measure.ts";
import { type Rig, residentMegabytes, startPeer, withRig } from "../rig.ts";
import { shop } from "./shop.ts";
import { CACHE_MEGABYTES, CACHED, comparer, createTables, LISTENER, MYSQL, startListener, UNCACHED } from "./sides.ts";
import { builtIn, USER } from "./sysbench.ts";
import { transactions } from "./transactions.ts";

const IDLE_CONNECTIONS = 1000;
const WORKERS = "cachetail with 2 workers";
const [RELAY, MARIADB] = ["a bare Node relay", "MariaDB's query cache"];

/** Sets the MySQL listener beside its peers under sysbench. A missed target sets the exit code to 1. */
export function sql(): Promise<void> {
  return withRig("", async (rig) => {
    const { mysql } = rig;
    const mariadb = await startMysql({
      flavor: "mariadb",
      args: [
        "--query-cache-type=1",
        `--query-cache-size=${CACHE_MEGABYTES}M`,
        "--sync-binlog=0",
        "--innodb-flush-log-at-trx-commit=0",
      ],
    });
    for (const server of [mysql, mariadb]) await createTables(server);
    await mysql.sql(`SET GLOBAL max_connections = ${2 * IDLE_CONNECTIONS}`);
    const idle = await idleCost(rig);
    const [single, workers] = [await startListener(rig, 1), await startListener(rig, 2)];
    const relay = startPeer("relay", mysql.port);
    await relay.printed(/\d+\n/);

    const ports = {
      [LISTENER]: single.port,
      [WORKERS]: workers.port,
      [MYSQL]: mysql.port,
      [RELAY]: Number(relay.stdout()),
      [MARIADB]: mariadb.port,
    };
    const compare = comparer(mysql, { [LISTENER]: single.proxy, [WORKERS]: workers.proxy }, ports);
    const peers = [WORKERS, MYSQL, MARIADB, RELAY];
    const points = await compare("Point selects", builtIn("oltp_point_select"), peers);
    const readOnly = await compare("oltp_read_only", builtIn("oltp_read_only"), peers);
    const uncached = await compare(
      "Point selects that are not cached",
      builtIn("oltp_point_select"),
      [WORKERS, MYSQL, RELAY],
      UNCACHED,
    );
    const joins = await compare("Joins, with 5% writes", shop("mix", { writePercent: 5 }), peers);
    await workers.stop();
    const loose = await startListener(rig, 1, { readOnlyTransactions: true });
    const compareLoosely = comparer(mysql, { [LISTENER]: loose.proxy }, { ...ports, [LISTENER]: loose.port });
    const claims = [
      atLeast("Point selects, as a multiple of MySQL", points.rateOver(MYSQL), 1.3),
      atLeast("oltp_read_only, as a multiple of MySQL", readOnly.rateOver(MYSQL), 1.6),
      atLeast("Nothing cached, as a multiple of the bare relay", uncached.rateOver(RELAY), 0.8),
      reported("Joins with 5% writes, as a multiple of MySQL", figure(joins.rateOver(MYSQL))),
      ...(await transactions(compare, compareLoosely, [MYSQL, MARIADB, RELAY])),
      idle,
    ];
    console.log("\nThe MySQL listener");
    printClaims(claims);
    if (claims.some(isMissed)) process.exitCode = 1;
    await Promise.all([relay.kill(), mariadb.stop()]);
  });
}

/** On a process of its own, since one that has been under load has free memory to hide the connections in. */
async function idleCost(rig: Rig): Promise<Claim> {
  const { proxy, port, stop } = await startListener(rig, 1);
  const before = await residentMegabytes(proxy);
  const connections: Connection[] = [];
  while (connections.length < IDLE_CONNECTIONS) {
    const connection = await createConnection({ host: "127.0.0.1", port, user: USER, database: CACHED });
    await connection.query("SELECT c FROM sbtest1 WHERE id = 1");
    connections.push(connection);
  }
  const added = (await residentMegabytes(proxy)) - before;
  await Promise.all(connections.map((connection) => connection.end()));
  await stop();
  return atMost(`Resident memory for ${figure(IDLE_CONNECTIONS)} idle connections`, added, 100, " MB");
}
