// A read sees every write that was acknowledged through the listener. The binlog is frozen here, so that the tailer
// cannot be what makes it so.

import { expect } from "vitest";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({
  ...BLOG,
  schema: `${BLOG.schema};
    CREATE TABLE other (id INT); INSERT INTO other VALUES (1);
    CREATE TABLE audit (id INT); CREATE TRIGGER renames AFTER INSERT ON audit FOR EACH ROW UPDATE author SET name = 'Eve';
    CREATE VIEW people AS SELECT * FROM author;
    CREATE TABLE quick (id INT);
    CREATE FUNCTION renamed() RETURNS INT DETERMINISTIC BEGIN UPDATE author SET name = 'Eve'; RETURN 1; END;
    CREATE VIEW renaming AS SELECT renamed() AS done; CREATE VIEW outer_view AS SELECT done FROM renaming;
    CREATE PROCEDURE rename_all() UPDATE author SET name = 'Eve'`,
});
const RENAME = "UPDATE author SET name = 'Eve' WHERE id = 1";
const TITLES = "SELECT title FROM post WHERE author = 1";
const OTHER = "SELECT id FROM other";

test.for([
  ["a write", [RENAME], NAME_OF_1, true],
  ["a COMMIT", ["BEGIN", RENAME, "COMMIT"], NAME_OF_1, true],
  ["autocommit that is turned on", ["SET autocommit = 0", RENAME, "SET autocommit = 1"], NAME_OF_1, true],
  ["a trigger", ["INSERT INTO audit VALUES (1)"], NAME_OF_1, true],
  ["a cascade", ["DELETE FROM author WHERE id = 1"], TITLES, true],
  ["DDL", ["TRUNCATE post"], TITLES, true],
  ["a table that is named like a modifier", ["INSERT INTO quick VALUES (1)"], "SELECT id FROM quick", true],
  ["the commit of LOAD INDEX", ["BEGIN", RENAME, "LOAD INDEX INTO CACHE other"], NAME_OF_1, false],
  ["a function behind two views", ["SELECT done FROM outer_view"], NAME_OF_1, false],
  ["a view", ["UPDATE people SET name = 'Eve'"], NAME_OF_1, false],
  ["a CALL", ["CALL rename_all()"], NAME_OF_1, false],
  ["several statements", [`DO 1; ${RENAME}`], NAME_OF_1, false],
] as const)("another connection sees %s", async ([, statements, sql, leavesOthers], { stack, mysql, skip }) => {
  skip(
    mysql.flavor === "mariadb" && statements.some((each) => each.startsWith("LOAD INDEX")),
    "It does not commit there.",
  );
  const { proxy, client, connect } = await startBlog(stack);
  const writer = await connect();
  // The first write to a database has its triggers read.
  await writer.run("DELETE FROM audit");
  await client.warm(OTHER);
  const before = await client.warm(sql);
  await proxy.caughtUp();

  stack.relay.freezeBinlog();
  for (const statement of statements) await writer.run(statement);
  const after = await stack.sql(sql);
  expect(after).not.toEqual(before);
  expect(await client.select(sql)).toEqual({ hit: false, rows: after });
  expect((await client.select(OTHER)).hit).toBe(leavesOthers);
});

test("a write is seen from when it is passed on, and not only from its OK", async ({ stack }) => {
  const { client, connect } = await startBlog(stack);
  const absent = "SELECT name FROM author WHERE id = 7";
  await client.warm(absent);
  stack.relay.freezeBinlog();
  const ok = stack.relay.holdReply(/INSERT INTO author/);
  const inserting = (await connect()).run("INSERT INTO author VALUES (7, 'Eve')");
  await ok.reached;
  expect(await client.run(absent)).toEqual([{ name: "Eve" }]);
  ok.release();
  await inserting;
});

const NAME_OF_2 = "SELECT name FROM author WHERE id = 2";

test.for([
  ["an UPDATE by key", RENAME, undefined, true],
  ["a prepared UPDATE", "UPDATE author SET name = ? WHERE author.id IN (?, 9) AND name <> ''", ["Eve", 1], true],
  ["an INSERT of stated keys", "INSERT INTO author VALUES (7, 'Eve'), (8, 'Eve')", undefined, true],
  ["an UPDATE that assigns the key", "UPDATE author SET id = 7 WHERE id = 9", undefined, false],
  ["an UPDATE by another column", "UPDATE author SET name = 'Eve' WHERE name = 'Ann'", undefined, false],
  ["an UPDATE with an OR", `${RENAME} OR name = 'Ann'`, undefined, false],
  ["a REPLACE", "REPLACE INTO author VALUES (7, 'Eve')", undefined, false],
  ["an INSERT of a key that does not fit", "INSERT IGNORE INTO author VALUES (9999999999, 'Eve')", undefined, false],
] as const)(
  "while %s waits for its OK, only the reads that it can change go to MySQL",
  async ([, sql, values, hits], { stack }) => {
    const { proxy, client, connect } = await startBlog(stack);
    const writer = await connect();
    await writer.run("DELETE FROM quick");
    await proxy.caughtUp();
    const reads = [
      NAME_OF_1,
      "SELECT name FROM author WHERE id IN ('007', 2)",
      "SELECT COUNT(*), MAX(name) FROM author",
    ];
    for (const read of [...reads, NAME_OF_2]) await client.warm(read);

    stack.relay.freezeBinlog();
    await stack.sql("INSERT INTO other VALUES (2)");
    const ok = stack.relay.holdReply(/author (SET|VALUES)/);
    const writing = values ? writer.connection.execute(sql, [...values]) : writer.run(sql);
    await ok.reached;
    expect((await client.select(NAME_OF_2)).hit).toBe(hits);
    for (const read of reads) expect(await client.run(read), read).toEqual(await stack.sql(read));
    ok.release();
    await writing;
  },
);

test("a number reaches each text key that equals it", async ({ stack }) => {
  await stack.sql("CREATE TABLE code (s VARCHAR(9) PRIMARY KEY, v INT); INSERT INTO code VALUES ('05', 0)");
  const { proxy, client } = await startBlog(stack);
  await client.run("DELETE FROM quick");
  await proxy.caughtUp();
  await client.warm("SELECT v FROM code WHERE s = '05'");
  stack.relay.freezeBinlog();
  await client.run("UPDATE code SET v = 1 WHERE s = 5");
  expect(await client.run("SELECT v FROM code WHERE s = '05'")).toEqual([{ v: 1 }]);
});

test("a write by key also reaches the rows that it cascades to in its own table", async ({ stack }) => {
  await stack.sql(`CREATE TABLE node (id INT PRIMARY KEY, parent INT, FOREIGN KEY (parent) REFERENCES node (id) ON DELETE CASCADE);
    INSERT INTO node VALUES (1, NULL), (2, 1)`);
  const { proxy, client } = await startBlog(stack);
  await client.run("DELETE FROM quick");
  await proxy.caughtUp();
  await client.warm("SELECT parent FROM node WHERE id = 2");
  stack.relay.freezeBinlog();
  await client.run("DELETE FROM node WHERE id = 1");
  expect(await client.run("SELECT parent FROM node WHERE id = 2")).toEqual([]);
});

test("every worker sees a write that came through any of them", async ({ stack }) => {
  const account = await createAccount(stack);
  const proxy = await stack.start({ sql: SQL_LISTENER, workers: 2 });
  // Connections go to the workers in turn.
  const clients = [await sqlClient(proxy, account), await sqlClient(proxy, account)];
  for (const client of clients) await client.warm(NAME_OF_1);

  stack.relay.freezeBinlog();
  await clients[0]?.run(RENAME);
  for (const client of clients) expect(await client.run(NAME_OF_1)).toEqual([{ name: "Eve" }]);
});

test.for([
  ["strong", [{ name: "Eve" }]],
  ["own-writes", [{ name: "Ann" }]],
] as const)(
  "under consistency: %s, a write from elsewhere reads as %j at once",
  async ([consistency, rows], { stack }) => {
    const { client } = await startBlog(stack, { consistency });
    await client.warm(NAME_OF_1);
    stack.relay.freezeBinlog();
    await stack.sql(RENAME);
    expect(await client.run(NAME_OF_1)).toEqual(rows);
  },
);
