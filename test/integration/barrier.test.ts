import { expect, onTestFinished, test } from "vitest";
import { QUIET_LOOKS } from "../../src/source/mariadb-barrier.ts";
import { eventually } from "../support/eventually.ts";
import { type MysqlServer, startMysql } from "../support/servers/mysql.ts";
import { flavorSpec } from "../support/servers/mysql-flavors.ts";
import { SHOP } from "../support/shop.ts";
import { startStack } from "../support/stack.ts";

const ROUNDS = 3;

/** Makes MySQL send the next transaction to binlog readers 300 ms before it becomes visible. */
function delayCommit(mysql: MysqlServer): Promise<unknown> {
  if (mysql.flavor !== "mariadb")
    return mysql.sql("SET GLOBAL sync_binlog = 0, binlog_group_commit_sync_delay = 300000");
  return waitForAbsentReplica(mysql, 300);
}

/**
 * MariaDB has no such delay, but it can wait for a semi-synchronous replica that does not exist. It gives that up after
 * one timeout, until it is switched on again.
 */
function waitForAbsentReplica(mysql: MysqlServer, timeoutMs: number): Promise<unknown> {
  return mysql.sql(`
    SET GLOBAL rpl_semi_sync_master_enabled = 0;
    SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_master_timeout = ${timeoutMs};
    SET GLOBAL rpl_semi_sync_master_enabled = 1`);
}

test.for([
  { server: "GTIDs on", gtid: true },
  { server: "as installed", gtid: false },
])(
  "with the binlog ahead of the commit and reads running, the final value is the new one: $server",
  async ({ gtid }) => {
    const mysql = await startMysql({ gtid });
    onTestFinished(mysql.stop);
    const stack = await startStack(mysql, SHOP);
    onTestFinished(stack.stop);
    const observer = await mysql.connect({ database: stack.name });
    const proxy = await stack.embed();
    let roundsAhead = 0;

    for (let round = 1; round <= ROUNDS; round++) {
      const name = `Round ${round}`;
      await proxy.warm("shop", 1);
      await delayCommit(mysql);

      let committed = false;
      const sent = stack.relay.binlogSends(name);
      const writing = stack.sql("UPDATE tb_shop SET name = ? WHERE id = 1", [name]).finally(() => {
        committed = true;
      });
      await sent;
      const [visible] = await observer.query("SELECT 1 FROM tb_shop WHERE name = ?", [name]);
      if ((visible as unknown[]).length === 0) roundsAhead++;
      // A tailer that deleted on sight would have one of these reads store the old row again.
      while (!committed) await proxy.read("shop", 1);
      await writing;

      await proxy.caughtUp();
      expect((await proxy.warm("shop", 1)).body).toEqual({ id: 1, name });
    }
    expect(roundsAhead, "rounds in which the binlog was seen ahead of the commit").toBeGreaterThan(0);
  },
);

const SNAPSHOT_LOOKS = /binlog_snapshot/i;
const onMariadb = test.runIf(flavorSpec().flavor === "mariadb");

onMariadb("once a rotation has ended, MariaDB's snapshot position is believed at once again", async () => {
  const mysql = await startMysql();
  onTestFinished(mysql.stop);
  const stack = await startStack(mysql, SHOP);
  onTestFinished(stack.stop);
  const proxy = await stack.embed();
  await stack.sql("FLUSH BINARY LOGS");
  const [{ File: file } = {}] = await stack.sql<{ File?: string }>("SHOW MASTER STATUS");
  await eventually(async () =>
    expect(await stack.sql("SHOW BINLOG EVENTS IN ?", [file])).toContainEqual(expect.objectContaining({ Info: file })),
  );
  await proxy.caughtUp();

  const looksBefore = stack.relay.count(SNAPSHOT_LOOKS);
  await stack.sql("UPDATE tb_shop SET name = 'Rice' WHERE id = 1");
  await proxy.caughtUp();
  const looks = stack.relay.count(SNAPSHOT_LOOKS) - looksBefore;
  expect([looks > 0, looks < QUIET_LOOKS]).toEqual([true, true]);
});

onMariadb.for([
  {
    event: "the rotation that a transaction causes",
    before: "SET GLOBAL max_binlog_size = 4096",
    padding: 5000,
    meanwhile: "DO 0",
  },
  {
    // MariaDB writes that event once InnoDB has flushed the commits of the file before.
    event: "the checkpoint event that follows a rotation",
    before: "SET GLOBAL innodb_flush_log_at_timeout = 2700; INSERT INTO padding VALUES (''); FLUSH BINARY LOGS",
    padding: 0,
    meanwhile: "FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS",
  },
])("MariaDB's snapshot position is not believed where $event has set it", async ({ before, padding, meanwhile }) => {
  const mysql = await startMysql();
  onTestFinished(mysql.stop);
  const stack = await startStack(mysql, SHOP);
  onTestFinished(stack.stop);
  await stack.sql("CREATE TABLE padding (text TEXT)");
  const proxy = await stack.embed({ maxStaleness: "30s" });
  await proxy.warm("shop", 1);
  await stack.sql(before);
  await waitForAbsentReplica(mysql, 60_000);

  const sent = stack.relay.binlogSends("Held");
  const writing = stack.sql(
    `BEGIN; UPDATE tb_shop SET name = 'Held' WHERE id = 1; INSERT INTO padding VALUES (REPEAT('x', ${padding})); COMMIT`,
  );
  await sent;
  await mysql.sql(meanwhile);
  // The tailer either goes on looking, for longer than it would with no commit in sight, or lets the old row be filled.
  const looksBefore = stack.relay.count(SNAPSHOT_LOOKS);
  await eventually(async () => {
    const { outcome } = await proxy.read("shop", 1);
    expect(outcome === "miss" || stack.relay.count(SNAPSHOT_LOOKS) > looksBefore + QUIET_LOOKS * 1.5).toBe(true);
  });
  await mysql.sql("SET GLOBAL rpl_semi_sync_master_enabled = 0");
  await writing;

  await proxy.caughtUp();
  expect((await proxy.warm("shop", 1)).body).toEqual({ id: 1, name: "Held" });

  // The commit may have set the position back to before the binlog's end, where it stays while nothing is written.
  await proxy.stop();
  await (await stack.embed()).warm("shop", 1);
});
