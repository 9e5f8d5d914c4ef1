import { expect, onTestFinished } from "vitest";
import type { MysqlConfig } from "../../src/config/config.ts";
import { LiveCatalog, limitLockWaits } from "../../src/database/catalog.ts";
import { LookupIndexes } from "../../src/database/indexes.ts";
import { Session } from "../../src/drivers/mysql/session.ts";
import type { Lookup } from "../../src/plan/definition.ts";
import { check } from "../support/check.ts";
import type { Stack } from "../support/stack.ts";
import { stackTest } from "../support/stack-test.ts";
import { whileAlterWaits } from "../support/waiting-alter.ts";

const test = stackTest({
  schema: `
    CREATE TABLE city (id INT PRIMARY KEY, name VARCHAR(20), code VARCHAR(900));
    CREATE TABLE street (id INT PRIMARY KEY, city_id INT);
    CREATE TABLE shop (id INT PRIMARY KEY, street_id INT, kind INT, ref INT, owner INT, label VARCHAR(9), code TEXT,
      KEY (kind, ref), KEY (label), FULLTEXT (code))`,
  caches: [],
});
const JOIN =
  "SELECT c.name FROM shop s JOIN street t ON t.id = s.street_id JOIN city c ON c.id = t.city_id WHERE s.id = :id";

async function warningsFor(stack: Stack, caches: readonly object[]) {
  const { problems, exit } = await check(stack, {
    caches: caches.map((cache, n) => ({ name: `c${n}`, key: `k${n}:{id}`, ...cache })),
  });
  expect(exit, JSON.stringify(problems)).toBe(0);
  return problems.filter(({ code }) => code === "lookup-unindexed");
}

test("check asks once for each table, and the indexes that it prints end its warnings", async ({ stack }) => {
  const byCode = { watch: [{ table: "city", lookup: "SELECT id FROM shop WHERE code = :code" }] };
  const caches = [...Array.from({ length: 50 }, () => ({ query: JOIN })), byCode];
  const warnings = await warningsFor(stack, caches);
  expect(warnings.map(({ fix }) => fix.replace(stack.name, "db"))).toEqual([
    "CREATE INDEX `lookup_street_id` ON `db`.`shop` (`street_id`);",
    "CREATE INDEX `lookup_city_id` ON `db`.`street` (`city_id`);",
    "CREATE INDEX `lookup_code` ON `db`.`shop` (`code`(191));",
  ]);
  expect(warnings[0]?.message).toContain("50 caches need this index");
  expect(stack.relay.count(/SHOW INDEX/)).toBe(2);

  for (const { fix } of warnings) await stack.sql(fix);
  expect(await warningsFor(stack, caches)).toEqual([]);
});

test("check follows the conditions of a lookup that is written by hand", async ({ stack }) => {
  const cases: [where: string, fix: RegExp | undefined][] = [
    ["kind = :id", undefined],
    ["kind = 3 AND ref = :id", undefined],
    ["kind = :id OR id = :id", undefined],
    ["label LIKE :name", undefined],
    ["id IN (SELECT id FROM street WHERE id = :id)", undefined],
    ["ref = :id", /\(`ref`\);$/],
    ["kind = :id OR owner = :id", /\(`owner`\);$/],
    ["street_id > :id", /\(`street_id`\);$/],
    ["LOWER(label) = :name", /bare column/],
    ["label = :id", /its own type/],
  ];
  const warnings = await warningsFor(
    stack,
    cases.map(([where]) => ({ watch: [{ table: "city", lookup: `SELECT id FROM shop WHERE ${where}` }] })),
  );
  cases.forEach(([condition, fix], n) => {
    const fixes = warnings.filter(({ where }) => where.includes(`caches[${n}]`)).map((found) => found.fix);
    expect(fixes, condition).toEqual(fix ? [expect.stringMatching(fix)] : []);
  });
});

test("indexes are read past a waiting ALTER, and a table that is gone gives no answer", async ({ mysql, stack }) => {
  const login = { ...mysql, user: "root", password: "", database: stack.name } as unknown as MysqlConfig;
  const session = await limitLockWaits(await Session.open(login, 5000));
  onTestFinished(() => session.close());
  const catalog = await LiveCatalog.open(session);
  const inputs = (await catalog.relation({ database: stack.name, name: "city" }))?.columns ?? [];
  const byKind: Lookup = { kind: "lookup", sql: "SELECT id FROM shop WHERE kind = ?", inputs, carried: [], via: [] };
  const examine = () => new LookupIndexes(session, catalog).accessOf(byKind);

  const alter = { table: `${stack.name}.shop`, clause: "COMMENT 'later'" };
  expect(await whileAlterWaits(mysql, alter, examine)).toEqual({ kind: "indexed" });

  await stack.sql("DROP TABLE shop");
  expect(await examine()).toEqual({ kind: "unknown" });
});
