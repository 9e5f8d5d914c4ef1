// A REPEATABLE READ transaction gets hits, and all its reads still show one snapshot.

import { afterEach, expect } from "vitest";
import { eventually } from "../support/eventually.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import type { SqlClient } from "../support/sql-client.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({
  ...BLOG,
  schema: `${BLOG.schema};
    CREATE TABLE part (id INT PRIMARY KEY) PARTITION BY RANGE (id) (PARTITION low VALUES LESS THAN (10))`,
});
const NAME_OF_2 = "SELECT name FROM author WHERE id = 2";
const [ANN, BOB, EVE] = [[{ name: "Ann" }], [{ name: "Bob" }], [{ name: "Eve" }]];
const RENAME_ALL = "UPDATE author SET name = 'Eve'";
const SPRING = {
  before: ["SET SESSION TRANSACTION READ ONLY", "SET autocommit=0", "SELECT @@session.autocommit"],
  after: ["COMMIT", "SET autocommit=1", "SET SESSION TRANSACTION READ WRITE"],
};
const OF_CLIENTS =
  /^(START|BEGIN|COMMIT|ROLLBACK|SET (SESSION )?TRANSACTION|SET autocommit|SET NAMES|SELECT (name|@@session))/;

/** A cachetail that stops would wait for their transactions. */
const clients: SqlClient[] = [];
afterEach(() => clients.splice(0).forEach(({ connection }) => connection.destroy()));

async function start(stack: Stack, settings: object = {}) {
  const blog = await startBlog(stack, settings);
  const { client } = blog;
  clients.push(client);
  await client.warm(NAME_OF_1);
  const run = async (...statements: string[]) => {
    for (const sql of statements) await client.run(sql);
  };
  /** Begins transactions until the first read of one is a hit. A busy machine can make a read give up its wait. */
  const beginWithHit = (...before: string[]) =>
    eventually(async () => {
      await run("ROLLBACK", ...before);
      expect(await client.select(NAME_OF_1)).toEqual({ hit: true, rows: ANN });
    });
  const openTransactions = async () =>
    (await stack.sql(`SHOW ENGINE INNODB STATUS`)).flatMap(
      ({ Status }) => String(Status).match(/read view will not/g) ?? [],
    );
  return { ...blog, run, beginWithHit, openTransactions };
}

test.for([
  [["BEGIN"]],
  [["SET autocommit = 0"]],
  [SPRING.before],
  [["SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", "START TRANSACTION READ ONLY"]],
])("after %j and a hit, a miss shows the same snapshot and is not kept", async ([before = []], { stack }) => {
  const { proxy, client, connect, beginWithHit } = await start(stack);
  await beginWithHit(...before);
  await stack.sql(RENAME_ALL);
  await proxy.caughtUp();
  expect(await client.select(NAME_OF_2)).toEqual({ hit: false, rows: BOB });
  const other = await connect();
  for (const sql of [NAME_OF_1, NAME_OF_2]) expect(await other.warm(sql)).toEqual(EVE);
  // These values are newer than the snapshot.
  expect([await client.run(NAME_OF_1), await client.run(NAME_OF_2)]).toEqual([ANN, BOB]);
});

test("a value that a commit in the snapshot has changed is no hit, though the tailer has not seen that", async ({
  stack,
}) => {
  const { client, run, beginWithHit } = await start(stack);
  await beginWithHit("BEGIN");
  await run("COMMIT");
  stack.relay.freezeBinlog();
  await stack.sql(RENAME_ALL);
  await run("BEGIN");
  expect([await client.run(NAME_OF_1), await client.run(NAME_OF_2)]).toEqual([EVE, EVE]);
});

test("an application that only reads in transactions fills the cache, and hits after a first read that missed", async ({
  stack,
}) => {
  const { client, run } = await start(stack);
  let limit = 1;
  await eventually(async () => {
    await run("COMMIT", "BEGIN", `${NAME_OF_1} LIMIT ${limit++}`);
    expect(await client.select("SELECT title FROM post WHERE id = 3")).toEqual({ hit: true, rows: [{ title: "c" }] });
  });
});

test.for([
  "SELECT name FROM author WHERE 1 = 0",
  "SELECT COUNT(*) FROM author WHERE 1 = 0",
  "SELECT name FROM author WHERE id = 1 LIMIT 0",
  "SELECT name FROM author WHERE id = NULL",
  "SELECT name FROM author WHERE id = 1 AND id = 2",
  "SELECT id FROM part WHERE id = 50",
  "SELECT id FROM post WHERE id = 1 FOR UPDATE",
])("%s opens no snapshot", async (sql, { stack }) => {
  const { client, run, beginWithHit } = await start(stack);
  if (!sql.includes("FOR UPDATE")) await client.warm(sql);
  await beginWithHit("BEGIN");
  await run("COMMIT", "BEGIN", sql);
  await stack.sql(RENAME_ALL);
  expect(await client.run(NAME_OF_1)).toEqual(EVE);
});

test("a search for an absent key is a hit, and opens the snapshot", async ({ stack }) => {
  const { client, run } = await start(stack);
  await eventually(async () => {
    await run("COMMIT", "BEGIN");
    expect(await client.select("SELECT name FROM author WHERE id = 9")).toEqual({ hit: true, rows: [] });
  });
  await stack.sql(RENAME_ALL);
  expect(await client.run(NAME_OF_2)).toEqual(BOB);
});

test("a flush after the snapshot keeps a result of that snapshot out of the cache", async ({ stack }) => {
  const { proxy, client, connect, beginWithHit } = await start(stack);
  await beginWithHit("BEGIN");
  // Logged as a statement, the write names no row.
  await stack.sql(`SET binlog_format = STATEMENT; ${RENAME_ALL}; SET binlog_format = ROW`);
  await proxy.caughtUp();
  const other = await connect();
  await eventually(async () => expect(await other.run(NAME_OF_1)).toEqual(EVE));
  expect(await client.run(NAME_OF_2)).toEqual(BOB);
  expect(await other.run(NAME_OF_2)).toEqual(EVE);
});

test.for([
  ["Spring's statements cost MySQL the snapshot and its end", {}, [...SPRING.before, NAME_OF_1, ...SPRING.after], 2],
  [
    "with readOnlyTransactions they cost nothing",
    { readOnlyTransactions: true },
    [...SPRING.before, NAME_OF_1, ...SPRING.after],
    0,
  ],
  [
    "nor does Go's READ COMMITTED",
    {},
    ["SET TRANSACTION ISOLATION LEVEL READ COMMITTED", "START TRANSACTION", NAME_OF_1, "COMMIT"],
    0,
  ],
  ["nor does a SET that changes nothing", {}, ["SET NAMES utf8mb4", NAME_OF_1], 0],
] as const)("%s", async ([, settings, statements, cost], { stack }) => {
  const { client, run, openTransactions } = await start(stack, settings);
  await eventually(async () => {
    await run(...statements);
    // The end of a transaction that only read is sent at once, though the client does not wait for it.
    await eventually(async () => expect(await openTransactions()).toEqual([]));
    const before = stack.relay.count(OF_CLIENTS);
    await run(...statements);
    await eventually(async () => expect(await openTransactions()).toEqual([]));
    expect(stack.relay.count(OF_CLIENTS) - before).toBe(cost);
  });
  expect(await client.run("SELECT @@autocommit + 0 AS a")).toEqual([{ a: 1 }]);
});

test("a write after statements that were held back runs as they said", async ({ stack }) => {
  const { client, run } = await start(stack);
  for (let times = 0; times < 3; times++) {
    await run("SET SESSION TRANSACTION READ ONLY");
    await expect(client.run(RENAME_ALL)).rejects.toThrow("READ ONLY");
    await run(
      "SET SESSION TRANSACTION READ WRITE",
      NAME_OF_1,
      "SET autocommit = 0",
      RENAME_ALL,
      "ROLLBACK",
      "SET autocommit = 1",
    );
    await run(NAME_OF_1, "BEGIN", "SAVEPOINT s", NAME_OF_1, RENAME_ALL, "ROLLBACK TO s", "COMMIT", NAME_OF_1);
    expect(await stack.sql(NAME_OF_1)).toEqual(ANN);
  }
});

test("with autocommit off, a savepoint and a lock that the flags do not show are kept, and freed", async ({
  stack,
}) => {
  await stack.sql("CREATE VIEW constant AS SELECT 1 AS n");
  const { run, beginWithHit } = await start(stack);
  await beginWithHit("SET autocommit = 0");
  await run("COMMIT", "COMMIT", "SAVEPOINT s", NAME_OF_1, RENAME_ALL, "ROLLBACK TO s", "COMMIT");
  expect(await stack.sql(NAME_OF_1)).toEqual(ANN);
  await run("COMMIT", "SELECT n FROM constant", "COMMIT");
  await stack.sql("SET lock_wait_timeout = 5; DROP VIEW constant");
});

test("the answer to a comment after a semicolon is not taken for that of the statement", async ({ stack }) => {
  const { client, run } = await start(stack);
  const results = async (sql: string) => [await client.run(sql)].flat().length;
  await run("COMMIT");
  expect([await results("COMMIT; -- done"), await results(`${NAME_OF_1}; -- done`)]).toEqual([2, 2]);
  await client.warm(NAME_OF_1);
  expect(await results("COMMIT")).toBe(1);
});

test("a write waits for the statements that were held back, and is not sent if they fail", async ({ stack }) => {
  const { client, run } = await start(stack);
  await run("SET autocommit = 0", "SET autocommit = 1", "SET autocommit = 0");
  const replay = stack.relay.holdReply(/^SET autocommit = 0/);
  const writing = client.run(RENAME_ALL);
  await replay.reached;
  await stack.sql(`KILL ${client.connection.threadId}`);
  stack.relay.cutAll();
  await expect(writing).rejects.toThrow(/closed|lost|ECONNRESET/);
  expect(stack.relay.count(/^UPDATE author/)).toBe(0);
});

test("a PREPARE that has been seen reaches MySQL only for a miss, and keeps its database", async ({ stack }) => {
  const { client, account } = await start(stack);
  const other = `${stack.name}_other`;
  await stack.sql(`CREATE DATABASE ${other}; CREATE TABLE ${other}.author LIKE author;
    GRANT SELECT ON ${other}.* TO ${account.user}`);
  const sql = "SELECT name FROM author WHERE id = ?";
  const prepares = async () => Number((await stack.sql("SHOW GLOBAL STATUS LIKE 'Com_stmt_prepare'"))[0]?.Value);
  await eventually(async () => {
    client.connection.unprepare(sql);
    const before = await prepares();
    expect(await client.select(sql, [1])).toEqual({ hit: true, rows: ANN });
    expect(await prepares()).toBe(before);
  });
  const statement = await client.connection.prepare(sql);
  await client.run(`USE ${other}`);
  expect((await statement.execute([2]))[0]).toEqual(BOB);
});

test("a statement whose table has gone since its PREPARE fails as on MySQL, and works when it is back", async ({
  stack,
}) => {
  const { proxy, client } = await start(stack);
  const sql = "SELECT title FROM post WHERE id = ?";
  await client.warm(sql, [1]);
  await eventually(async () => {
    client.connection.unprepare(sql);
    expect(await client.connection.prepare(sql)).toHaveProperty(
      "statement.id",
      expect.toSatisfy((id) => id > 1 << 30),
    );
  });
  await stack.sql("RENAME TABLE post TO gone");
  await proxy.caughtUp();
  await expect(client.select(sql, [1])).rejects.toThrow("doesn't exist");
  await stack.sql("RENAME TABLE gone TO post");
  expect((await client.select(sql, [1])).rows).toEqual([{ title: "a" }]);
});
