import { expect, onTestFinished } from "vitest";
import { check, errorsOf } from "../support/check.ts";
import { PROFILE_CACHE, SHOP, SHOP_CACHE } from "../support/shop.ts";
import { stackTest } from "../support/stack-test.ts";

const test = stackTest(SHOP);

/** A problem that has every field, and says these things. */
function problem(severity: string, { where = /./, message = /./, fix = /./ }): unknown {
  return expect.objectContaining({
    severity,
    code: expect.stringMatching(/^[a-z]+(-[a-z]+)+$/),
    where: expect.stringMatching(where),
    message: expect.stringMatching(message),
    fix: expect.stringMatching(fix),
  });
}

/** Variants of the shop cache, so that one run checks them all. */
function variants(...changes: object[]): object[] {
  return changes.map((change, n) => ({ ...SHOP_CACHE, name: `shop-${n}`, key: `shop-${n}:{id}`, ...change }));
}

test("a sound set-up with the least privileges passes", async ({ stack }) => {
  const report = await check(stack);
  expect(errorsOf(report)).toEqual([]);
  expect(report).toMatchObject({ exit: 0, ok: true });
});

test("a statement binlog fails both check and run, with the setting that fixes it", async ({ mysql, stack }) => {
  await mysql.sql("SET GLOBAL binlog_format = 'STATEMENT'");
  onTestFinished(async () => {
    await mysql.sql("SET GLOBAL binlog_format = 'ROW'");
  });

  const report = await check(stack);
  expect(report).toMatchObject({ exit: 1, ok: false });
  expect(errorsOf(report)).toEqual([problem("error", { fix: /binlog_format ?= ?'?ROW/ })]);

  const run = await stack.command(["run"], { log: { format: "text" } });
  expect(run).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/binlog_format ?= ?'?ROW/) });
});

test("missing replication grants come with the GRANT", async ({ stack }) => {
  await stack.sql(`REVOKE REPLICATION SLAVE, REPLICATION CLIENT ON *.* FROM ${stack.name}`);

  const report = await check(stack);

  expect(report.exit).toBe(1);
  expect(report.problems).toContainEqual(problem("error", { fix: RegExp(`GRANT .*REPLICATION SLAVE.*${stack.name}`) }));
  expect(report.problems).toContainEqual(problem("error", { fix: /GRANT .*REPLICATION CLIENT/ }));
});

test("a table that the user may not read comes with the GRANT", async ({ stack }) => {
  const { name } = stack;
  await stack.sql(`REVOKE SELECT ON ${name}.* FROM ${name}; GRANT SELECT ON ${name}.beacon TO ${name}`);

  const report = await check(stack);

  expect(report.exit).toBe(1);
  expect(report.problems).toContainEqual(problem("error", { fix: /GRANT SELECT/ }));
});

test("a refused login is reported without the password", async ({ stack }) => {
  await stack.sql(`ALTER USER ${stack.name} IDENTIFIED BY 'another'`);

  const report = await check(stack);

  expect(report.exit).toBe(1);
  expect(errorsOf(report)).toEqual([problem("error", { message: /denied|refused/i })]);
});

test("missing tables and columns are all reported in one run", async ({ stack }) => {
  const caches = variants(
    { watch: [{ table: "tb_shop" }, { table: "no_such_table" }] },
    { watch: [{ table: "tb_shop", params: { id: "no_such_column" } }] },
    { query: "SELECT no_such_field FROM tb_shop WHERE id = :id" },
  );

  const report = await check(stack, { caches });

  expect(report.exit).toBe(1);
  expect(report.problems).toContainEqual(problem("error", { where: /caches\[0\]/, message: /no_such_table/ }));
  expect(report.problems).toContainEqual(problem("error", { where: /caches\[1\]/, message: /no_such_column/ }));
  expect(report.problems).toContainEqual(problem("error", { where: /caches\[2\]/, message: /no_such_field/ }));
});

test("a query that is not one read-only SELECT is refused, and is never run", async ({ stack }) => {
  // With the right to write, MySQL's own refusal cannot stand in for cachetail's.
  await stack.sql(`GRANT ALL ON ${stack.name}.* TO ${stack.name}`);
  const queries = [
    "DELETE FROM tb_shop WHERE id = :id OR TRUE",
    "SELECT id FROM tb_shop WHERE id = :id; DELETE FROM tb_shop",
    "SELECT id FROM tb_shop WHERE id = :id FOR UPDATE",
    "SELECT id FROM tb_shop WHERE id = :id LOCK IN SHARE MODE",
    "SELECT id FROM tb_shop WHERE id = :id INTO @id",
  ];

  const report = await check(stack, { caches: variants(...queries.map((query) => ({ query }))) });

  expect(report.exit).toBe(1);
  for (const [n, query] of queries.entries()) {
    expect(report.problems, query).toContainEqual(problem("error", { where: RegExp(`caches\\[${n}\\]`) }));
  }
  expect(await stack.sql("SELECT id FROM tb_shop")).toHaveLength(4);
});

test("servers that cannot be reached are both reported", async ({ stack }) => {
  await stack.redis.kill();
  stack.relay.stop();

  const report = await check(stack);

  expect(report.exit).toBe(1);
  expect(report.problems).toContainEqual(problem("error", { where: RegExp(`:${stack.redis.port}`) }));
  expect(report.problems).toContainEqual(problem("error", { where: RegExp(`:${stack.relay.port}`) }));
});

test("a Redis that may evict queued second deletes is a warning", async ({ stack }) => {
  await stack.redis.client.config("SET", "maxmemory", "100mb", "maxmemory-policy", "allkeys-lru");

  const report = await check(stack, { caches: [PROFILE_CACHE] });

  expect(report).toMatchObject({ exit: 0, ok: true });
  expect(report.problems).toContainEqual(problem("warning", { fix: /maxmemory-policy/ }));
});
