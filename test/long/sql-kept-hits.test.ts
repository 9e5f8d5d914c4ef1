// What changes no reply costs no hits. Beside each such case stands a similar one that must not hit.

import { expect } from "vitest";
import { cacheOfUser } from "../../src/plan/shapes/shared-rule.ts";
import { eventually } from "../support/eventually.ts";
import { flavorSpec } from "../support/servers/mysql-flavors.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { connectThrough } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(
  {
    caches: [],
    schema: `${BLOG.schema};
    CREATE TABLE visit (id BIGINT PRIMARY KEY, n INT); INSERT INTO visit VALUES (1, 0), (9007199254740992, 0);
    CREATE PROCEDURE count_visit() BEGIN DECLARE step INT; SET step = 1; START TRANSACTION; UPDATE visit SET n = n + step; COMMIT; END;
    CREATE PROCEDURE shadow() BEGIN CREATE TEMPORARY TABLE author (id INT, name TEXT); INSERT INTO author VALUES (1, 'Eve'); END;
    CREATE PROCEDURE read_dirty() SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED`,
  },
  // As installed, the binlog does not name a row's columns.
  { gtid: false },
);
const isMysql8 = !["5.7", "mariadb"].includes(flavorSpec().flavor);
const [ANN, EVE] = [[{ name: "Ann" }], [{ name: "Eve" }]];

/** A user name that does not share its signal with the account's, as one in 32 does. */
function strangerTo(user: string): string {
  const names = Array.from({ length: 10 }, (_, number) => `${user}${number}`);
  return names.find((name) => cacheOfUser(name) !== cacheOfUser(user)) as string;
}

test("the read after a statement that leaves the session as it was is a hit", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  const failing = ["", "SELEC 1", "select $$", "SELECT nothing FROM author", "CALL missing()"];
  for (const sql of [
    ...failing,
    "-- only a note",
    "SELECT 1; -- note",
    "SET @a = 1; SET NAMES utf8mb4 COLLATE utf8mb4_unicode_ci",
    "SET autocommit = 1; SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ;",
    `USE ${stack.name}`,
    "CALL count_visit()",
    "DO 1; CALL count_visit()",
    "PREPARE one FROM 'SELECT 1'",
    ...(isMysql8 ? ["TABLE author", "VALUES ROW(1)"] : []),
  ]) {
    if (failing.includes(sql)) await expect(client.run(sql), sql).rejects.toThrow();
    else await client.run(sql);
    await proxy.caughtUp();
    // A statement that may have written makes the next read wait for a probe.
    if (/CALL|PREPARE/.test(sql)) await client.warm(NAME_OF_1);
    expect(await client.select(NAME_OF_1), sql).toEqual({ hit: true, rows: ANN });
  }
});

test("a new connection hits after what the mysql command sends first", async ({ stack }) => {
  const { client, connect } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  const command = await connect();
  await command.run("select @@version_comment limit 1");
  await expect(command.run("select $$")).rejects.toThrow();
  expect(await command.select(NAME_OF_1)).toEqual({ hit: true, rows: ANN });
});

test("a CALL that leaves a temporary table or a level behind shares no reply", async ({ stack }) => {
  const { proxy, client, connect } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  const [shadowed, dirty, writer] = [await connect(), await connect(), await connect()];
  await shadowed.run("CALL shadow()");
  await dirty.run("SET @a = 1; SET @b = 2");
  await dirty.run("CALL read_dirty()");
  await proxy.caughtUp();
  await client.warm(NAME_OF_1);
  expect(await shadowed.run(NAME_OF_1)).toEqual(EVE);
  await writer.run("BEGIN");
  await writer.run("UPDATE author SET name = 'Eve'");
  expect(await dirty.run(NAME_OF_1)).toEqual(EVE);
  await writer.run("ROLLBACK");
});

test.runIf(flavorSpec().flavor === "mariadb")("a CALL that changes the database shares no reply", async ({ stack }) => {
  await stack.sql("CREATE PROCEDURE wander() EXECUTE IMMEDIATE 'USE information_schema'");
  const { proxy, client, connect } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  await client.run("CALL wander()");
  await proxy.caughtUp();
  await (await connect()).warm(NAME_OF_1);
  await expect(client.run(NAME_OF_1)).rejects.toThrow("information_schema");
});

test.runIf(flavorSpec().flavor === "mariadb")("a write after such a CALL is seen at once", async ({ stack }) => {
  const first = `${stack.name}_first`;
  const { proxy, client, account, connect } = await startBlog(stack);
  await stack.sql(`CREATE DATABASE ${first}; CREATE TABLE ${first}.author LIKE author;
    GRANT ALL ON ${first}.* TO ${account.user}, ${stack.name}; USE ${first};
    CREATE PROCEDURE wander() EXECUTE IMMEDIATE 'USE ${stack.name}'; USE ${stack.name}`);
  await proxy.caughtUp();
  const [writer, reader] = [await connect(), await connect()];
  await writer.run(`USE ${first}`);
  await writer.warm(NAME_OF_1);
  await writer.run("CALL wander()");
  await reader.warm(NAME_OF_1);
  const thaw = stack.relay.freezeBinlog();
  await writer.run("UPDATE author SET name = 'Eve' WHERE id = 1");
  expect([await reader.run(NAME_OF_1), await client.run(NAME_OF_1)]).toEqual([[{ name: "Eve" }], [{ name: "Eve" }]]);
  thaw();
});

test("each of several SETs counts, even if a later one fails", async ({ stack }) => {
  const { client, connect } = await startBlog(stack);
  const sql = "SELECT id / 3 AS third FROM author WHERE id = 1";
  await client.warm(sql);
  await client.run("SET @a = 1; SET div_precision_increment = 1");
  expect(await client.warm(sql)).toEqual([{ third: "0.3" }]);
  const failed = await connect();
  await failed.warm(sql);
  await expect(failed.run("SET div_precision_increment = 2; SET nothing = 1")).rejects.toThrow("nothing");
  expect(await failed.run(sql)).toEqual([{ third: "0.33" }]);
});

test.runIf(isMysql8)("TABLE, and a common table with named columns, are cached", async ({ stack }) => {
  const { client } = await startBlog(stack);
  for (const sql of ["TABLE author", "WITH c(n) AS (SELECT name FROM author) SELECT n FROM c"]) {
    await client.warm(sql);
    await client.run("UPDATE author SET name = LEFT(UUID(), 8)");
    expect(await client.warm(sql)).toEqual(await stack.sql(sql));
  }
});

test("the NULLs that pad a list make no new shape, and no other key removes its entry", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  const among = (list: string) => `SELECT id FROM visit WHERE id IN (${list}) ORDER BY id`;
  const reads: [sql: string, values?: unknown[]][] = [
    [among("1, 101, null, null")],
    [among("?, ?, ?, ?"), ["1", "101", null, null]],
  ];
  for (const read of reads) await client.warm(...read);
  await client.select(among("1, NULL"));
  expect((await client.select(among("1, NULL"))).hit).toBe(true);
  // The NULL does not make MySQL compare as doubles, in which this key would equal another.
  expect(await client.warm(among("9007199254740993, 5, NULL"))).toEqual([]);
  const others = "SELECT id FROM visit WHERE (id NOT IN (7, NULL)) IS NULL AND id < 200 ORDER BY id";
  await client.warm(others);

  await stack.sql("INSERT INTO visit VALUES (2, 0)");
  await proxy.caughtUp();
  for (const read of reads) expect(await client.select(...read)).toEqual({ hit: true, rows: [{ id: 1 }] });
  expect(await client.run(others)).toEqual([{ id: 1 }, { id: 2 }]);
  await client.run("INSERT INTO visit VALUES (101, 0)");
  for (const read of reads) expect((await client.select(...read)).rows).toEqual([{ id: 1 }, { id: 101 }]);
});

test("a tracing comment makes no new statement, unless it can be part of a column's name", async ({ stack, mysql }) => {
  const { client, account } = await startBlog(stack);
  const direct = await connectThrough(mysql.port, account);
  const HINT = "/*+ MAX_EXECUTION_TIME(9000) */";
  for (const [text, hit] of [
    ["SELECT /* @ */ id + 1 FROM author WHERE id = 1", true],
    ["SELECT -- @\n id + 2 FROM author WHERE id = 1", true],
    [`/* @ */ SELECT ${HINT} /* @ */ id + 3 FROM author WHERE id = 1 /* @ */`, true],
    [`SELECT /* @ */ ${HINT} id + 4 FROM author WHERE id = 1`, true],
    ["SELECT id /* @ */ + 5 FROM author WHERE id = 1", false],
  ] as const) {
    await client.warm(text.replaceAll("@", "trace=a"));
    const sql = text.replaceAll("@", "trace=other");
    expect(await client.select(sql), sql).toEqual({ hit, rows: (await direct.query(sql))[0] });
  }
});

test("prepared statements go on hitting around SET foreign_key_checks", async ({ stack }) => {
  const { client } = await startBlog(stack);
  const [early, between] = ["SELECT name FROM author WHERE id = ?", "SELECT name FROM author WHERE ? = id"];
  await client.warm(early, ["1"]);
  await client.run("SET foreign_key_checks = 0");
  await client.connection.prepare(between);
  await client.run("SET foreign_key_checks = 1");
  expect(await client.select(early, ["1"])).toEqual({ hit: true, rows: ANN });
  expect(await client.warm(between, ["1"])).toEqual(ANN);
  await expect(client.run("INSERT INTO post VALUES (9, 9, '')")).rejects.toThrow("foreign key");
});

test("another account's credentials are rotated with no loss of entries", async ({ stack }) => {
  const { proxy, client, account, connect } = await startBlog(stack);
  const other = strangerTo(account.user);
  await client.warm(NAME_OF_1);
  for (const sql of [
    `CREATE USER IF NOT EXISTS ${other}@localhost IDENTIFIED BY 'first'`,
    `GRANT SELECT, INSERT ON ${stack.name}.* TO ${other}@localhost`,
    `ALTER USER ${other}@localhost IDENTIFIED BY 'second'`,
    `DROP USER ${other}@localhost`,
  ]) {
    await stack.sql(sql);
    await proxy.caughtUp();
    for (const each of [client, await connect()])
      expect(await each.select(NAME_OF_1), sql).toEqual({ hit: true, rows: ANN });
  }
});

test("dropping a view's definer, a role, or the same name at another host ends the hits that it allowed", async ({
  stack,
}) => {
  const { proxy, client, account } = await startBlog(stack);
  const { user, password } = account;
  const other = strangerTo(user);
  const createOther = `CREATE USER ${other}; GRANT SELECT ON author TO ${other}`;
  const drop = async (name: string) => {
    await stack.sql(`DROP USER ${name}`);
    await proxy.caughtUp();
  };
  await stack.sql(`${createOther}; CREATE DEFINER = ${other} VIEW names AS SELECT name FROM author`);
  await client.warm("SELECT name FROM names");
  await drop(other);
  await expect(client.run("SELECT name FROM names")).rejects.toThrow(/definer|denied/);

  // This account shadows the first, and has only what was granted to that one.
  await stack.sql(
    `CREATE USER ${user}@'127.0.0.%' IDENTIFIED BY '${password}', ${user}@localhost IDENTIFIED BY '${password}'`,
  );
  await proxy.caughtUp();
  const qualified = NAME_OF_1.replace("author", `${stack.name}.author`);
  const connect = () => sqlClient(proxy, { user, password });
  await (await connect()).warm(qualified);
  await drop(`${user}@'%'`);
  // MySQL may go on allowing the read for a while, since it remembers the privileges that it has looked up.
  const outcome = await (await connect()).select(qualified).then(
    ({ hit }) => (hit ? "hit" : "asked"),
    (error) => error.message,
  );
  expect(outcome).toMatch(/asked|denied/);

  if (!isMysql8) return;
  const accounts = `${user}@'127.0.0.%', ${user}@localhost`;
  await stack.sql(`${createOther}; GRANT ${other} TO ${accounts}; SET DEFAULT ROLE ALL TO ${accounts}`);
  await proxy.caughtUp();
  const member = await connect();
  await member.warm(qualified);
  await drop(other);
  await expect(member.run(qualified)).rejects.toThrow("denied");
});

test("a new rule is not flushed for a row that was logged before the rule was read", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  await client.warm("SELECT id FROM visit");
  const flushes = (reason: string) => proxy.metric("cachetail_flushes_total", { cache: "sql", reason });
  const covered = async () =>
    (await stack.redis.client.hkeys("cachetail:{0}:state")).filter((field) => field.startsWith("cache:")).length;
  const coveredBefore = await covered();
  const thaw = stack.relay.freezeBinlog();
  await stack.sql("UPDATE post SET title = 'x' WHERE id = 2");
  const sql = "SELECT title FROM post WHERE id = 1";
  await eventually(async () => {
    await client.run(sql);
    expect(await covered()).toBeGreaterThan(coveredBefore);
  });
  thaw();
  await proxy.caughtUp();
  expect(await flushes("schema-mismatch")).toBe(0);
  expect(await client.warm(sql)).toEqual([{ title: "a" }]);
});

test("an OR of thousands of terms depends on its whole table", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  const sql = `SELECT id FROM post WHERE ${Array.from({ length: 10_000 }, (_, at) => `id = ${at + 3}`).join(" OR ")} ORDER BY id`;
  expect(await client.warm(sql)).toEqual([{ id: 3 }]);
  await stack.sql("INSERT INTO post VALUES (0, 1, '')");
  await proxy.caughtUp();
  expect((await client.select(sql)).hit).toBe(false);
  await client.run("INSERT INTO post VALUES (10002, 1, '')");
  expect(await client.warm(sql)).toEqual([{ id: 3 }, { id: 10_002 }]);
});
