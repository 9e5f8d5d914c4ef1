// What operators see of the MySQL listener, and what they can do to it.

import { expect } from "vitest";
import { eventually } from "../support/eventually.ts";
import { BLOG, NAME_OF_1, startBlog } from "../support/sql-blog.ts";
import { sqlClient } from "../support/sql-client.ts";
import { SQL_LISTENER } from "../support/sql-listener.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(BLOG);
const LISTENING = { sql: SQL_LISTENER, maxStaleness: "30s" };
const NAME_SHAPE = "SELECT name FROM author WHERE id = ?";

test("queries adds up the shapes of all processes, says why one is not cached, and shows no literal", async ({
  stack,
}) => {
  const { proxy, client, account } = await startBlog(stack);
  const other = await stack.start(LISTENING);
  const clients = [client, await sqlClient(other, account)];
  const counted = { reads: 0, hits: 0 };
  for (const each of clients)
    await eventually(async () => {
      const { hit } = await each.select(NAME_OF_1);
      counted.reads++;
      expect(hit).toBe(true);
      counted.hits++;
    });
  for (const titles of ["'hush'", "'hush', 'hush2'"])
    await client.run(`SELECT NOW(), id /* hush */ FROM post WHERE title IN (${titles}) OR id = 424242`);
  await client.run("SELECT id FROM post WHERE title = 'hush").catch(() => {});

  await eventually(async () => {
    const { stdout } = await stack.command(["queries", "--json"], LISTENING);
    const { queries } = JSON.parse(stdout);
    expect(queries[0]).toMatchObject({ ...counted, database: stack.name, shape: NAME_SHAPE, notCached: null });
    expect(queries).toHaveLength(3);
    expect(stdout).not.toMatch(/hush|424242/);
    expect(JSON.parse((await proxy.get("/v1/queries")).text)).toEqual({ observe: false, total: 3, queries });
  });
  const { stdout } = await stack.command(["queries", "--limit", "2"], LISTENING);
  expect(stdout).toMatch(/^READS +HITS +NET SAVING +COST +DATABASE +SHAPE\n\d+ +2 /);
  expect(stdout).toContain("title IN (...) OR id = ?\n");
  expect(stdout).toContain("2 not cached: It calls NOW");
  expect(stdout).toContain("Fix: Work the value out in the application");
  expect(stdout).toContain("And 1 more.");
  expect(stack.diagnostics()).not.toMatch(/hush|424242/);
});

test("long shapes that begin alike stay apart, and show their ends", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  const columns = Array.from({ length: 200 }, (_, index) => `title AS title${index}`).join(", ");
  for (const column of ["id", "author"]) await client.run(`SELECT ${columns} FROM post WHERE ${column} = 1`);
  const { queries } = JSON.parse((await proxy.get("/v1/queries")).text);
  expect(queries.map(({ shape }: { shape: string }) => shape.split("WHERE ")[1])).toEqual(["author = ?", "id = ?"]);
});

test("purge empties the listener's entries, and status counts them under sql", async ({ stack }) => {
  const { proxy, client } = await startBlog(stack);
  await client.warm(NAME_OF_1);
  await stack.sql("SET sql_log_bin = 0; UPDATE author SET name = 'Unlogged' WHERE id = 1; SET sql_log_bin = 1");
  expect(await client.select(NAME_OF_1)).toEqual({ hit: true, rows: [{ name: "Ann" }] });

  const purged = await stack.command(["purge", "--cache", "sql", "--yes"], LISTENING);
  expect(purged.stdout).toBe("Done: flush all of the cache sql.\n");
  await proxy.caughtUp();
  expect(await client.select(NAME_OF_1)).toEqual({ hit: false, rows: [{ name: "Unlogged" }] });
  const { caches } = JSON.parse((await proxy.get("/v1/status")).text);
  expect(caches).toContainEqual(expect.objectContaining({ cache: "sql", hit: 2 }));
});

test.for(["warm", "audit"])("%s refuses the listener's entries", async (command, { stack }) => {
  const { code, stderr } = await stack.command([command, "--cache", "sql"], LISTENING);
  expect([code, stderr]).toEqual([2, expect.stringContaining("can only be purged")]);
});

test("status tells of a tailer whose config has no listener", async ({ stack }) => {
  await stack.embed();
  const proxy = await stack.start(LISTENING);
  const { troubles } = JSON.parse((await proxy.get("/v1/status")).text);
  expect(troubles).toContainEqual(expect.stringContaining("The tailer has another config for sql"));
});

test("check names the grant that keeps a write from slowing the reads of other tables", async ({ stack }) => {
  const { code, stderr } = await stack.command(["check"], LISTENING);
  expect([code, stderr]).toEqual([0, expect.stringContaining("warning[sql-grant]")]);
  await stack.sql(/Fix: (GRANT SELECT, SHOW VIEW.*)/.exec(stderr)?.[1] ?? "");
  expect((await stack.command(["check"], LISTENING)).stderr).not.toContain("sql-grant");
});
