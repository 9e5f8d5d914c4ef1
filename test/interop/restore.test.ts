import { expect, test } from "vitest";
import { eventually } from "../support/eventually.ts";
import { startKafka } from "../support/servers/kafka.ts";
import type { MysqlOptions } from "../support/servers/mysql.ts";
import { restartAfter, restartCleanly, snapshot } from "../support/servers/mysql-snapshot.ts";
import { startBlog } from "../support/sql-blog.ts";
import { DURABLE, downgradeCheckpoint, expectCached, ownServer } from "./own-server.ts";

const SERVERS = {
  "GTIDs on": {},
  "GTIDs off": { gtid: false },
  "5.7 with GTIDs": { flavor: "5.7" },
  MariaDB: { flavor: "mariadb", args: DURABLE },
} satisfies Record<string, MysqlOptions>;
type Server = keyof typeof SERVERS;

test.for<[Server, "hot" | "cold", "running" | "stopped" | "upgraded"]>([
  ["GTIDs on", "hot", "stopped"],
  ["GTIDs on", "hot", "running"],
  ["GTIDs on", "hot", "upgraded"],
  ["GTIDs on", "cold", "running"],
  ["5.7 with GTIDs", "hot", "upgraded"],
  ["GTIDs off", "hot", "running"],
  ["MariaDB", "hot", "stopped"],
  ["MariaDB", "cold", "running"],
])("a restore leaves no lost value and hides no new one: %s, %s copy, cachetail %s", async ([server, copy, state]) => {
  const { mysql, stack, rename } = await ownServer(SERVERS[server]);
  let proxy = await stack.embed();
  const restore = await snapshot(mysql, copy);
  await mysql.sql(rename(1, "lost"));
  await expectCached(proxy, "lost", "Dumplings");

  if (state !== "running") await proxy.stop();
  if (state === "upgraded") await downgradeCheckpoint(stack);
  await restore();
  await restartAfter(mysql, rename(2, "new") + rename(3, "grown") + rename(4, "past the old place"));
  if (state !== "running") proxy = await stack.embed();

  await expectCached(proxy, "Noodles", "new");
  expect(proxy.logs("flush")).toContainEqual(expect.objectContaining({ cache: "shop", reason: "checkpoint-lost" }));
});

test.for<[Server, "running" | "stopped"]>([
  ["GTIDs on", "stopped"],
  ["GTIDs on", "running"],
  ["MariaDB", "stopped"],
  ["MariaDB", "running"],
])("nor does a history with the same boot time, file stamp and length: %s, cachetail %s", async ([server, state]) => {
  const { mysql, stack, rename } = await ownServer(SERVERS[server]);
  // A session's clock stamps the new file and each event, so all of this happens "within one second".
  const clock = "SET TIMESTAMP = 1700000000;";
  const reset = `${clock} ${server === "MariaDB" ? "RESET MASTER" : "RESET BINARY LOGS AND GTIDS"};`;
  await mysql.sql(rename(1, "old1") + rename(2, "old2") + reset);
  let proxy = await stack.embed();
  await mysql.sql(clock + rename(1, "lost"));
  await expectCached(proxy, "lost", "old2");

  if (state === "stopped") await proxy.stop();
  const thaw = stack.relay.freezeBinlog();
  await mysql.sql(`ALTER USER ${stack.name} ACCOUNT LOCK`);
  stack.relay.cutAll();
  await eventually(async () =>
    expect(await mysql.sql("SELECT id FROM information_schema.processlist WHERE user = ?", [stack.name])).toEqual([]),
  );
  const unlogged = (sql: string): string => `SET sql_log_bin = 0; ${sql} SET sql_log_bin = 1;`;
  await mysql.sql(unlogged(rename(1, "old1")) + reset + rename(2, "new2"));
  await mysql.sql(unlogged(`ALTER USER ${stack.name} ACCOUNT UNLOCK;`));
  // The tailer cannot read the binlog yet, so the proxy must notice by itself.
  for (let read = 0; state === "running" && read < 2; read++)
    expect((await proxy.strongRead("shop", 1)).body).toMatchObject({ name: "old1" });
  thaw();
  if (state === "stopped") proxy = await stack.embed();

  await expectCached(proxy, "old1", "new2");
});

test.for(Object.keys(SERVERS) as Server[])(
  "nor does the loss of a commit that the tailer never read: %s",
  async (server) => {
    const { mysql, stack, rename } = await ownServer(SERVERS[server]);
    const settings = { maxStaleness: "60s" };
    const proxy = await stack.embed(settings);
    await expectCached(proxy, "Noodles");
    const restore = await snapshot(mysql, "hot");
    const thaw = stack.relay.freezeBinlog();
    await mysql.sql(rename(2, "lost"));
    expect((await proxy.warm("shop", 2)).body).toMatchObject({ name: "lost" });

    await proxy.stop();
    await restore();
    thaw();
    await restartAfter(mysql, rename(3, "new"));

    await expectCached(await stack.embed(settings), "Noodles", "Dumplings");
  },
);

test("the listener keeps nothing from a run that the tailer has not reached, since a restore could undo it unseen", async () => {
  const { mysql, stack } = await ownServer({});
  const { proxy, client, connect } = await startBlog(stack);
  const sql = "SELECT name FROM tb_shop WHERE id = ?";
  await client.warm(sql, [1]);
  const thaw = stack.relay.freezeBinlog();
  await restartCleanly(mysql);

  const later = await connect();
  for (let read = 0; read < 5; read++) expect((await later.select(sql, [2])).hit).toBe(false);

  thaw();
  await proxy.caughtUp();
  expect(await later.warm(sql, [2])).toEqual([{ name: "Dumplings" }]);
});

test.for(Object.keys(SERVERS) as Server[])("an ordinary restart keeps the cache: %s", async (server) => {
  const { mysql, stack, rename } = await ownServer(SERVERS[server]);
  let proxy = await stack.embed();
  const expectKept = async (name: string): Promise<void> => {
    await expectCached(proxy, name);
    expect((await proxy.read("shop", 2)).outcome).toBe("hit");
    expect(proxy.logs("flush").filter(({ reason }) => reason !== "no-checkpoint")).toEqual([]);
  };
  // Enough for the trail to move on several times.
  await mysql.sql(Array.from({ length: 400 }, (_, n) => rename(1, `${n}`)).join(""));
  await expectCached(proxy, "399", "Dumplings");

  await mysql.sql("FLUSH BINARY LOGS");
  await restartCleanly(mysql);
  await mysql.sql(rename(1, "restarted"));
  await expectKept("restarted");

  await proxy.stop();
  await mysql.sql(`FLUSH BINARY LOGS; ${rename(1, "shut down")}`);
  await restartCleanly(mysql);
  proxy = await stack.embed();
  await expectKept("shut down");

  await mysql.sql(rename(1, "upgraded"));
  await proxy.caughtUp();
  await proxy.stop();
  await downgradeCheckpoint(stack);
  await restartCleanly(mysql);
  proxy = await stack.embed();
  await expectKept("upgraded");
});

test("a region behind a relay keeps its cache through a restart, and drops it after a restore", async ({
  onTestFinished,
}) => {
  const kafka = await startKafka();
  onTestFinished(kafka.stop);
  const { mysql, stack, rename } = await ownServer({});
  const [{ brokers }, topic] = [kafka, await kafka.topic()];
  await stack.embed({ kafka: { brokers, publish: { relay: topic } } });
  const region = await stack.embed({
    redis: { prefix: "region" },
    kafka: { brokers, consume: { format: "relay", topics: topic } },
  });
  await expectCached(region, "Noodles", "Dumplings");
  await restartCleanly(mysql);
  await region.caughtUp();
  expect((await region.read("shop", 2)).outcome).toBe("hit");

  const restore = await snapshot(mysql, "hot");
  await mysql.sql(rename(1, "lost"));
  await expectCached(region, "lost", "Dumplings");
  await restore();
  await restartAfter(mysql, rename(2, "new"));

  await expectCached(region, "Noodles", "new");
});
