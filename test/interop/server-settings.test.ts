import { expect, onTestFinished, test } from "vitest";
import type { Running } from "../support/cachetail.ts";
import { check, errorsOf } from "../support/check.ts";
import { eventually } from "../support/eventually.ts";
import { startKafka } from "../support/servers/kafka.ts";
import { type MysqlOptions, startMysql } from "../support/servers/mysql.ts";
import { restartCleanly, shutDown } from "../support/servers/mysql-snapshot.ts";
import { SHOP, SHOP_CACHE } from "../support/shop.ts";
import { DURABLE, downgradeCheckpoint, expectCached, type OwnServer, ownServer } from "./own-server.ts";

const REPLICATING = {
  MariaDB: { flavor: "mariadb", args: DURABLE },
  "5.7": { flavor: "5.7", gtid: false },
  "8.4 with GTIDs": { args: ["--log-replica-updates=OFF"] },
} satisfies Record<string, MysqlOptions>;

function complaint(proxy: Running, code: string): Promise<void> {
  return eventually(() =>
    expect(proxy.logs("MySQL has a bad setting")).toContainEqual(expect.objectContaining({ code })),
  );
}

/** Another server with the same shop, which `own` is set up to replicate from. */
async function upstreamOf({ mysql, stack }: OwnServer, options: MysqlOptions) {
  const upstream = await startMysql({ ...options, args: ["--server-id=2"] });
  onTestFinished(upstream.stop);
  await upstream.sql(`CREATE DATABASE ${stack.name}; USE ${stack.name}; ${SHOP.schema}; FLUSH BINARY LOGS`);
  const file = (await upstream.sql<{ Log_name: string }>("SHOW BINARY LOGS")).at(-1)?.Log_name;
  const [change, source, replica] =
    mysql.flavor === "8.4" ? ["REPLICATION SOURCE", "SOURCE", "REPLICA"] : ["MASTER", "MASTER", "SLAVE"];
  await mysql.sql(`CHANGE ${change} TO ${source}_HOST = '${upstream.host}', ${source}_PORT = ${upstream.port},
    ${source}_USER = 'root', ${source}_LOG_FILE = '${file}', ${source}_LOG_POS = 4`);
  return {
    start: () => mysql.sql(`START ${replica}`),
    stop: () => mysql.sql(`STOP ${replica}`),
    /** Renames shop 1 there, and waits until that has arrived here. */
    async rename(name: string): Promise<void> {
      await upstream.sql(`UPDATE ${stack.name}.tb_shop SET name = ? WHERE id = 1`, [name]);
      await eventually(async () =>
        expect(await stack.sql("SELECT name FROM tb_shop WHERE id = 1")).toEqual([{ name }]),
      );
    },
  };
}

test.for(Object.entries<MysqlOptions>(REPLICATING))(
  "a server that does not log what it replicates is used only while it replicates nothing: %s",
  async ([, options]) => {
    const own = await ownServer(options);
    const { stack } = own;
    const upstream = await upstreamOf(own, options);
    expect((await check(stack)).problems).toEqual([]);
    let proxy = await stack.embed();
    await expectCached(proxy, "Noodles");

    await upstream.start();
    await upstream.rename("replicated");
    expect((await proxy.strongRead("shop", 1)).body).toMatchObject({ name: "replicated" });
    await complaint(proxy, "mysql-log-replica-updates");
    expect(errorsOf(await check(stack))).toMatchObject([{ code: "mysql-log-replica-updates" }]);
    expect(await proxy.read("shop", 1)).toMatchObject({ outcome: "bypass", body: { name: "replicated" } });
    await upstream.stop();
    await expectCached(proxy, "replicated");

    // Replication that came and went while cachetail was down.
    await proxy.stop();
    await upstream.start();
    await upstream.rename("unseen");
    await upstream.stop();
    proxy = await stack.embed();
    await expectCached(proxy, "unseen");

    await proxy.stop();
    proxy = await stack.embed();
    expect((await proxy.read("shop", 1)).outcome).toBe("hit");
  },
);

test("an upgrade drops what version 0.1 cached while unlogged writes went by", async () => {
  const own = await ownServer(REPLICATING.MariaDB);
  const upstream = await upstreamOf(own, REPLICATING.MariaDB);
  const proxy = await own.stack.embed();
  await expectCached(proxy, "Noodles");
  await proxy.stop();
  await downgradeCheckpoint(own.stack);

  await upstream.start();
  await upstream.rename("unseen");
  await upstream.stop();

  await expectCached(await own.stack.embed(), "unseen");
});

test("a server that logs what it replicates is followed exactly", async () => {
  const own = await ownServer({ flavor: "mariadb", args: ["--log-slave-updates"] });
  const upstream = await upstreamOf(own, { flavor: "mariadb" });
  await upstream.start();
  const proxy = await own.stack.embed();
  await expectCached(proxy, "Noodles", "Dumplings");

  await upstream.rename("replicated");

  await expectCached(proxy, "replicated");
  expect((await proxy.read("shop", 2)).outcome).toBe("hit");
});

test("check warns of any binlog filter, and fails for one that hides a watched database", async () => {
  const { mysql, stack } = await ownServer({ flavor: "mariadb" });
  const cases = [
    [`--binlog-do-db=${stack.name}`, "warning"],
    ["--binlog-ignore-db=work", "warning"],
    ["--binlog-do-db=work", "error"],
  ];
  for (const [filter = "", severity] of cases) {
    await mysql.restart([filter]);
    expect((await check(stack)).problems, filter).toMatchObject([{ code: "mysql-binlog-filter", severity }]);
  }
});

test.for([
  { code: "mysql-binlog-filter", flag: "--binlog-do-db=work" },
  { code: "mysql-log-bin", flag: "--skip-log-bin" },
])("writes that a restart with $flag hides are not served stale, then or later", async ({ code, flag }) => {
  const { mysql, stack, rename } = await ownServer({});
  const first = await stack.embed();
  await expectCached(first, "Noodles");

  await mysql.restart([flag]);
  await mysql.sql(rename(1, "hidden"));
  await eventually(async () =>
    expect(await first.read("shop", 1)).toMatchObject({ outcome: "bypass", body: { name: "hidden" } }),
  );
  await eventually(() => expect(JSON.stringify(first.logs("tailer restarts"))).toContain("restart MySQL"));
  await complaint(first, code);
  expect((await first.strongRead("shop", 1)).body).toMatchObject({ name: "hidden" });

  // The process that finds the server mended is not the one that saw the fault.
  await first.stop();
  await mysql.restart();
  await expectCached(await stack.embed(), "hidden");
});

test("a server with only innodb_read_only, as Aurora's readers have, is not taken for the primary", async () => {
  const { mysql, stack } = await ownServer({ flavor: "mariadb", args: DURABLE });
  const proxy = await stack.embed({ maxStaleness: "500ms" });
  await expectCached(proxy, "Noodles");

  await shutDown(mysql);
  await mysql.restart(["--innodb-read-only"]);

  expect(errorsOf(await check(stack))).toMatchObject([{ code: "mysql-innodb-read-only" }]);
  await eventually(async () => expect((await proxy.get("/readyz")).status).toBe(503));
  expect((await proxy.strongRead("shop", 1)).body).toMatchObject({ code: "mysql-unavailable" });
  await restartCleanly(mysql);
  await proxy.caughtUp();
  expect((await proxy.read("shop", 1)).outcome).toBe("hit");
});

test("without ordered commits the checkpoint waits, and once they are back only what changed is gone", async () => {
  const { mysql, stack, rename } = await ownServer({ gtid: false });
  const proxy = await stack.embed({ maxStaleness: "500ms" });
  await expectCached(proxy, "Noodles", "Dumplings");

  await mysql.sql(`SET GLOBAL binlog_order_commits = OFF; ${rename(1, "unordered")}`);
  expect(await proxy.strongRead("shop", 1)).toMatchObject({ outcome: "bypass", body: { name: "unordered" } });
  await complaint(proxy, "mysql-binlog-order-commits");
  await mysql.sql("SET GLOBAL binlog_order_commits = ON");

  await expectCached(proxy, "unordered");
  expect((await proxy.read("shop", 2)).outcome).toBe("hit");
});

test("a setting that only causes flushes is logged, and costs no hit by itself", async () => {
  const { mysql, stack } = await ownServer({});
  const proxy = await stack.embed();
  await expectCached(proxy, "Noodles");

  // With GTIDs, the order of commits does not matter.
  await mysql.sql("SET GLOBAL binlog_format = STATEMENT, GLOBAL binlog_order_commits = OFF");
  await complaint(proxy, "mysql-binlog-format");

  expect((await proxy.strongRead("shop", 1)).outcome).toBe("hit");
  expect(proxy.logs("MySQL has a bad setting")).toHaveLength(1);
  expect(proxy.logs("tailer restarts")).toEqual([]);
});

test("a global setting that changes a query's answer costs that cache, and no other", async () => {
  const { mysql, stack } = await ownServer({});
  const third = {
    name: "third",
    key: "third:{id}",
    query: "SELECT CONCAT(id / 3) AS part FROM tb_shop WHERE id = :id",
  };
  const settings = { caches: [SHOP_CACHE, third] };
  const [leader, follower] = [await stack.embed(settings), await stack.embed(settings)];
  await expectCached(leader, "Noodles");
  expect((await follower.warm("third", 1)).body).toEqual({ part: "0.3333" });

  await mysql.sql("SET GLOBAL div_precision_increment = 2");

  for (const proxy of [leader, follower]) {
    await eventually(async () => expect((await proxy.warm("third", 1)).body).toEqual({ part: "0.33" }));
    await proxy.caughtUp();
    expect((await proxy.read("shop", 1)).outcome).toBe("hit");
  }
  expect(leader.logs("tailer restarts")).toMatchObject([
    { error: expect.stringContaining("div_precision_increment = 2") },
  ]);
});

test.for(["8.4", "5.7", "mariadb"] as const)(
  "a restart in another time zone of the system flushes: %s",
  async (flavor) => {
    const { mysql, stack } = await ownServer({ flavor, args: DURABLE });
    await stack.sql(
      "CREATE TABLE visit (id INT PRIMARY KEY, at TIMESTAMP); INSERT INTO visit VALUES (1, FROM_UNIXTIME(86400)), (2, FROM_UNIXTIME(14 * 86400))",
    );
    const restartIn = async (zone: string) => {
      await shutDown(mysql);
      await mysql.restart([], { TZ: zone });
    };
    // These are the zones of China and of Costa Rica, which have the same abbreviation.
    await restartIn("CST-8");
    const visit = { name: "visit", key: "visit:{id}", query: "SELECT HOUR(at) AS hour FROM visit WHERE id = :id" };
    const proxy = await stack.embed({ caches: [visit] });
    expect((await proxy.warm("visit", 1)).body).toEqual({ hour: 8 });

    await restartIn("CST-8");
    await proxy.caughtUp();
    expect(await proxy.read("visit", 1)).toMatchObject({ outcome: "hit", body: { hour: 8 } });

    await restartIn("CST6");
    await proxy.caughtUp();
    expect((await proxy.warm("visit", 1)).body).toEqual({ hour: 18 });
    expect((await proxy.warm("visit", 2)).body).toEqual({ hour: 18 });

    // Summer time from the second Sunday of a month to the third leaves the offset at the start of every month as it was.
    await restartIn("CST6CDT,M1.2.0,M1.3.0");
    await proxy.caughtUp();
    expect((await proxy.warm("visit", 2)).body).toEqual({ hour: 19 });
  },
);

test("any restart flushes while another program's topics are read, since they would not show a restore", async () => {
  const kafka = await startKafka();
  onTestFinished(kafka.stop);
  const { mysql, stack } = await ownServer({});
  const consume = { format: "canal", topics: await kafka.topic() };
  const proxy = await stack.embed({ kafka: { brokers: kafka.brokers, consume } });

  await restartCleanly(mysql);

  await eventually(() =>
    expect(proxy.logs("flush")).toContainEqual(expect.objectContaining({ cache: "shop", reason: "checkpoint-lost" })),
  );
});
