import { copyFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Child, startChild } from "../../test/support/servers/child.ts";
import { freePort, LOOPBACK } from "../../test/support/servers/free-port.ts";
import type { MysqlServer } from "../../test/support/servers/mysql.ts";
import { findProgram, HAPROXY } from "../../test/support/servers/programs.ts";
import { tempDir } from "../../test/support/servers/temp-dir.ts";
import { startPeer, withRig } from "../rig.ts";
import { comparer, createTables, LISTENER, MYSQL, startListener } from "./sides.ts";
import { builtIn, script } from "./sysbench.ts";

const [WORKERS, RELAY, HOP] = ["cachetail with 2 workers", "a bare Node relay", "HAProxy in TCP mode"];
const way = (name: string): string[] => [script("ways"), `--way=${name}`];

/** The MySQL listener's hits, by the way in which clients use their connections. */
export function sqlWays(): Promise<void> {
  return withRig("", async (rig) => {
    const { mysql } = rig;
    await createTables(mysql);
    const tls = { cert: join(mysql.dir, "data", "server-cert.pem"), key: join(mysql.dir, "data", "server-key.pem") };
    const [single, workers] = [await startListener(rig, 1, { tls }), await startListener(rig, 2, { tls })];
    const [relay, hop] = [startPeer("relay", mysql.port), await startHaproxy(mysql.port)];
    await relay.printed(/\d+\n/);
    const compare = comparer(
      mysql,
      { [LISTENER]: single.proxy, [WORKERS]: workers.proxy },
      {
        [LISTENER]: single.port,
        [WORKERS]: workers.port,
        [MYSQL]: mysql.port,
        [RELAY]: Number(relay.stdout()),
        [HOP]: hop.port,
      },
    );
    const peers = [WORKERS, MYSQL, RELAY, HOP];
    await compare("A new connection, SET NAMES and three point selects", way("reconnect"), peers);
    await compare("Point selects, as text", way("text"), peers);
    await compare("Point selects, prepared", builtIn("oltp_point_select"), peers);
    await compare("Results of 1,000 rows", way("range"), peers);
    const before = process.cwd();
    process.chdir(folderForTls(mysql));
    await compare("Point selects, as text over TLS", [...way("text"), "--mysql-ssl=on"], peers);
    process.chdir(before);
    await Promise.all([relay.kill(), hop.haproxy.kill()]);
  });
}

async function startHaproxy(mysqlPort: number): Promise<{ port: number; haproxy: Child }> {
  const [port, file] = [await freePort(), join(tempDir("haproxy").path, "haproxy.cfg")];
  const lines = [
    "global",
    "nbthread 1",
    "listen mysql",
    `bind ${LOOPBACK}:${port}`,
    `server mysql ${LOOPBACK}:${mysqlPort}`,
  ];
  writeFileSync(file, `${[...lines, "timeout connect 5s", "timeout client 1h", "timeout server 1h"].join("\n")}\n`);
  return { port, haproxy: startChild(await findProgram(HAPROXY), ["-db", "-f", file]) };
}

/** sysbench looks for these files in its working folder, and has no option to name others. */
function folderForTls({ dir }: MysqlServer): string {
  const { path } = tempDir("sysbench");
  const names = { "ca.pem": "cacert.pem", "client-cert.pem": "client-cert.pem", "client-key.pem": "client-key.pem" };
  for (const [from, to] of Object.entries(names)) copyFileSync(join(dir, "data", from), join(path, to));
  return path;
}
