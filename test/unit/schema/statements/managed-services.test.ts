import { expect, test } from "vitest";
import type { Session } from "../../../../src/drivers/mysql/session.ts";
import { housekeepingTable } from "../../../../src/schema/statements/writes.ts";
import { Transactions } from "../../../../src/source/binlog/transactions.ts";
import { requireWritable } from "../../../../src/source/head.ts";

test.for([
  { type: 100, flags: 0x80, changes: 0 },
  { type: 101, flags: 0x80, changes: 0 },
  { type: 100, flags: 0, changes: 1 },
])("an event of type $type with the flags $flags is $changes changes", ({ type, flags, changes }) => {
  const event = Buffer.alloc(27);
  event.writeUInt8(type, 4);
  event.writeUInt32LE(event.length, 9);
  event.writeUInt32LE(227, 13);
  event.writeUInt16LE(flags, 17);
  const transactions = new Transactions({
    server: { id: "a", boot: 1 },
    file: "b.1",
    offset: 200,
    fileStamp: 1,
    durable: true,
  });
  transactions.read(event);
  expect([transactions.changes.length, transactions.checkpoint.offset]).toEqual([changes, 227]);
});

test.for([
  [
    "SET STATEMENT max_statement_time=60 FOR INSERT INTO mysql.rds_heartbeat2(id, value) values (1,2)",
    "rds_heartbeat2",
  ],
  ["DELETE FROM `mysql`.`rds_monitor`", "rds_monitor"],
  ["INSERT INTO mysql.ha_health_check (id, type) VALUES (1, 'm')", "ha_health_check"],
  ["DELETE FROM mysql.rds_monitor, shop.item USING mysql.rds_monitor JOIN shop.item", undefined],
  ["INSERT INTO mysql.rds_monitor VALUES ((SELECT n FROM shop.some_view))", undefined],
  ["INSERT INTO shop.rds_monitor VALUES (1)", undefined],
  ["UPDATE item SET note = ' FOR DELETE FROM mysql.rds_monitor'", undefined],
] as const)("%s changes only the service's table %s", ([sql, name]) => {
  const table = housekeepingTable({
    kind: "statement",
    sql,
    database: "",
    databases: undefined,
    backslashEscapes: true,
  });
  expect(table?.name).toBe(name);
});

test.for([
  [0, true],
  ["OFF", true],
  [1, false],
  ["ON", false],
  ["NO_LOCK_NO_ADMIN", false],
] as const)(
  "with read_only=%s, as MySQL or MariaDB 12 gives it, a server takes writes: %s",
  async ([readOnly, takes]) => {
    const session = { one: async () => ({ readOnly, innodbReadOnly: 0 }), close() {} } as unknown as Session;
    expect(
      await requireWritable(session).then(
        () => true,
        () => false,
      ),
    ).toBe(takes);
  },
);
