// MySQL keeps state for a session that no statement of the client's shows. No reply may be shared across such state.

import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { flavorSpec } from "../support/servers/mysql-flavors.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { type SqlClient, sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({
  caches: [],
  schema: `${BLOG.schema};
    CREATE TABLE item (code VARCHAR(9), n INT, KEY (code)); INSERT INTO item VALUES ('7', 7), ('007', 8);
    CREATE TABLE audit (id INT); CREATE TRIGGER zone AFTER INSERT ON audit FOR EACH ROW SET time_zone = '+08:00';
    CREATE FUNCTION shadow() RETURNS INT DETERMINISTIC BEGIN
      CREATE TEMPORARY TABLE author (id INT, name VARCHAR(20)); INSERT INTO author VALUES (1, 'Private'); RETURN 1;
    END;
    CREATE TABLE shadowing (id INT); CREATE TRIGGER shadows AFTER INSERT ON shadowing FOR EACH ROW SET @done = shadow();
    CREATE FUNCTION east() RETURNS INT DETERMINISTIC BEGIN SET time_zone = '+08:00'; RETURN 1; END;
    CREATE VIEW eastern AS SELECT east() AS done`,
});
/** Older servers, and MariaDB, neither keep a parameter's type nor have mandatory roles. */
const isMysql8 = !["5.7", "mariadb"].includes(flavorSpec().flavor);
/** With GTIDs, MySQL 5.7 lets no stored code create a temporary table. */
const withTemporaryTables = test.skipIf(flavorSpec().flavor === "5.7");
const ANN = [{ name: "Ann" }];
const BY_CODE = "SELECT code FROM item WHERE code = ? ORDER BY code";
const [ONE, BOTH] = [[{ code: "7" }], [{ code: "007" }, { code: "7" }]];
const rowsOf = async (client: SqlClient, sql: string, values?: unknown[]) => (await client.select(sql, values)).rows;

test.runIf(isMysql8)(
  "a statement that MySQL has retyped for a number shares nothing with one that only had strings",
  async ({ stack }) => {
    const { client: mixed, connect } = await startBlog(stack);
    await mixed.warm(BY_CODE, [1]);
    for (let times = 0; times < 3; times++) expect(await rowsOf(mixed, BY_CODE, ["7"])).toEqual(BOTH);
    expect(await (await connect()).warm(BY_CODE, ["7"])).toEqual(ONE);
    expect(await rowsOf(mixed, BY_CODE, ["7"])).toEqual(BOTH);

    // MySQL has not seen this number, which was a hit.
    const late = await connect();
    expect(await late.select(BY_CODE, [1])).toEqual({ hit: true, rows: [] });
    expect(await rowsOf(late, BY_CODE, ["7"])).toEqual(BOTH);
  },
);

test("a statement goes on hitting after a NULL, and after DDL that keeps its parameters' types", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  const byNumber = "SELECT code FROM item WHERE n = ?";
  await client.warm(byNumber, [7]);
  await client.select(byNumber, [null]);
  await stack.sql("ALTER TABLE item ADD extra INT");
  await proxy.caughtUp();
  expect(await client.warm(byNumber, [7])).toEqual(ONE);
});

test.runIf(isMysql8)(
  "a statement that was prepared for a column's old type shares nothing with a new one",
  async ({ stack }) => {
    const { proxy, client: early, connect } = await startBlog(stack);
    const sql = "SELECT code FROM item WHERE n = ? ORDER BY code";
    await early.warm(sql, ["7"]);
    await stack.sql("ALTER TABLE item MODIFY n VARCHAR(9); UPDATE item SET n = code");
    await proxy.caughtUp();
    expect(await (await connect()).warm(sql, ["7"])).toEqual(ONE);
    expect(await rowsOf(early, sql, ["7"])).toEqual(BOTH);
  },
);

test("a bound date that meets a TIME column is not cached, since the TIME gets today's date", async ({ stack }) => {
  await stack.sql("CREATE TABLE opening (at TIME); INSERT INTO opening VALUES ('10:00')");
  const { client, connect } = await startBlog(stack);
  const sql = "SELECT at FROM opening WHERE at < ?";
  await client.warm(sql, ["11:00:00"]);
  const dated = await connect();
  for (let times = 0; times < 3; times++) expect((await dated.select(sql, [new Date(0)])).hit).toBe(false);
});

test.for(["autocommit = 0", "init_connect = 'SET autocommit = 0'"])(
  "under a global %s, a transaction keeps its snapshot",
  async (setting, { stack, mysql }) => {
    const { proxy, client, connect } = await startBlog(stack);
    const nameOf2 = NAME_OF_1.replace("1", "2");
    await client.warm(NAME_OF_1);
    await stack.sql(`SET GLOBAL ${setting}`);
    onTestFinished(async () => {
      await mysql.sql("SET GLOBAL autocommit = 1, init_connect = ''");
    });
    const [warming, reader] = [await connect(), await connect()];
    await warming.run("SET autocommit = 1");
    await warming.warm(NAME_OF_1);

    expect(await rowsOf(reader, NAME_OF_1)).toEqual(ANN);
    await client.run("UPDATE author SET name = 'Eve'");
    await proxy.caughtUp();
    await warming.warm(nameOf2);
    await reader.run("SET autocommit = 0");
    expect(await rowsOf(reader, nameOf2)).toEqual([{ name: "Bob" }]);
    await reader.run("SET autocommit = 1");
    expect(await reader.select(nameOf2)).toEqual({ hit: true, rows: [{ name: "Eve" }] });
  },
);

test.for(["INSERT INTO audit VALUES (1)", "SELECT east()", "DO east()", "SELECT done FROM eastern"])(
  "the zone that %s sets stays with its session",
  async (statement, { stack }) => {
    const { client, connect } = await startBlog(stack);
    const hourOf = (id: number) => `SELECT HOUR(FROM_UNIXTIME(0)) AS hour FROM author WHERE id = ${id}`;
    const usual = await client.warm(hourOf(1));
    await client.run(statement);
    expect(await client.warm(hourOf(1))).toEqual([{ hour: 8 }]);
    await client.warm(hourOf(2));
    expect(await rowsOf(await connect(), hourOf(2))).toEqual(usual);
  },
);

withTemporaryTables.for(["SELECT shadow()", "INSERT INTO shadowing VALUES (1)"])(
  "the temporary table that %s creates stays with its session",
  async (statement, { stack }) => {
    const { client, connect } = await startBlog(stack);
    await client.warm(NAME_OF_1);
    await client.run(statement);
    for (const sql of [NAME_OF_1, "SELECT name FROM author WHERE id = 01"])
      expect(await rowsOf(client, sql)).toEqual([{ name: "Private" }]);
    expect(await rowsOf(await connect(), "SELECT name FROM author WHERE id = 01")).toEqual(ANN);
  },
);

test("a session goes on hitting after its own CREATE TABLE and a trigger that changed nothing", async ({ stack }) => {
  const { client } = await startBlog(stack);
  await client.run("CREATE TABLE fresh (id INT)");
  await stack.sql("CREATE TRIGGER idle AFTER INSERT ON fresh FOR EACH ROW DO 1");
  await client.run("INSERT INTO fresh VALUES (1)");
  expect(await client.warm(NAME_OF_1)).toEqual(ANN);
});

test.for([...(isMysql8 ? ["mandatory_roles"] : []), "the grant tables"])(
  "a hit ends with the right that %s gave",
  async (origin, { stack, mysql }) => {
    const account = await createAccount(stack);
    const [{ user }, role] = [account, `${stack.name}_role`];
    await stack.sql(`GRANT INSERT ON post TO ${user}`);
    if (origin === "mandatory_roles") {
      await stack.sql(`REVOKE ALL ON ${stack.name}.* FROM ${user}; CREATE ROLE ${role}; GRANT SELECT ON author TO ${role};
        SET GLOBAL mandatory_roles = '${role}', activate_all_roles_on_login = ON`);
      onTestFinished(async () => {
        await mysql.sql("SET GLOBAL mandatory_roles = ''");
      });
    }
    const proxy = await stack.embed({ sql: SQL_LISTENER, maxStaleness: "1s" });
    const early = await sqlClient(proxy, account);
    await early.warm(NAME_OF_1);

    if (origin === "mandatory_roles") await stack.sql("SET GLOBAL mandatory_roles = ''");
    else await stack.sql(`DELETE FROM mysql.db WHERE user = '${user}'; FLUSH LOCAL PRIVILEGES`);
    const late = await sqlClient(proxy, account);
    // A session keeps the privileges on its database, so the early one may go on reading and storing.
    await eventually(async () => {
      await early.run(NAME_OF_1).catch(() => {});
      await expect(late.run(NAME_OF_1)).rejects.toThrow("denied");
    });
    await early.run(`USE ${stack.name}`);
    await eventually(() => expect(early.run(NAME_OF_1)).rejects.toThrow("denied"));
  },
);

// This comes last, since for a second after it no session can be cleared of suspicion.
withTemporaryTables(
  "a temporary table stays with its session although somebody clears the counters that show it",
  async ({ stack }) => {
    const { client, connect } = await startBlog(stack);
    await client.warm(NAME_OF_1);
    await client.run("SELECT shadow()");
    await stack.sql("FLUSH LOCAL STATUS");
    expect(await rowsOf(client, NAME_OF_1)).toEqual([{ name: "Private" }]);
    expect(await rowsOf(await connect(), NAME_OF_1)).toEqual(ANN);
  },
);
