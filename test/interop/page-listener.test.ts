// What the status page tells the operator of the MySQL listener, in each kind of deployment.

import { afterAll, describe, expect } from "vitest";
import type { Settings } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { startCluster } from "../support/servers/cluster.ts";
import { BLOG, NAME_OF_1 } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";
import { misfitsOf, PHONE, statusPages } from "../support/status-page.ts";

const cluster = await startCluster();
afterAll(cluster.stop);
const test = stackTest(BLOG);
const open = statusPages();
const rowOf = (text: string) => `#queries tr:has(code:has-text('${text}'))`;

describe.for(["two workers", "Redis Cluster", "a full Redis"])("with %s", (deployment) => {
  async function start(stack: Stack, others: Settings = {}) {
    await stack.sql(`GRANT SHOW VIEW, TRIGGER ON ${stack.name}.* TO ${stack.name}`);
    const account = await createAccount(stack);
    const proxy = await stack.start({
      sql: SQL_LISTENER,
      maxStaleness: "30s",
      ...(deployment === "two workers" && { workers: 2 }),
      ...(deployment === "Redis Cluster" && { redis: { ...cluster.settings, prefix: stack.name } }),
      ...others,
    });
    /** Call this once the shapes that are to hit have their rules, which a full Redis would refuse. */
    const fillRedis = async () => {
      if (deployment === "a full Redis") await stack.redis.client.config("SET", "maxmemory", "1");
    };
    return { proxy, fillRedis, client: await sqlClient(proxy, account), other: await sqlClient(proxy, account) };
  }

  test("each cause has its count and its fix, and misses have their tables", async ({ stack }) => {
    const { proxy, client, other, fillRedis } = await start(stack);
    const [paged, all, joined] = [
      (offset: number) => `SELECT title FROM post ORDER BY id LIMIT 2 OFFSET ${offset}`,
      "SELECT COUNT(name) FROM author",
      "SELECT name FROM post JOIN author ON author.id = post.author WHERE post.id = 1",
    ] as const;
    for (const each of [client, other]) for (const sql of [NAME_OF_1, paged(0), all, joined]) await each.warm(sql);
    await fillRedis();
    for (const each of [client, other]) {
      for (let times = 0; times < 1000; times++) await each.run(NAME_OF_1);
      for (let times = 0; times < 50; times++) await each.run(paged(10));
      for (const first of ["DELETE FROM post WHERE id = 9", "SELECT id FROM post WHERE id = 9 FOR UPDATE"])
        for (const sql of ["BEGIN", first, NAME_OF_1, "COMMIT"]) await each.run(sql);
    }
    for (let round = 0; round < 3; round++) {
      await stack.sql(`UPDATE author SET name = '${round}' WHERE id = 2`);
      await eventually(async () => expect((await client.select(all)).hit).toBe(false));
      await client.warm(all);
    }

    const { page, shows } = await open(proxy.url, PHONE);
    const detailsOf = (text: string, ...wanted: (string | RegExp)[]) =>
      eventually(async () => {
        for (const each of wanted) expect(await page.textContent(`${rowOf(text)} details`)).toMatch(each);
      });
    await shows(rowOf("FROM author WHERE"), /\s9\d(\.\d)?%/);
    await detailsOf(
      "FROM author WHERE",
      /0(\.\d)?% not cached: Its transaction had written\. ?Fix: Read before/,
      "Its transaction had locked rows.",
      "author exact. A changed row removes only the results that ask for its id.",
    );
    await shows(rowOf("OFFSET"), /% not cached: Its OFFSET lay past the last row\./);
    await detailsOf(
      "COUNT(name)",
      /3 of \d+ came after a write, and 3 of those/,
      "author flush. A changed row removes all",
    );
    await detailsOf("JOIN", "author lookup.", "post exact.");
    await shows("#caches tr:has(strong:text-is('sql')) [data-label='Unchanged refills']", /^[1-9]/);
    await shows("#hot", "The MySQL listener's statements have no keys");
    await page.click(`${rowOf("OFFSET")} summary`);
    await shows(rowOf("OFFSET"), "Fix: Stop at the first page that is not full");
    expect(await misfitsOf(page)).toEqual([]);
  });

  test("sorting and searching reach past the hundred busiest, and a wait for a lock is no saving", async ({
    stack,
    mysql,
  }) => {
    await stack.sql(
      "CREATE TABLE digit (n INT); INSERT INTO digit VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)",
    );
    const { proxy, client, fillRedis } = await start(stack);
    const slow =
      "SELECT SUM(a.n * b.n * c.n * d.n * e.n * f.n) FROM digit a, digit b, digit c, digit d, digit e, digit f";
    for (const sql of [slow, NAME_OF_1]) await client.warm(sql);
    await fillRedis();
    for (let times = 0; times < 10; times++) await client.run(slow);
    for (let shape = 0; shape < 115; shape++)
      for (let times = 0; times < 60; times++) await client.run(`SELECT NOW() AS column${shape} FROM author`);
    const locker = await mysql.connect();
    await locker.query(`LOCK TABLES ${stack.name}.author WRITE`);
    const waiting = client.run(NAME_OF_1.replace("1", "2"));
    await eventually(async () =>
      expect(
        await stack.sql(
          "SELECT 1 FROM information_schema.PROCESSLIST WHERE STATE LIKE 'Waiting for table%' AND TIME >= 2",
        ),
      ).not.toEqual([]),
    );
    await locker.end();
    await waiting;
    for (let times = 0; times < 40; times++) await client.run(NAME_OF_1);

    const { page, shows } = await open(proxy.url);
    await shows("#queries-scope", "the first 100 of 117");
    expect(await page.innerText("#queries")).not.toContain("SUM(");
    await page.selectOption("#query-order", "saving");
    await shows("#queries tbody tr:first-child", "SUM(");
    const savings = await page.locator("[data-label='Net saving for MySQL']").allInnerTexts();
    expect(savings.filter((text) => !/^-?\d+\.\d s$/.test(text))).toEqual([]);
    await page.fill("#query-filter", "author where ID");
    await eventually(async () => expect(await page.locator("#queries tbody tr").count()).toBe(1));
    // Its 40 hits would have saved over ten seconds at an eighth of that wait.
    await shows("[data-label='Net saving for MySQL']", /^-?[0-2]\.\d s$/);
  });

  test("a new shape is no flush, and a TRUNCATE is one, of its table's results", async ({ stack }) => {
    const { proxy, client, fillRedis } = await start(stack);
    const { page, shows, refreshed } = await open(proxy.url);
    const sqlCell = (label: string) => `#caches tr:has(strong:text-is('sql')) [data-label='${label}']`;
    await shows(sqlCell("Flushes"), /^1$/);
    for (const sql of [NAME_OF_1, "SELECT id FROM post WHERE id = 1", "SELECT title FROM post WHERE author = 1"])
      await client.warm(sql);
    await fillRedis();
    await stack.sql("TRUNCATE post");
    await shows(sqlCell("Last flush"), `only results from ${stack.name}.post`);
    expect(await client.warm("SELECT id FROM post WHERE id = 1")).toEqual([]);
    await shows(sqlCell("Flushes"), /^2$/);
    await refreshed();
    const flushes = (await page.locator("#recent .flush").allInnerTexts()).filter((text) => text.includes("sql"));
    expect(flushes).toEqual([`sql: results from ${stack.name}.post`, "all of sql"]);
    expect((await client.select(NAME_OF_1)).hit).toBe(true);
  });

  test("thousands of reads with no hit need attention, and so does a stale hit", async ({ stack }) => {
    const { proxy, client, fillRedis } = await start(stack, { audit: { rate: 100 } });
    const { shows } = await open(proxy.url);
    await client.warm(NAME_OF_1);
    await shows("#facts", /Audited hits\s+\d+: 0 stale/);
    await shows("#health", "All is well");
    await fillRedis();
    for (let id = 10; id < 5010; id++) await client.run(`SELECT name FROM author WHERE id = ${id}`);
    await shows("#troubles", /The cache sql had \d hits in its last 5\d{3} reads/);
    await stack.sql("SET sql_log_bin = 0; UPDATE author SET name = 'New'; SET sql_log_bin = 1");
    await eventually(async () => expect(await client.run(NAME_OF_1)).toEqual([{ name: "New" }]));
    await shows("#troubles", "The audit has found stale hits");
    await shows(rowOf("FROM author WHERE"), /1 of \d+ audited hits were stale/);
  });
});
