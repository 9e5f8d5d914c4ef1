// The MySQL listener's settings change under open connections.

import { expect } from "vitest";
import { type Running, type Settings, save } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { connectThrough, createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(BLOG);
const [ANN, NEW] = [[{ name: "Ann" }], [{ name: "New" }]];
const TITLE_OF_1 = "SELECT title FROM post WHERE id = 1";
const UNLOGGED = "SET sql_log_bin = 0; UPDATE author SET name = 'New' WHERE id = 1; SET sql_log_bin = 1";

async function reload(stack: Stack, proxy: Running & { file: string }, sql: Settings, others: Settings = {}) {
  const wanted = proxy.logs("reloaded").length + Number(others.workers ?? 1);
  save(proxy.file, stack.settings({ sql: { ...SQL_LISTENER, ...sql }, maxStaleness: "30s", ...others }));
  await eventually(() => expect(proxy.logs("reloaded")).toHaveLength(wanted));
  expect(proxy.logs("changed settings need a restart")).toEqual([]);
}

test.for([{ observe: true }, { never: ["*"] }, { ttl: "1m" }])(
  "after %j, an open connection and its prepared statement get no result that was cached before",
  async (change, { stack }) => {
    const { proxy, client } = await startBlog(stack);
    const prepared = "SELECT name FROM author WHERE id = ?";
    await client.warm(NAME_OF_1);
    await client.warm(prepared, [1]);
    await stack.sql(UNLOGGED);
    expect(await client.run(NAME_OF_1)).toEqual(ANN);
    await reload(stack, proxy, change);
    for (let times = 0; times < 5; times++) {
      expect(await client.run(NAME_OF_1)).toEqual(NEW);
      expect((await client.select(prepared, [1])).rows).toEqual(NEW);
    }
  },
);

test("sql.never stops the hits of one table, and gives them back", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  await reload(stack, proxy, { never: ["author"] });
  await client.warm(TITLE_OF_1);
  await eventually(async () => {
    expect((await client.select(NAME_OF_1)).hit).toBe(false);
    expect((await proxy.get("/v1/queries")).text).toContain("which is in sql.never");
  });
  await reload(stack, proxy, {});
  expect(await client.warm(NAME_OF_1)).toEqual(ANN);
});

test.for([true, false])("a fill that began under observe: %s is kept in its own form", async (observe, { stack }) => {
  const { proxy, client, connect } = await startBlog(stack, { observe });
  const nameOf2 = NAME_OF_1.replace("1", "2");
  await client.warm(NAME_OF_1);
  const held = stack.relay.holdReply(/WHERE id = 2/);
  const filling = client.run(nameOf2);
  await held.reached;
  await reload(stack, proxy, { observe: !observe });
  held.release();
  expect(await filling).toEqual([{ name: "Bob" }]);
  await reload(stack, proxy, { observe: false });
  expect(await (await connect()).warm(nameOf2)).toEqual([{ name: "Bob" }]);
});

test("a transaction keeps its snapshot and its writes when the cache is turned off in it", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  await eventually(async () => {
    await client.run("ROLLBACK");
    await client.run("BEGIN");
    expect((await client.select(NAME_OF_1)).hit).toBe(true);
  });
  await stack.sql("UPDATE author SET name = 'New'");
  await reload(stack, proxy, { observe: true });
  expect(await client.run(NAME_OF_1)).toEqual(ANN);
  await client.run("DELETE FROM post");
  await client.run("ROLLBACK");
  expect(await stack.sql("SELECT id FROM post")).toHaveLength(3);
});

test("a stricter sql.consistency holds at once, across processes too", async ({ stack }) => {
  const first = await startBlog(stack, { consistency: "bounded" });
  const second = await startBlog(stack, { consistency: "bounded" }, first.account);
  for (const { proxy } of [first, second]) await reload(stack, proxy, { consistency: "own-writes" });
  for (const { client } of [first, second]) for (const sql of [NAME_OF_1, TITLE_OF_1]) await client.warm(sql);
  const thaw = stack.relay.freezeBinlog();
  await first.client.run("UPDATE author SET name = 'New' WHERE id = 1");
  for (const { client } of [second, first]) expect(await client.run(NAME_OF_1)).toEqual(NEW);

  await stack.sql("UPDATE post SET title = 'direct'");
  // The reload's check of the caches waits for the binlog, but the listener's settings do not.
  save(second.proxy.file, stack.settings({ sql: { ...SQL_LISTENER, consistency: "strong" }, maxStaleness: "30s" }));
  await eventually(async () => expect(await second.client.run(TITLE_OF_1)).toEqual([{ title: "direct" }]));
  thaw();
});

test("sql.readOnlyTransactions turns the snapshot off and on", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  const snapshotsOfHit = async () => {
    const before = stack.relay.count(/CONSISTENT SNAPSHOT/);
    await eventually(async () => {
      await client.run("START TRANSACTION READ ONLY");
      const { hit } = await client.select(NAME_OF_1);
      await client.run("COMMIT");
      expect(hit).toBe(true);
    });
    return stack.relay.count(/CONSISTENT SNAPSHOT/) - before;
  };
  await reload(stack, proxy, { readOnlyTransactions: true });
  expect(await snapshotsOfHit()).toBe(0);
  await reload(stack, proxy, {});
  expect(await snapshotsOfHit()).toBeGreaterThan(0);
});

test("sql.users holds from the next login or change of user, and drops no connection", async ({ stack }) => {
  const { proxy, client, account } = await startBlog(stack);
  const other = await createAccount(stack, "other");
  await reload(stack, proxy, { users: [other.user] });
  await connectThrough(proxy, other);
  await expect(connectThrough(proxy, account)).rejects.toThrow("sql.users");
  expect(await client.run(NAME_OF_1)).toEqual(ANN);
  await expect(client.connection.changeUser(account)).rejects.toThrow("sql.users");

  // The file is then checked against another address, so its lack of users says nothing about this one.
  save(proxy.file, stack.settings({ sql: { ...SQL_LISTENER, listen: "127.0.0.2:0" }, maxStaleness: "30s" }));
  expect(await proxy.logged("changed settings need a restart")).toMatchObject({ settings: "sql" });
  await expect(connectThrough(proxy, account)).rejects.toThrow("sql.users");
});

test("the cache can be turned off while the file's caches are refused", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  await stack.sql(UNLOGGED);
  const caches = [{ name: "gone", key: "gone:{id}", query: "SELECT id FROM gone WHERE id = :id" }];
  save(proxy.file, stack.settings({ sql: { ...SQL_LISTENER, observe: true }, maxStaleness: "30s", caches }));
  await proxy.logged("the config file was refused");
  expect(await client.run(NAME_OF_1)).toEqual(NEW);
});

test("every worker takes the change up", async ({ stack }) => {
  const account = await createAccount(stack);
  const proxy = await stack.start({ sql: SQL_LISTENER, maxStaleness: "30s", workers: 2 });
  const clients = [];
  for (let count = 0; count < 4; count++) clients.push(await sqlClient(proxy, account));
  for (const client of clients) await client.warm(NAME_OF_1);
  await stack.sql(UNLOGGED);
  await reload(stack, proxy, { observe: true }, { workers: 2 });
  for (const client of clients) expect(await client.run(NAME_OF_1)).toEqual(NEW);
});

test("the audit can be turned on, for the listener and for configured caches", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  await reload(stack, proxy, {}, { audit: { rate: 100 } });
  await eventually(async () => {
    await client.run(NAME_OF_1);
    for (const cache of ["sql", "beacon"])
      expect(await proxy.metric("cachetail_audit_checked_total", { cache })).toBeGreaterThan(0);
  });
});
