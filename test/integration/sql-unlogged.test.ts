// A write under `sql_log_bin=0` never reaches the tailer. If it went through the MySQL listener, no cache stays stale.

import { Redis } from "ioredis";
import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { flavorSpec } from "../support/servers/mysql-flavors.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({
  schema: `${BLOG.schema}; CREATE TABLE other (id INT PRIMARY KEY); INSERT INTO other VALUES (1)`,
  caches: [
    { name: "author", key: "author:{id}", query: "SELECT * FROM author WHERE id = :id" },
    { name: "other", key: "other:{id}", query: "SELECT id FROM other WHERE id = :id" },
    { name: "profile", key: "profile:{id}", secondDelete: false, watch: [{ table: "author" }] },
  ],
});
const RENAME = "UPDATE author SET name = 'Eve' WHERE id = 1";
const EVE = [{ name: "Eve" }];

test.for([
  ["a write", ["SET sql_log_bin = 0", RENAME], true],
  ["a transaction", ["SET @off = 0", "SET @@session.sql_log_bin = @off", "BEGIN", RENAME, "COMMIT"], true],
  ["several statements", [`SET sql_log_bin = 0; ${RENAME}; SET sql_log_bin = 1`], false],
] as const)("every cache sees %s that is not logged", async ([, statements, sparesOthers], { stack }) => {
  const { proxy, client } = await startBlog(stack);
  const admin = await sqlClient(proxy, { user: "root", database: stack.name, multipleStatements: true });
  const redis = new Redis(stack.redis.url);
  onTestFinished(() => redis.disconnect());
  // The first write to a database has its triggers read.
  await admin.run("DELETE FROM other WHERE id = 0");
  await Promise.all([client.warm(NAME_OF_1), proxy.warm("author", 1), proxy.warm("other", 1)]);
  await redis.set("profile:1", "Ann");

  for (const statement of statements) await admin.run(statement);
  expect(await client.run(NAME_OF_1)).toEqual(EVE);
  expect(await client.warm(NAME_OF_1)).toEqual(EVE);
  expect((await proxy.read("author", 1)).text).toContain("Eve");
  await eventually(async () => expect(await redis.get("profile:1")).toBeNull());
  expect((await proxy.read("other", 1)).outcome === "hit").toBe(sparesOthers);
});

test.skipIf(flavorSpec().flavor === "5.7")(
  "a write is seen if init_connect has turned the binlog off",
  async ({ stack, mysql }) => {
    const writer = await createAccount(stack, "writer");
    await stack.sql(
      `GRANT ${flavorSpec().flavor === "mariadb" ? "BINLOG ADMIN" : "SESSION_VARIABLES_ADMIN"} ON *.* TO ${writer.user}`,
    );
    const { proxy, client } = await startBlog(stack);
    await client.warm(NAME_OF_1);
    await mysql.sql("SET GLOBAL init_connect = 'SET sql_log_bin = 0'");
    try {
      await (await sqlClient(proxy, writer)).run(RENAME);
    } finally {
      await mysql.sql("SET GLOBAL init_connect = ''");
    }
    expect(await client.warm(NAME_OF_1)).toEqual(EVE);
  },
);

test("DDL that is not logged has the caches of its table derived again", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  const admin = await sqlClient(proxy, { user: "root", database: stack.name });
  await Promise.all([client.warm("SELECT * FROM author WHERE id = 1"), proxy.warm("author", 1)]);
  await admin.run("SET sql_log_bin = 0");
  await admin.run("ALTER TABLE author ADD age INT DEFAULT 30 FIRST");
  expect(await client.warm("SELECT * FROM author WHERE id = 1")).toEqual([{ age: 30, id: 1, name: "Ann" }]);
  await eventually(async () => expect((await proxy.warm("author", 1)).text).toContain('"age":30'));
});

test("a REVOKE that is not logged ends the hits at once, and leaves the configured caches warm", async ({ stack }) => {
  const { proxy, client, account } = await startBlog(stack);
  const admin = await sqlClient(proxy, { user: "root", database: stack.name });
  await stack.sql(`GRANT SELECT ON post TO ${account.user}`);
  await Promise.all([client.warm(NAME_OF_1), proxy.warm("author", 1)]);
  await admin.run("SET sql_log_bin = 0");
  await admin.run(`REVOKE ALL ON ${stack.name}.* FROM ${account.user}`);
  await client.run(`USE ${stack.name}`);
  await expect(client.run(NAME_OF_1)).rejects.toThrow("denied");
  await client.warm("SELECT id FROM post");
  await expect(client.run(NAME_OF_1)).rejects.toThrow("denied");
  expect((await proxy.read("author", 1)).outcome).toBe("hit");
});

test("a write that is not logged while Redis is away is made up for when Redis is back", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  const admin = await sqlClient(proxy, { user: "root", database: stack.name });
  await Promise.all([client.warm(NAME_OF_1), proxy.warm("author", 1)]);
  await admin.run("SET sql_log_bin = 0");
  stack.redis.signal("SIGSTOP");
  await admin.run(RENAME);
  expect(await client.run(NAME_OF_1)).toEqual(EVE);
  stack.redis.signal("SIGCONT");
  expect(await client.warm(NAME_OF_1)).toEqual(EVE);
  expect((await proxy.warm("author", 1)).text).toContain("Eve");
});
