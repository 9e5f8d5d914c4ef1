// With audit.rate, the MySQL listener compares a sample of its hits with MySQL.

import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import type { Overview, Queries } from "../../src/runtime/api-types.ts";
import type { Running, Settings } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { BLOG, NAME_OF_1 } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(BLOG);
const NEW = [{ name: "New" }];
const unlogged = (sql: string) => `SET sql_log_bin = 0; ${sql}; SET sql_log_bin = 1`;
const RENAME = "UPDATE author SET name = 'New' WHERE id = 1";

async function start(stack: Stack, { audit = {}, sql = {} }: { audit?: Settings; sql?: Settings } = {}) {
  const account = await createAccount(stack);
  const settings = { sql: { ...SQL_LISTENER, ...sql }, audit: { rate: 1000, ...audit }, maxStaleness: "30s" };
  const proxy = await stack.embed(settings);
  const connect = () => sqlClient(proxy, account);
  return { proxy, connect, client: await connect() };
}

const statusOf = async (proxy: Running) => (await proxy.get("/v1/status")).body as Overview;
const countsOf = async (proxy: Running) => (await statusOf(proxy)).audit ?? { checked: 0, raced: 0, stale: 0 };

/** Repeats a read until the audit has checked one more. */
async function audited(proxy: Running, read: () => Promise<unknown>) {
  const { checked } = await countsOf(proxy);
  return eventually(async () => {
    await read();
    const counts = await countsOf(proxy);
    expect(counts.checked).toBeGreaterThan(checked);
    return counts;
  });
}

test.for([
  { kind: "text" },
  { kind: "prepared", values: [1] },
  { kind: "observed", sql: { observe: true } },
  { kind: "in a transaction", around: ["BEGIN", "COMMIT"] },
])(
  "a write that skipped the binlog is found, and nothing before it: $kind",
  async ({ values, sql, around }, { stack }) => {
    const { proxy, client } = await start(stack, { sql });
    const read = async () => {
      if (around) await client.run(around[0]);
      await client.select(values ? NAME_OF_1.replace("1", "?") : NAME_OF_1, values);
      if (around) await client.run(around[1]);
    };
    expect(await audited(proxy, read)).toMatchObject({ stale: 0, raced: 0 });
    expect((await statusOf(proxy)).troubles).toEqual([]);
    await stack.sql(unlogged(RENAME));
    expect((await audited(proxy, read)).stale).toBeGreaterThan(0);
    expect((await statusOf(proxy)).troubles).toEqual([expect.stringContaining("The audit has found stale hits")]);
    const [first] = ((await proxy.get("/v1/queries?sort=stale")).body as Queries).queries;
    expect(first.shape).toContain("FROM author");
    expect(first.stale).toBeGreaterThan(0);
    expect(await proxy.metric("cachetail_audit_stale_total", { cache: "sql" })).toBeGreaterThan(0);
    expect(stack.diagnostics()).not.toMatch(/Ann|New/);
  },
);

test("a write that the tailer has yet to handle is a race, and the client gets MySQL's reply", async ({ stack }) => {
  const { proxy, client } = await start(stack);
  await client.warm(NAME_OF_1);
  const thaw = stack.relay.freezeBinlog();
  await stack.sql(RENAME);
  await eventually(async () => expect(await client.select(NAME_OF_1)).toEqual({ hit: true, rows: NEW }));
  thaw();
  await eventually(async () => expect(await countsOf(proxy)).toMatchObject({ raced: 1, stale: 0 }));
});

test("a result that is written back and filled again during the check is a race too", async ({ stack }) => {
  const { proxy, client, connect } = await start(stack);
  const other = await connect();
  for (const each of [client, other]) await each.warm(NAME_OF_1);
  const thaw = stack.relay.freezeBinlog();
  await stack.sql(RENAME);
  const held = stack.relay.holdReply(/FROM author WHERE id = 1/);
  const reading = eventually(async () => expect(await client.run(NAME_OF_1)).toEqual(NEW));
  await held.reached;
  await stack.sql("UPDATE author SET name = 'Ann' WHERE id = 1");
  thaw();
  await proxy.caughtUp();
  await other.warm(NAME_OF_1);
  held.release();
  await reading;
  await eventually(async () => expect(await countsOf(proxy)).toMatchObject({ raced: 1, stale: 0 }));
});

test("the order of the rows counts only under ORDER BY", async ({ stack }) => {
  await stack.sql("CREATE TABLE tag (id INT PRIMARY KEY, name CHAR(1)); INSERT INTO tag VALUES (1, 'a'), (2, 'b')");
  const { proxy, client } = await start(stack);
  const [unordered, ordered] = ["SELECT name FROM tag", "SELECT name FROM tag ORDER BY id"];
  for (const sql of [unordered, ordered]) await client.warm(sql);
  await stack.sql(unlogged("UPDATE tag SET id = 3 WHERE id = 1"));
  expect((await audited(proxy, () => client.run(unordered))).stale).toBe(0);
  expect((await audited(proxy, () => client.run(ordered))).stale).toBeGreaterThan(0);
});

test("a read that has given up its snapshot is not compared with that snapshot", async ({ stack }) => {
  const { proxy, client, connect } = await start(stack, { sql: { readOnlyTransactions: true } });
  const other = await connect();
  await client.warm(NAME_OF_1);
  await client.run("START TRANSACTION READ ONLY");
  await client.run("SELECT SQL_NO_CACHE id FROM post");
  await stack.sql(RENAME);
  await proxy.caughtUp();
  await other.warm(NAME_OF_1);
  for (let times = 0; times < 30; times++) expect(await client.select(NAME_OF_1)).toEqual({ hit: true, rows: NEW });
  expect(await countsOf(proxy)).toMatchObject({ raced: 0, stale: 0 });
});

test("audit.repair empties the cache, and audit.rate bounds what MySQL is sent", async ({ stack }) => {
  const { proxy, client } = await start(stack, { audit: { rate: 1, repair: true } });
  const titles = "SELECT title FROM post WHERE id = 1";
  for (const sql of [titles, NAME_OF_1]) await client.warm(sql);
  const [before, startedAt] = [stack.relay.count(/FROM author WHERE id = 1/), performance.now()];
  for (let times = 0; times < 200; times++) await client.run(NAME_OF_1);
  expect(stack.relay.count(/FROM author WHERE id = 1/) - before).toBeLessThan(
    (performance.now() - startedAt) / 1000 + 1,
  );

  await stack.sql(unlogged(`${RENAME}; UPDATE post SET title = 'z'`));
  await audited(proxy, () => client.run(NAME_OF_1));
  await eventually(async () => expect(await client.run(titles)).toEqual([{ title: "z" }]));
  expect(await client.warm(NAME_OF_1)).toEqual(NEW);
});

test("the later statements of a page are audited too, when pages come with pauses between them", async ({ stack }) => {
  const { proxy, client } = await start(stack, { audit: { rate: 20 } });
  const page = ["SELECT title FROM post WHERE id = 1", NAME_OF_1];
  for (const sql of page) await client.warm(sql);
  await stack.sql(unlogged(RENAME));
  await eventually(async () => {
    await sleep(100);
    for (const sql of page) await client.run(sql);
    expect((await countsOf(proxy)).stale).toBeGreaterThan(0);
  });
});
