import { expect, onTestFinished, test } from "vitest";
import { type MysqlServer, startMysql } from "../support/servers/mysql.ts";
import { SHOP } from "../support/shop.ts";
import { startStack } from "../support/stack.ts";

const ROUNDS = 3;

/** Makes MySQL send the next transaction to binlog readers 300 ms before it becomes visible. */
function delayCommit(mysql: MysqlServer): Promise<unknown> {
  if (mysql.flavor !== "mariadb")
    return mysql.sql("SET GLOBAL sync_binlog = 0, binlog_group_commit_sync_delay = 300000");
  // MariaDB has no such delay, but it can wait for a semi-synchronous replica that does not exist. It gives that up
  // after one timeout, until it is switched on again.
  return mysql.sql(`
    SET GLOBAL rpl_semi_sync_master_enabled = 0;
    SET GLOBAL rpl_semi_sync_master_wait_point = AFTER_SYNC, GLOBAL rpl_semi_sync_master_timeout = 300;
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
