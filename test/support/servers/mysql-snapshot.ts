import { cp, readFile, rm } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { freePort } from "./free-port.ts";
import type { MysqlServer } from "./mysql.ts";

/**
 * Copies the server's data folder. A hot copy is what a snapshot of the disk would hold; a cold one is taken after a
 * clean shutdown. The returned function kills the server and puts the copy back, and does not start it.
 */
export async function snapshot(mysql: MysqlServer, kind: "hot" | "cold"): Promise<() => Promise<void>> {
  const [data, copy] = [join(mysql.dir, "data"), join(mysql.dir, "snapshot")];
  if (kind === "cold") {
    await shutDown(mysql);
    await cp(data, copy, { recursive: true });
    await mysql.restart();
  } else {
    const pid = Number(await readFile(join(mysql.dir, "pid"), "utf8"));
    process.kill(pid, "SIGSTOP");
    await cp(data, copy, { recursive: true }).finally(() => process.kill(pid, "SIGCONT"));
  }
  return async () => {
    await mysql.kill();
    await rm(data, { recursive: true });
    await cp(copy, data, { recursive: true });
  };
}

/** Restarts the server with these writes made first, on another port, so that no cachetail can connect before them. */
export async function restartAfter(mysql: MysqlServer, statements: string): Promise<void> {
  const port = await freePort();
  await mysql.restart([`--port=${port}`]);
  await (await mysql.connect({ port })).query(statements);
  await restartCleanly(mysql);
}

/** A plain `restart` kills the server. */
export async function restartCleanly(mysql: MysqlServer): Promise<void> {
  await shutDown(mysql);
  await mysql.restart();
}

/** Waits for the next second first. A shutdown in the second of the server's start could be that of its earlier run. */
export async function shutDown(mysql: MysqlServer): Promise<void> {
  await sleep(1050 - (Date.now() % 1000));
  await mysql.kill("SIGTERM");
}
