// P8: the MySQL listener keeps count of what caching costs, and stops where it does not pay.

import { expect } from "vitest";
import type { Queries } from "../../src/runtime/api-types.ts";
import type { Running } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest({ ...BLOG, schema: `${BLOG.schema}; CREATE TABLE visit (id INT AUTO_INCREMENT PRIMARY KEY)` });
const BARRIER = /WAIT_FOR_EXECUTED_GTID_SET/;
const LOOKUP = /AS found LIMIT/;
const BYLINE = "SELECT name FROM post JOIN author ON author.id = post.author WHERE post.id = 1";

const reportOf = async (proxy: Running, part: string) =>
  ((await proxy.get("/v1/queries")).body as Queries).queries.find(({ shape }) => shape.includes(part));
const ownStatements = (proxy: Running, purpose: string) => proxy.metric("cachetail_own_statements_total", { purpose });

/** Counts the barriers during `work`, beyond those that the time which it took may explain. */
async function barriersDuring(count: (pattern: RegExp) => number, work: () => Promise<void>): Promise<number> {
  const [before, startedAt] = [count(BARRIER), performance.now()];
  await work();
  return count(BARRIER) - before - (performance.now() - startedAt) / 50;
}

test("writes to a table that no shape reads share their barriers", async ({ stack }) => {
  const { client } = await startBlog(stack, { stepAside: true });
  await client.warm(NAME_OF_1);
  const barriers = await barriersDuring(stack.relay.count, async () => {
    for (let write = 0; write < 500; write++) await client.run("INSERT INTO visit VALUES ()");
  });
  expect(barriers).toBeLessThan(20);
});

test("so does a steady stream of writes to a cached table, which still spares the other rows", async ({ stack }) => {
  const { client, proxy } = await startBlog(stack, { stepAside: true });
  await client.warm(NAME_OF_1);
  const barriers = await barriersDuring(stack.relay.count, async () => {
    for (let write = 0; write < 1000; write++) await stack.sql(`UPDATE author SET name = 'n${write}' WHERE id = 2`);
  });
  expect(barriers).toBeLessThan(220);
  await proxy.caughtUp();
  expect(await client.select(NAME_OF_1)).toEqual({ rows: [{ name: "Ann" }], hit: true });
});

test("a strong read on another process has the tailer pass a write at once", async ({ stack }) => {
  await stack.embed();
  const other = await stack.embed();
  const requests: string[] = [];
  const subscriber = stack.redis.client.duplicate();
  subscriber.on("message", (_, text: string) => text.includes('"hurry":8') && requests.push(text));
  await subscriber.subscribe("cachetail:broadcasts:0");
  // On the timer alone, each of these would wait for a commit of its own, and the test would run out of time.
  for (let write = 0; write < 200; write++) {
    await stack.sql("INSERT INTO visit VALUES ()");
    expect((await other.strongRead("beacon", 1)).outcome).toBe("hit");
  }
  subscriber.disconnect();
  expect(requests.length).toBeGreaterThan(10);
  expect(requests.length).toBeLessThan(150);
});

test("a join that never hits rests, its lookups end, and it is cached again once it can pay", async ({ stack }) => {
  const { client, proxy } = await startBlog(stack, { stepAside: true });
  await client.warm(BYLINE);
  let version = 0;
  const writeAndRead = async (times: number) => {
    for (let time = 0; time < times; time++) {
      await client.run(`UPDATE author SET name = 'n${++version}' WHERE id = 1`);
      expect(await client.run(BYLINE)).toEqual([{ name: `n${version}` }]);
    }
  };
  await eventually(async () => {
    await writeAndRead(50);
    expect((await reportOf(proxy, "JOIN"))?.notCached).toMatch(/cost more than it saved/);
  });
  const report = await reportOf(proxy, "JOIN");
  expect(report?.savedMs).toBeLessThan(0);
  expect(report?.spentMs).toBeGreaterThan(0);
  expect(await proxy.metric("cachetail_sql_net_saving_seconds")).toBeLessThan(0);
  expect(await proxy.metric("cachetail_sql_resting_shapes")).toBe(1);
  expect(await ownStatements(proxy, "lookup")).toBeGreaterThanOrEqual(stack.relay.count(LOOKUP));

  await eventually(async () => {
    const lookups = stack.relay.count(LOOKUP);
    await writeAndRead(20);
    await proxy.caughtUp();
    expect(stack.relay.count(LOOKUP)).toBe(lookups);
  });
  // The rule is flushed in place of its lookups, and that is no news for an operator.
  expect(proxy.logs("flush").filter(({ reason }) => reason === "unwanted")).toEqual([]);
  expect(await client.warm(BYLINE)).toEqual([{ name: `n${version}` }]);
});

test("an entry that outlives its shape's rest is not stale after it", async ({ stack }) => {
  const { client, proxy } = await startBlog(stack, { stepAside: true });
  const nameOf = (id: number) => `SELECT name, CAST(name AS SIGNED) AS n FROM author WHERE id = ${id}`;
  await stack.sql("UPDATE author SET name = '1' WHERE id = 1");
  await client.warm(nameOf(1));
  // 'Bob' is no number, so every reply has a warning and none is kept.
  await eventually(async () => {
    for (let read = 0; read < 500; read++) await client.run(nameOf(2));
    expect(await proxy.metric("cachetail_sql_bypasses_total", { reason: "resting" })).toBeGreaterThan(0);
  });
  await eventually(async () => {
    const wishes = await stack.redis.client.hvals("cachetail:{sql}:wishes");
    expect(wishes.join()).toContain('"wanted":[]');
  });
  await stack.sql("UPDATE author SET name = '2' WHERE id = 1");
  await proxy.caughtUp();
  expect(await client.warm(nameOf(1))).toEqual([{ name: "2", n: 2 }]);
});
