// Two processes behind HAProxy are restarted in turn, under HikariCP pools. HAProxy's config is the one in the manual.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { startChild } from "../support/servers/child.ts";
import { freePort, LOOPBACK } from "../support/servers/free-port.ts";
import { SPRING_DATA_JPA } from "../support/servers/maven.ts";
import { findProgram, HAPROXY } from "../support/servers/programs.ts";
import { tempDir } from "../support/servers/temp-dir.ts";
import { BLOG } from "../support/sql-blog.ts";
import { type Account, connectThrough, createAccount } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";
import { startJava } from "./java.ts";

const test = stackTest({ ...BLOG, schema: `${BLOG.schema}; CREATE TABLE ledger (id INT PRIMARY KEY)` });
const MANUAL = readFileSync(new URL("../../docs/roll-out.md", import.meta.url), "utf8");
const CONNECTIONS_PER_POOL = 4;

async function startHaproxy(servers: readonly { sql: number; http: number }[]) {
  const [port, dir] = [await freePort(), tempDir("haproxy")];
  let config = /```haproxy\n(.*?)```/s.exec(MANUAL)?.[1].replace(":3306", `${LOOPBACK}:${port}`) ?? "";
  for (const { sql, http } of servers)
    config = config.replace(/10\.0\.0\.\d:7406 check port 7480/, `${LOOPBACK}:${sql} check port ${http}`);
  writeFileSync(join(dir.path, "haproxy.cfg"), config);
  const haproxy = startChild(await findProgram(HAPROXY), ["-db", "-f", join(dir.path, "haproxy.cfg")]);
  onTestFinished(() => haproxy.kill().then(dir.remove));
  return { port, haproxy };
}

/** Gives what ends the load, and says how it went. */
async function startLoad(url: string, { user, password }: Account) {
  const load = await startJava("PoolLoad", SPRING_DATA_JPA, [url, user, password]);
  onTestFinished(() => load.kill().then(() => {}));
  await load.printed(/^started/m);
  return async (): Promise<Record<string, number>> => {
    load.input.end();
    await load.exited;
    const counts = [...load.stdout().matchAll(/^count (\S+) (\d+)/gm)].map(([, name, count]) => [name, Number(count)]);
    return Object.fromEntries(counts);
  };
}

test("a rolling restart loses no transaction that had begun, and fails none of Spring's", async ({ stack }) => {
  const account = await createAccount(stack);
  const ports = await Promise.all([0, 1].map(async () => ({ sql: await freePort(), http: await freePort() })));
  const start = ({ sql, http }: (typeof ports)[0]) =>
    stack.start({ sql: { listen: `${LOOPBACK}:${sql}` }, http: { listen: `${LOOPBACK}:${http}` } });
  const processes = [await start(ports[0]), await start(ports[1])];
  const { port, haproxy } = await startHaproxy(ports);
  await eventually(() => connectThrough(port, account).then((connection) => connection.end()));
  const finish = await startLoad(`jdbc:mysql://${LOOPBACK}:${port}/${stack.name}`, account);

  for (const [index, old] of processes.entries()) {
    await eventually(async () => expect(await old.metric("cachetail_sql_connections")).toBeGreaterThan(3));
    expect((await old.kill("SIGTERM")).code).toBe(0);
    await start(ports[index]);
    await haproxy.printed(new RegExp(`Server mysql/${"ab"[index]} is UP`));
  }
  const counts = await finish();
  console.log(counts);
  const [{ committed }] = await stack.sql("SELECT COUNT(*) AS committed FROM ledger");
  expect(committed).toBe(counts.begun);
  for (const pool of ["spring", "jdbc", "busyReads", "rareReads"]) expect(counts[`${pool}.done`]).toBeGreaterThan(20);
  expect([counts["spring.failed"], counts["rareReads.failed"]]).toEqual([undefined, undefined]);
  // A connection that is never idle fails once with each process that it leaves.
  for (const pool of ["jdbc", "busyReads"])
    expect(counts[`${pool}.failed`] ?? 0).toBeLessThanOrEqual(2 * CONNECTIONS_PER_POOL);
});

test("with the manual's two-host URL, the pools go on at MySQL when cachetail is taken out", async ({
  stack,
  mysql,
}) => {
  const [account, port] = [await createAccount(stack), await freePort()];
  const proxy = await stack.start({ sql: { listen: `${LOOPBACK}:${port}`, drain: "4s" } });
  const url = (/^jdbc:mysql:.*/m.exec(MANUAL)?.[0] ?? "").replace(
    "cachetail:7406,db:3306/shop",
    `${LOOPBACK}:${port},${LOOPBACK}:${mysql.port}/${stack.name}`,
  );
  const finish = await startLoad(url, account);
  await eventually(async () => expect(await proxy.metric("cachetail_sql_connections")).toBe(4 * CONNECTIONS_PER_POOL));
  await proxy.kill("SIGTERM");
  const committed = async () => (await stack.sql<{ rows: number }>("SELECT COUNT(*) AS `rows` FROM ledger"))[0].rows;
  const before = await committed();
  await eventually(async () => expect(await committed()).toBeGreaterThan(before + 200));
  const counts = await finish();
  console.log(counts);
  expect(await committed()).toBe(counts.begun);
});
