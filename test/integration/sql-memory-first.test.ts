// The MySQL listener keeps cheap results in memory alone, and needs Redis for none of them.

import { expect } from "vitest";
import { listening } from "../support/cachetail.ts";
import { eventually } from "../support/eventually.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import { withWaits } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(BLOG);
const nameOf = (id: number) => `SELECT name FROM author WHERE id = ${id}`;

test("a cheap read is filled and hit while Redis answers nothing, and leaves nothing there", async ({ stack }) => {
  const { client } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  const ownKeys = async () => (await stack.redis.client.keys("*")).filter((key) => /:(entry|guard):/.test(key));
  const before = await ownKeys();

  stack.redis.signal("SIGSTOP");
  try {
    await client.run(nameOf(2));
    await client.run(nameOf(2));
  } finally {
    stack.redis.signal("SIGCONT");
  }
  expect(stack.relay.count(/author WHERE id = 2$/)).toBe(1);
  expect(await ownKeys()).toEqual(before);
});

test("reads that never repeat are soon only relayed, and one that does repeat still hits", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  for (let id = 100; id < 600; id++) await client.run(nameOf(id));
  expect(await proxy.metric("cachetail_fills_total", { cache: "sql" })).toBeLessThan(100);
  const outcomes = [];
  for (let times = 0; times < 3; times++) outcomes.push((await client.select(nameOf(2))).hit);
  expect(outcomes).toEqual([false, false, true]);
  expect((await client.select(NAME_OF_1)).hit).toBe(true);
});

test("sessions that log in while Redis is down share entries once it is up, unless their grants have changed", async ({
  stack,
}) => {
  const [account, revoked] = [await createAccount(stack), await createAccount(stack, "revoked")];
  await stack.sql(`GRANT SELECT ON *.* TO ${revoked.user}; REVOKE SELECT ON ${stack.name}.* FROM ${revoked.user}`);
  await stack.redis.kill();
  const proxy = withWaits(await listening(stack.spawn(["run"], { sql: SQL_LISTENER })));
  const [first, second] = [await sqlClient(proxy, account), await sqlClient(proxy, account)];
  const privileged = await sqlClient(proxy, revoked);
  await privileged.run("DO 1");
  await stack.sql(`REVOKE SELECT ON *.* FROM ${revoked.user}`);
  await stack.redis.restart();
  await eventually(() => proxy.caughtUp());

  await first.warm(NAME_OF_1);
  expect((await second.select(NAME_OF_1)).hit).toBe(true);
  expect((await (await sqlClient(proxy, account)).select(NAME_OF_1)).hit).toBe(true);
  // A session keeps its global privileges, so it fills an entry, which must stay its own.
  await privileged.warm(NAME_OF_1);
  await expect((await sqlClient(proxy, revoked)).run(NAME_OF_1)).rejects.toThrow("denied");
});
