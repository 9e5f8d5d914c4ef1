import { expect, test } from "vitest";
import { confirms, survive } from "../../../src/mapping/survive.ts";
import { derive } from "../../../src/plan/derive/derive.ts";
import { classify } from "../../../src/schema/statements/classify.ts";
import type { Settings } from "../../support/cachetail.ts";
import { cachesOf, fakeCatalog } from "../../support/fake-catalog.ts";

const BY_ID = { query: "SELECT title FROM doc WHERE id = :p" };

async function definitionOf(cache: Settings, doc = "id, uid, title") {
  const [config] = cachesOf([{ name: "c", key: "c:{p}", ...cache }]);
  const views = {
    seen: { columns: "id", sql: "select `id` AS `id` from `db`.`doc` where `uid` in (select `boss` from `db`.`usr`)" },
  };
  const catalog = fakeCatalog({ tables: { doc, usr: "id, boss" }, views, functions: ["label"] });
  const { definition, problems } = await derive(config as NonNullable<typeof config>, catalog);
  if (!definition) throw new Error(JSON.stringify(problems));
  return definition;
}

async function after(sql: string, cache: Settings = BY_ID, database = "db") {
  const statement = classify({ kind: "statement", sql, database, backslashEscapes: true, databases: undefined });
  return statement.kind === "alter" && statement.harmless
    ? survive(await definitionOf(cache), statement.harmless)
    : undefined;
}

test.for([
  "ALTER TABLE doc ADD INDEX (uid)",
  "alter table `db`.`doc` add unique key u (uid, title(10)) comment 'a, b', algorithm=inplace, lock=none",
  "ALTER TABLE doc COMMENT = 'DROP COLUMN title'",
  "ALTER TABLE doc COMMENT 'x', AUTO_INCREMENT = 100",
  "ALTER TABLE doc DROP INDEX by_uid",
  "CREATE UNIQUE INDEX i USING BTREE ON db.doc (uid)",
  "DROP INDEX i ON doc",
  "ALTER TABLE doc ADD note DECIMAL(5, 2) NOT NULL DEFAULT 0",
  "ALTER TABLE doc ADD COLUMN (a INT, b ENUM('x', 'y')), ADD KEY (a)",
])("%s keeps the cache", async (sql) => {
  expect(await after(sql)).toBeDefined();
});

test.for([
  "ALTER TABLE doc ADD INDEX (uid), DROP COLUMN uid",
  "ALTER TABLE doc COMMENT 'x' ENGINE = MyISAM",
  "ALTER IGNORE TABLE doc ADD UNIQUE (uid)",
  "ALTER TABLE doc ADD PRIMARY KEY (uid)",
  "ALTER TABLE doc ADD CONSTRAINT f FOREIGN KEY (uid) REFERENCES usr (id) ON DELETE CASCADE",
  "ALTER TABLE doc ADD COLUMN boss INT REFERENCES usr (id) ON DELETE CASCADE",
  "ALTER TABLE doc ADD n INT AUTO_INCREMENT UNIQUE",
  "ALTER TABLE doc ADD INDEX ((uid + 1))",
  "ALTER TABLE doc ADD INDEX (uid) PARTITION BY HASH (id)",
  "ALTER TABLE doc ADD PARTITION (PARTITION p VALUES LESS THAN (9))",
  "ALTER TABLE doc ADD SYSTEM VERSIONING",
  "ALTER TABLE doc ADD COLUMN IF NOT EXISTS n INT",
  "ALTER TABLE doc ADD n INT AFTER missing",
  "ALTER TABLE doc MODIFY uid BIGINT",
  "ALTER TABLE doc RENAME TO other",
  "ALTER TABLE doc",
])("%s does not", async (sql) => {
  expect(await after(sql)).toBeUndefined();
});

test.for<[string, Settings, boolean]>([
  ["ADD n INT", { query: "SELECT COUNT(*) AS total, SUM(id * 2) AS twice FROM doc WHERE uid = :p" }, true],
  ["ADD n INT", { query: "SELECT * FROM doc WHERE id = :p" }, false],
  ["ADD n INT", { query: "SELECT d.*, 1 AS one FROM doc d WHERE id = :p" }, false],
  ["ADD n INT", { query: "SELECT title FROM doc NATURAL JOIN usr WHERE id = :p" }, false],
  ["ADD n INT", { query: "SELECT label(:p)", watch: [{ table: "doc", flush: true }] }, false],
  ["ADD n INT", { watch: [{ table: "doc", params: { p: "id" } }] }, false],
  ["ADD INDEX (uid)", { watch: [{ table: "doc", params: { p: "id" } }] }, true],
  // Each of these names would now mean the new column.
  ["ADD BÖSS INT", { query: "SELECT (SELECT MAX(id) FROM doc WHERE uid = boss) AS m FROM usr WHERE id = :p" }, false],
  ["ADD n INT", { query: "SELECT uid AS n FROM doc WHERE id = :p GROUP BY n" }, false],
  ["ADD boss INT", { query: "SELECT id FROM seen WHERE id = :p" }, false],
  ["DROP INDEX i", { query: "SELECT title FROM doc FORCE INDEX (i) WHERE id = :p" }, false],
  ["ADD FULLTEXT (title)", { query: "SELECT id FROM doc WHERE uid = :p AND MATCH (title) AGAINST ('x')" }, false],
])("%s and %j: kept is %s", async ([clause, cache, kept]) => {
  expect((await after(`ALTER TABLE doc ${clause}`, cache)) !== undefined).toBe(kept);
});

test("a new column of a table whose database is not known keeps no cache", async () => {
  expect(await after("ALTER TABLE doc ADD n INT", BY_ID, "*")).toBeUndefined();
});

test.for([
  ["ADD n INT", "id, uid, title, n"],
  ["ADD n INT FIRST", "n, id, uid, title"],
  ["ADD n INT COMMENT 'FIRST' AFTER `ID`", "id, n, uid, title"],
  ["ADD a INT, ADD b INT AFTER a, ADD c INT FIRST, ADD d INT AFTER c", "c, d, id, uid, title, a, b"],
] as const)("after %s the rules read the columns %s", async ([clauses, columns]) => {
  const cache = { query: "SELECT title FROM doc WHERE uid = :p" };
  const widened = await after(`ALTER TABLE doc ${clauses}`, cache);
  const read = await definitionOf(cache, columns);
  if (!widened) throw new Error("The cache was not kept.");

  const used = ({ rules }: typeof read) => rules.map(({ target, columns: own }) => [target, own]);
  expect(used(widened)).toEqual(used(read));
  expect(confirms(read, widened)).toBe(true);
  expect(confirms(await definitionOf(cache, `other, ${columns}`), widened)).toBe(false);
});
