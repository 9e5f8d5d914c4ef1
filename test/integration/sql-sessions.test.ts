// The MySQL listener answers each session as MySQL would: by its account, its settings and its transaction.

import { expect } from "vitest";
import { eventually } from "../support/eventually.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(BLOG);
const [ANN, EVE] = [[{ name: "Ann" }], [{ name: "Eve" }]];
const RENAME = "UPDATE author SET name = 'Eve' WHERE id = 1";

test("sessions share entries only under the same settings", async ({ stack }) => {
  const { client, connect } = await startBlog(stack);
  const sql = "SELECT FROM_UNIXTIME(id) + 0 AS at, id / 3 AS third FROM author WHERE id = 1";
  const usual = await client.warm(sql);
  expect(await (await connect()).select(sql)).toEqual({ hit: true, rows: usual });
  for (const setting of ["time_zone = '+05:00'", "div_precision_increment = 1", "sql_select_limit = 0"]) {
    const other = await connect();
    await other.run(`SET ${setting}`);
    expect(await other.warm(sql), setting).not.toEqual(usual);
  }
});

test("an account that MySQL would refuse gets no hit, and a REVOKE ends the hits of new sessions", async ({
  stack,
}) => {
  const stranger = await createAccount(stack, "other");
  await stack.sql(
    `REVOKE ALL ON ${stack.name}.* FROM ${stranger.user}; GRANT SELECT ON ${stack.name}.post TO ${stranger.user}`,
  );
  const { proxy, client, account, connect } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  await expect((await sqlClient(proxy, stranger)).run(NAME_OF_1)).rejects.toThrow("denied");

  await stack.sql(`GRANT SELECT ON *.* TO ${account.user}; REVOKE SELECT ON ${stack.name}.* FROM ${account.user}`);
  await proxy.caughtUp();
  const privileged = await connect();
  await stack.sql(`REVOKE SELECT ON *.* FROM ${account.user}`);
  await proxy.caughtUp();
  // A session keeps its global privileges, so it fills the entry again.
  expect(await privileged.warm(NAME_OF_1)).toEqual(ANN);
  await expect((await connect()).run(NAME_OF_1)).rejects.toThrow("denied");
});

test("a transaction hits only where it has no write or lock of its own", async ({ stack }) => {
  const { client, account } = await startBlog(stack);
  // On MariaDB, a change of user leaves other settings than the login did.
  await client.connection.changeUser(account);
  await client.warm(NAME_OF_1);
  const COMMITTED = "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED";
  const cases: [before: string[], hit: boolean][] = [
    [["BEGIN", "SAVEPOINT s"], false],
    [["SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "BEGIN"], true],
    [[COMMITTED, "BEGIN"], true],
    [[COMMITTED, "SET autocommit = 0"], true],
    [["BEGIN", COMMITTED], false],
    [[COMMITTED, "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE", "BEGIN"], false],
    [[COMMITTED, "BEGIN", "UPDATE post SET title = 'x'"], false],
    [[COMMITTED, "BEGIN", "SELECT id FROM post FOR UPDATE"], false],
    [["SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED"], false],
    [["LOCK TABLES author READ"], false],
    [["CREATE TEMPORARY TABLE scratch (id INT)"], false],
    [[], true],
  ];
  for (const [before, hit] of cases) {
    for (const sql of before) await client.run(sql);
    expect(await client.select(NAME_OF_1), before.join("; ")).toEqual({ hit, rows: ANN });
    await client.connection.changeUser(account);
  }
});

test("a READ ONLY transaction may hit if that is allowed, and never stores an old row of its snapshot", async ({
  stack,
}) => {
  const { proxy, client, connect } = await startBlog(stack, { readOnlyTransactions: true });
  await client.warm(NAME_OF_1);
  await client.run("START TRANSACTION READ ONLY");
  expect(await client.select(NAME_OF_1)).toEqual({ hit: true, rows: ANN });
  await client.run("SELECT SQL_NO_CACHE id FROM post");
  await stack.sql(RENAME);
  await proxy.caughtUp();
  expect(await client.select(NAME_OF_1)).toEqual({ hit: false, rows: ANN });
  expect(await (await connect()).warm(NAME_OF_1)).toEqual(EVE);
  await client.run("COMMIT");
});

test("what asks about the last statement is right after a hit", async ({ stack }) => {
  const { client } = await startBlog(stack);
  for (const sql of [
    "SELECT id FROM post",
    "SELECT id FROM post ORDER BY id LIMIT 1, 1",
    "SELECT id FROM post WHERE id = 9",
  ]) {
    await client.warm(sql);
    for (const question of ["SELECT FOUND_ROWS()", "SELECT ROW_COUNT()", "SHOW WARNINGS", "SELECT @@warning_count"]) {
      const answerAfter = async (select: string, hit: boolean) => {
        await client.run("DO 1 / 0");
        expect((await client.select(select)).hit).toBe(hit);
        return client.run(question);
      };
      const fromMysql = await answerAfter(sql.replace("SELECT id", "SELECT id, @x"), false);
      expect(await answerAfter(sql, true), `${question} after ${sql}`).toEqual(fromMysql);
    }
  }
});

test("a transaction that a hit began outlasts a SELECT that is refused", async ({ stack }) => {
  const reader = await createAccount(stack, "reader");
  await stack.sql(`REVOKE ALL ON ${stack.name}.* FROM ${reader.user}; GRANT SELECT ON author TO ${reader.user}`);
  const { proxy, client: owner } = await startBlog(stack);
  const client = await sqlClient(proxy, reader);
  await owner.warm("SELECT id FROM post");
  await client.run("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
  await client.warm(NAME_OF_1);

  await client.run("SET autocommit = 0");
  expect((await client.select(NAME_OF_1)).hit).toBe(true);
  await expect(client.run("SELECT id FROM post")).rejects.toThrow("denied");
  await expect(client.run("SET TRANSACTION READ ONLY")).rejects.toThrow("while a transaction is in progress");
  await client.run("COMMIT");
});

test("a client that only hits outlasts MySQL's idle timeout", async ({ stack }) => {
  const { client, connect } = await startBlog(stack);
  const idle = await connect();
  await client.run("SET wait_timeout = 2");
  await client.warm(NAME_OF_1);
  await idle.run("SET wait_timeout = 3");
  await eventually(async () => {
    await client.run(NAME_OF_1);
    expect(
      await stack.sql("SELECT id FROM information_schema.PROCESSLIST WHERE id = ?", [idle.connection.threadId]),
    ).toEqual([]);
  });
  expect(await client.run("SELECT CONNECTION_ID() AS id")).toEqual([{ id: client.connection.threadId }]);
});

test("a REVOKE also ends the hits of a range that holds no value", async ({ stack }) => {
  const { proxy, client, account } = await startBlog(stack);
  const emptyRange = "SELECT id FROM post WHERE id BETWEEN 9 AND 3";
  await client.warm(emptyRange);
  await stack.sql(`REVOKE ALL ON ${stack.name}.* FROM ${account.user}; GRANT SELECT ON post TO ${account.user}`);
  await client.run(`USE ${stack.name}`);
  await proxy.caughtUp();
  await client.warm(emptyRange);
  await stack.sql(`REVOKE SELECT ON post FROM ${account.user}`);
  await proxy.caughtUp();
  await expect(client.run(emptyRange)).rejects.toThrow("denied");
});
