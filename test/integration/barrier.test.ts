import { expect, onTestFinished, test } from "vitest";
import { QUIET_LOOKS } from "../../src/source/mariadb-barrier.ts";
import { eventually } from "../support/eventually.ts";
import { type MysqlOptions, type MysqlServer, startMysql } from "../support/servers/mysql.ts";
import { flavorSpec } from "../support/servers/mysql-flavors.ts";
import { SHOP } from "../support/shop.ts";
import { type Stack, startStack, type Waits } from "../support/stack.ts";

const ROUNDS = 3;

async function startShop(options?: MysqlOptions) {
  const mysql = await startMysql(options);
  onTestFinished(mysql.stop);
  const stack = await startStack(mysql, SHOP);
  onTestFinished(stack.stop);
  return { mysql, stack };
}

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
function waitForAbsentReplica(mysql: MysqlServer, timeoutMs: number, point = "AFTER_SYNC"): Promise<unknown> {
  return mysql.sql(`
    SET GLOBAL rpl_semi_sync_master_enabled = 0;
    SET GLOBAL rpl_semi_sync_master_wait_point = ${point}, GLOBAL rpl_semi_sync_master_timeout = ${timeoutMs};
    SET GLOBAL rpl_semi_sync_master_enabled = 1`);
}

test.for([
  { server: "GTIDs on", gtid: true },
  { server: "as installed", gtid: false },
])(
  "with the binlog ahead of the commit and reads running, the final value is the new one: $server",
  async ({ gtid }) => {
    const { mysql, stack } = await startShop({ gtid });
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

/** Counts the tailer's statements for some writes. It gets to see those only once they have all ended. */
async function countDuring(stack: Stack, proxy: Waits, pattern: RegExp, writes: string): Promise<number> {
  await proxy.caughtUp();
  const before = stack.relay.count(pattern);
  const thaw = stack.relay.freezeBinlog();
  await stack.sql(writes);
  thaw();
  await proxy.caughtUp();
  return stack.relay.count(pattern) - before;
}

onMariadb("a commit that waits for a replica once it is visible does not hold up a tailer's start", async () => {
  const { mysql, stack } = await startShop();
  await waitForAbsentReplica(mysql, 60_000, "AFTER_COMMIT");
  const writing = stack.sql("UPDATE tb_shop SET name = 'Rice' WHERE id = 1");
  await eventually(async () =>
    expect(await mysql.sql("SHOW STATUS LIKE 'Rpl_semi_sync_master_wait_sessions'")).toMatchObject([{ Value: "1" }]),
  );
  const proxy = await stack.embed();
  expect((await proxy.warm("shop", 1)).body).toEqual({ id: 1, name: "Rice" });
  await mysql.sql("SET GLOBAL rpl_semi_sync_master_enabled = 0");
  await writing;
});

onMariadb("an XA COMMIT is waited for while its id is listed as prepared, but not for ever", async () => {
  const { stack } = await startShop();
  const proxy = await stack.embed();
  const xid = "X'ff00Ab', 'branch', 7";
  const prepare = (name: string) =>
    `XA START ${xid}; UPDATE tb_shop SET name = '${name}' WHERE id = 1; XA END ${xid}; XA PREPARE ${xid}`;
  const looksDuring = (statements: string) => countDuring(stack, proxy, /^XA RECOVER/, statements);
  expect(await looksDuring(`${prepare("Rice")}; XA COMMIT ${xid}`)).toBe(1);
  // Nothing can hold a commit at that point, so a second transaction under the same id stands in for it.
  expect(await looksDuring(`${prepare("Soup")}; XA COMMIT ${xid}; ${prepare("Tea")}`)).toBe(QUIET_LOOKS);
  expect((await proxy.warm("shop", 1)).body).toEqual({ id: 1, name: "Soup" });
  await stack.sql(`XA ROLLBACK ${xid}`);
});

onMariadb("MariaDB's snapshot position is doubted during a rotation, and believed at once after it", async () => {
  const { stack } = await startShop();
  await stack.sql("CREATE TABLE padding (text TEXT); SET GLOBAL max_binlog_size = 16384");
  const proxy = await stack.embed();
  const looksFor = (statements: string) => countDuring(stack, proxy, SNAPSHOT_LOOKS, statements);
  const update = "UPDATE tb_shop SET name = CONCAT(name, '!') WHERE id = 1";
  expect(
    await looksFor(`BEGIN; ${update}; INSERT INTO padding VALUES (REPEAT('x', 20000)); COMMIT`),
  ).toBeGreaterThanOrEqual(QUIET_LOOKS);

  const [{ File: file } = {}] = await stack.sql<{ File?: string }>("SHOW MASTER STATUS");
  await eventually(async () =>
    expect(await stack.sql("SHOW BINLOG EVENTS IN ?", [file])).toContainEqual(expect.objectContaining({ Info: file })),
  );
  expect(await looksFor(update)).toBe(1);
});

/** MariaDB writes that event once InnoDB has flushed the commits of the file before. */
const CHECKPOINT_EVENT_IS_DUE = {
  before: "SET GLOBAL innodb_flush_log_at_timeout = 2700; INSERT INTO padding VALUES (''); FLUSH BINARY LOGS",
  padding: 0,
  meanwhile: "FLUSH NO_WRITE_TO_BINLOG ENGINE LOGS",
};

onMariadb.for([
  {
    event: "the rotation that a transaction causes",
    before: "SET GLOBAL max_binlog_size = 4096",
    padding: 5000,
    meanwhile: "DO 0",
  },
  { event: "a rotation's checkpoint event", ...CHECKPOINT_EVENT_IS_DUE },
  { event: "that of a rotation before the start", ...CHECKPOINT_EVENT_IS_DUE, startsLate: true },
])(
  "MariaDB's snapshot position is not believed where $event has set it",
  async ({ before, padding, meanwhile, startsLate }) => {
    const { mysql, stack } = await startShop();
    await stack.sql("CREATE TABLE padding (text TEXT)");
    if (startsLate) await stack.sql(before);
    const proxy = await stack.embed({ maxStaleness: "30s" });
    await proxy.warm("shop", 1);
    if (!startsLate) await stack.sql(before);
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
  },
);
