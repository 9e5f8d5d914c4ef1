// What the MySQL listener caches, and what removes it.

import { expect } from "vitest";
import { listening } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { freePort } from "../support/servers/free-port.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(BLOG);
const JOINED = "SELECT title, name FROM post JOIN author ON author.id = post.author WHERE post.id = ";

test("a write from elsewhere removes only the entries that it can change", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  const cases: [sql: string, values: unknown[] | undefined, survives: boolean][] = [
    ["SELECT title FROM post WHERE id = 1", undefined, true],
    ["SELECT title FROM post WHERE id = '2'", undefined, false],
    ["SELECT title FROM post WHERE id = 2.0", undefined, false],
    ["SELECT title FROM post WHERE id IN (1, 3, 9)", undefined, true],
    ["SELECT title FROM post WHERE id IN (1, 2)", undefined, false],
    ["SELECT title FROM post WHERE id BETWEEN 100 AND 200", undefined, true],
    ["SELECT id FROM post WHERE title = 'NÉW'", undefined, false],
    ["SELECT id FROM post WHERE title = 'other'", undefined, true],
    ["SELECT COUNT(*) FROM post", undefined, true],
    ["SELECT title FROM post WHERE id = ?", [1], true],
    ["SELECT title FROM post WHERE id = ?", ["2"], false],
    ["SELECT title FROM post WHERE id IN (?, ?)", [3, 2], false],
    [`${JOINED}1`, undefined, true],
    [`${JOINED}3`, undefined, false],
    ["SELECT name FROM byline WHERE id = 3", undefined, false],
  ];
  await eventually(async () => {
    const hits: boolean[] = [];
    for (const [sql, values] of cases) hits.push((await client.select(sql, values)).hit);
    expect(cases.filter((_, index) => !hits[index])).toEqual([]);
  });

  await stack.sql("UPDATE post SET title = 'new' WHERE id = 2; UPDATE author SET name = 'Eve' WHERE id = 2");
  await proxy.caughtUp();
  for (const [sql, values, survives] of cases)
    expect(await client.select(sql, values), `${sql} ${values?.join()}`).toEqual({
      hit: survives,
      rows: await stack.sql(sql, values),
    });
});

test("DDL empties the entries of its table, and the shape is analysed again", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  const byline = "SELECT name FROM byline WHERE id = 1";
  for (const sql of [NAME_OF_1, byline, "SELECT * FROM post WHERE id = 1"]) await client.warm(sql);

  await stack.sql("ALTER TABLE post ADD extra INT DEFAULT 7 FIRST");
  await proxy.caughtUp();
  expect((await client.select(NAME_OF_1)).hit).toBe(true);
  expect(await client.warm("SELECT * FROM post WHERE id = 1")).toMatchObject([{ extra: 7 }]);

  await stack.sql("CREATE OR REPLACE VIEW byline AS SELECT id, title AS name FROM post");
  await proxy.caughtUp();
  expect(await client.warm(byline)).toEqual([{ name: "a" }]);
  await stack.sql("UPDATE post SET title = 'new' WHERE id = 1");
  await proxy.caughtUp();
  expect((await client.select(byline)).rows).toEqual([{ name: "new" }]);
});

test("a fill that stalls across a write is not stored, and another client does not wait for it", async ({ stack }) => {
  const { proxy, client, connect } = await startBlog(stack);
  const other = await connect();
  await client.warm("SELECT name FROM author WHERE id = 2");
  const oldRow = stack.relay.holdReply(/author WHERE id = 1/);
  const stalled = client.run(NAME_OF_1);
  await oldRow.reached;
  expect(await other.select(NAME_OF_1)).toEqual({ hit: false, rows: [{ name: "Ann" }] });

  await stack.sql("UPDATE author SET name = 'Eve' WHERE id = 1");
  await proxy.caughtUp();
  oldRow.release();
  await stalled;
  expect(await other.warm(NAME_OF_1)).toEqual([{ name: "Eve" }]);
});

test("what may change with no write to the binlog is never a hit", async ({ stack }) => {
  await stack.sql(`CREATE TABLE heap (id INT) ENGINE=MEMORY; CREATE VIEW now AS SELECT id, NOW() AS at FROM post;
    CREATE FUNCTION unity() RETURNS INT NO SQL RETURN 1; CREATE TABLE sessions (id INT)`);
  const { client } = await startBlog(stack, { never: ["sessions"] });
  const never = [
    "SELECT id, RAND() < 2 FROM post",
    "SELECT id, CURRENT_DATE FROM post",
    "SELECT id, @x FROM post",
    "SELECT unity() FROM post",
    "SELECT SQL_NO_CACHE id FROM post",
    "SELECT id FROM post FOR UPDATE",
    "SELECT id FROM heap",
    "SELECT id FROM now",
    "SELECT id FROM sessions",
    "SELECT id / 0 FROM post",
    "SELECT COUNT(*) FROM information_schema.TABLES WHERE TABLE_NAME = 'post'",
  ];
  // Each round ends once a shape that came after them is cached, so they have all been analysed by then.
  for (const column of ["id", "title"]) {
    for (const sql of [...never, ...never]) expect((await client.select(sql)).hit, sql).toBe(false);
    await client.warm(`SELECT ${column} FROM post WHERE author = 1`);
  }
  for (const sql of [...never, ...never]) expect((await client.select(sql)).hit, sql).toBe(false);
});

test("however many shapes a table has, the tailer covers few rules for it", async ({ stack }) => {
  const columns = Array.from({ length: 60 }, (_, index) => `c${index}`);
  await stack.sql(
    `CREATE TABLE wide (${columns.map((name) => `${name} INT DEFAULT 0`).join()}); INSERT INTO wide () VALUES ()`,
  );
  const { proxy, client } = await startBlog(stack);
  const shapes = columns.map((name) => `SELECT c0 FROM wide WHERE ${name} = 0`);
  for (const sql of [...shapes, ...shapes]) await client.run(sql);
  for (const sql of shapes) await client.warm(sql);
  expect(await stack.redis.client.zcard("cachetail:{sql}:rules")).toBe(33);

  await stack.sql("UPDATE wide SET c0 = 1");
  await proxy.caughtUp();
  for (const sql of shapes.slice(1)) expect(await client.run(sql), sql).toEqual([{ c0: 1 }]);
});

test("a lookup that has no index is never run", async ({ stack }) => {
  await stack.sql("ALTER TABLE post DROP FOREIGN KEY by_author; ALTER TABLE post DROP INDEX author");
  const { proxy, client } = await startBlog(stack);
  await client.warm(`${JOINED}1`);
  await stack.sql("UPDATE author SET name = 'Eve' WHERE id = 1");
  await proxy.caughtUp();
  expect((await client.select(`${JOINED}1`)).rows).toEqual([{ title: "a", name: "Eve" }]);
  expect(stack.relay.count(/SELECT DISTINCT \* FROM/)).toBe(0);
});

test("a new tailer goes on with the entries in Redis", async ({ stack }) => {
  const inRedis = { sql: SQL_LISTENER, nearCache: false };
  const account = await createAccount(stack);
  const first = await stack.embed(inRedis);
  const early = await sqlClient(first, account);
  for (const id of [1, 3]) await early.warm(`${JOINED}${id}`);
  await first.stop();
  await stack.sql("UPDATE author SET name = 'Eve' WHERE id = 2");

  const proxy = await stack.embed(inRedis);
  const client = await sqlClient(proxy, account);
  expect(await client.warm(`${JOINED}1`)).toEqual([{ title: "a", name: "Ann" }]);
  expect(await proxy.metric("cachetail_fills_total", { cache: "sql" })).toBe(0);
  expect((await client.select(`${JOINED}3`)).rows).toEqual([{ title: "c", name: "Eve" }]);
});

test("observe counts the hits that there would be, and stores no row", async ({ stack }) => {
  const proxy = await stack.embed({ sql: { ...SQL_LISTENER, observe: true }, nearCache: false });
  const client = await sqlClient(proxy, await createAccount(stack));
  await client.warm(NAME_OF_1);
  await stack.sql("SET sql_log_bin = 0; UPDATE author SET name = 'Eve'; SET sql_log_bin = 1");
  expect(await client.select(NAME_OF_1)).toEqual({ hit: true, rows: [{ name: "Eve" }] });
  const entries = await stack.redis.client.keys("*:entry:*");
  const stored = await Promise.all(entries.map((entry) => stack.redis.client.hvals(entry)));
  expect(stored).not.toEqual([]);
  expect(stored.join()).not.toContain("Ann");
});

test("without Redis, even at its start, the listener is a plain relay", async ({ stack }) => {
  const account = await createAccount(stack);
  const child = stack.spawn(["run"], { sql: SQL_LISTENER, redis: { url: `redis://127.0.0.1:${await freePort()}` } });
  const client = await sqlClient(await listening(child), account);
  for (let reads = 0; reads < 3; reads++)
    expect(await client.select(NAME_OF_1)).toEqual({ hit: false, rows: [{ name: "Ann" }] });
});
