// A write through one process is seen by the next read through any other. The binlog is frozen here, so that the tailer
// cannot be what makes it so.

import { Redis } from "ioredis";
import { expect, onTestFinished } from "vitest";
import { eventually } from "../support/eventually.ts";
import { startRelay } from "../support/relay.ts";
import { BLOG, NAME_OF_1 } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { createAccount, SQL_LISTENER } from "../support/sql-listener.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";

const AUTHOR = { name: "author", key: "author:{id}", query: "SELECT name FROM author WHERE id = :id" };
const test = stackTest({ schema: BLOG.schema, caches: [AUTHOR] });
const SETTINGS = { sql: SQL_LISTENER, resp: { listen: "127.0.0.1:0" }, maxStaleness: "30s" };
const renameTo = (name: string) => `UPDATE author SET name = '${name}' WHERE id = 1`;

/** The writer's process is the tailer. Both have hit the row, and the binlog is frozen. */
async function startTwo(stack: Stack, ofReader: object = {}) {
  const account = await createAccount(stack);
  await stack.sql(`GRANT SHOW VIEW, TRIGGER ON ${stack.name}.* TO ${stack.name}`);
  const [one, other] = [await stack.start(SETTINGS), await stack.start({ ...SETTINGS, ...ofReader })];
  const [writer, reader] = [await sqlClient(one, account), await sqlClient(other, account)];
  for (const client of [writer, reader]) await client.warm(NAME_OF_1);
  await other.warm("author", 1);
  stack.relay.freezeBinlog();
  const unshared = () => one.metric("cachetail_unshared_writes_total");
  return { one, other, writer, reader, unshared };
}

test("a write through either listener is seen through another process", async ({ stack }) => {
  const { one, other, writer, reader, unshared } = await startTwo(stack);
  await reader.warm("SELECT name FROM author WHERE id = 2");
  await writer.run(renameTo("Eve"));
  expect(await reader.run(NAME_OF_1)).toEqual([{ name: "Eve" }]);
  expect((await reader.select("SELECT name FROM author WHERE id = 2")).hit).toBe(true);

  const [first, second] = await Promise.all(
    [one, other].map(async (process) => new Redis(String((await process.logged("listening")).resp))),
  );
  onTestFinished(() => [first, second].forEach((client) => client?.disconnect()));
  expect(await second?.get("author:1")).toBe('{"name":"Ann"}');
  await first?.del("author:1");
  expect(await second?.get("author:1")).toBe('{"name":"Eve"}');
  expect(await unshared()).toBe(0);
});

test("a paused process is waited out, and neither its reads nor its writes are stale when it wakes", async ({
  stack,
}) => {
  const { other, writer, reader, unshared } = await startTwo(stack);
  other.signal("SIGSTOP");
  await writer.run(renameTo("Eve"));
  await eventually(async () => expect(await stack.redis.client.hlen("cachetail:members:v1")).toBe(4));
  // Both statements are waiting in their sockets when the process wakes.
  const reading = reader.run(NAME_OF_1);
  const writing = reader.run("UPDATE post SET title = 'new' WHERE id = 1");
  other.signal("SIGCONT");
  expect(await reading).toEqual([{ name: "Eve" }]);
  await writing;
  expect([await unshared(), await other.metric("cachetail_unshared_writes_total")]).toEqual([0, 0]);
});

test("a process that hears nothing from Redis stops answering hits before a write goes ahead", async ({ stack }) => {
  const relay = await startRelay(stack.redis.port);
  onTestFinished(relay.stop);
  const { writer, reader } = await startTwo(stack, { redis: { url: `redis://127.0.0.1:${relay.port}` } });
  for (const link of relay.links) link.hold();
  await writer.run(renameTo("Eve"));
  expect(await reader.run(NAME_OF_1)).toEqual([{ name: "Eve" }]);
});

test.for(["SIGSTOP", "SIGKILL"] as const)(
  "after Redis gets %s, a write succeeds and is seen",
  async (signal, { stack }) => {
    const { writer, reader } = await startTwo(stack);
    stack.redis.signal(signal);
    for (const name of ["Eve", "Joe"]) {
      await writer.run(renameTo(name));
      expect(await reader.run(NAME_OF_1)).toEqual([{ name }]);
    }
  },
);

test("an unlogged write is reported by another process, if its own dies first", async ({ stack }) => {
  const account = await createAccount(stack);
  await stack.sql(`GRANT SUPER ON *.* TO ${account.user}`);
  const [survivor, dying] = [await stack.start(SETTINGS), await stack.start(SETTINGS)];
  const [reader, writer] = [await sqlClient(survivor, account), await sqlClient(dying, account)];
  await writer.run("SET sql_log_bin = 0");
  await reader.warm(NAME_OF_1);
  const ok = stack.relay.holdReply(/UPDATE author/);
  const writing = writer.run(renameTo("Eve")).catch(() => {});
  await ok.reached;
  dying.signal("SIGKILL");
  await writing;
  expect(await reader.warm(NAME_OF_1)).toEqual([{ name: "Eve" }]);
});

test("listings from before Redis's clock was set back hold writes up only once", async ({ stack }) => {
  const later = Date.now() + 3_600_000;
  await stack.redis.client.hset("cachetail:members:v1", "member:gone", `1 1 ${later} ${later}`);
  const proxy = await stack.embed(SETTINGS);
  const client = await sqlClient(proxy, await createAccount(stack));
  await client.warm(NAME_OF_1);
  await client.run(renameTo("Eve"));
  expect(await proxy.metric("cachetail_unshared_writes_total")).toBe(0);
});

test("a process that is alone publishes nothing for its writes", async ({ stack }) => {
  const client = await sqlClient(await stack.embed(SETTINGS), await createAccount(stack));
  const published = () => stack.redis.client.hget("cachetail:members:v1", "count");
  // It announces its writes until it knows that it is alone.
  await eventually(async () => {
    const before = await published();
    for (let times = 0; times < 20; times++) await client.run(renameTo(`Eve ${times}`));
    expect(await published()).toBe(before);
  });
});
