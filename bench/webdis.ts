import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { eventually } from "../test/support/eventually.ts";
import { startChild } from "../test/support/servers/child.ts";
import { freePort, LOOPBACK } from "../test/support/servers/free-port.ts";
import { findProgram } from "../test/support/servers/programs.ts";
import { tempDir } from "../test/support/servers/temp-dir.ts";

const WEBDIS = { title: "Webdis", command: "webdis", advice: "  Debian  sudo apt install webdis" };

/** Gives its URL. It has one thread. */
export async function startWebdis(redisPort: number): Promise<string> {
  const [port, file] = [await freePort(), join(tempDir("webdis").path, "webdis.json")];
  const settings = { redis_host: LOOPBACK, redis_port: redisPort, http_host: LOOPBACK, http_port: port, threads: 1 };
  writeFileSync(file, JSON.stringify({ ...settings, daemonize: false, verbosity: 0, logfile: `${file}.log` }));
  startChild(await findProgram(WEBDIS), [file]);
  const url = `http://${LOOPBACK}:${port}`;
  await eventually(() => fetch(`${url}/PING`));
  return url;
}
