import { describe, expect, test } from "vitest";
import type { Rule } from "../../../src/plan/definition.ts";
import { derive } from "../../../src/plan/derive/derive.ts";
import { Writes } from "../../../src/schema/statements/writes.ts";
import type { Settings } from "../../support/cachetail.ts";
import { cachesOf, type FakeSchema, fakeCatalog } from "../../support/fake-catalog.ts";

const SCHEMA: FakeSchema = {
  tables: { doc: "id, uid, title:varchar(20), seen", usr: "id, boss, active", ban: "id, uid" },
  views: {
    priced: {
      columns: "id, net, gross",
      sql: "select `id` AS `id`,`seen` AS `net`,(select (`net` * 2)) AS `gross` from `db`.`doc`",
    },
    hidden: { columns: "id", sql: "" },
  },
  functions: ["label"],
};

async function derived(cache: Settings, schema = SCHEMA) {
  const [config] = cachesOf([{ name: "c", key: "c:{p}", ...cache }]);
  if (!config) throw new Error("The config has no cache.");
  return derive(config, fakeCatalog(schema));
}

/** Such as `doc by id` for an exact rule, or `usr lookup`. */
function summary({ table, target }: Rule): string {
  return `${table.name} ${target.kind === "exact" ? `by ${target.columns.map(({ name }) => name).join()}` : target.kind}`;
}

describe("how a row leads to keys", () => {
  test.for([
    ["SELECT title FROM doc WHERE id = :p", "doc by id"],
    ["SELECT title FROM doc WHERE seen > 0 && (:p = uid)", "doc by uid"],
    ["SELECT title FROM doc WHERE uid = :p AND CASE WHEN seen THEN 1 END OR CASE WHEN id THEN 1 END", "doc flush"],
    ["SELECT title FROM doc WHERE uid = :p AND seen XOR id", "doc flush"],
    ["SELECT title FROM doc WHERE uid = :p AND seen SOMEHOW id", "doc flush"],
    ["SELECT 1 FROM doc d JOIN usr u ON u.id = d.uid WHERE d.id = :p", "doc by id, usr lookup"],
    ["SELECT 1 FROM doc JOIN ban USING (uid) WHERE uid = :p", "doc by uid, ban by uid"],
    ["SELECT 1 FROM usr u LEFT JOIN doc d ON d.uid = u.id WHERE u.id = :p", "usr by id, doc by uid"],
    ["SELECT 1 FROM usr u LEFT JOIN doc d ON d.uid = :p", "usr flush, doc by uid"],
    ["SELECT 1 FROM usr u RIGHT JOIN doc d ON d.uid = :p", "usr flush, doc flush"],
    ["SELECT 1 FROM (SELECT uid AS id FROM doc) d WHERE id = :p", "doc by uid"],
    ["SELECT 1 FROM (SELECT id, uid FROM doc) d (uid, id) WHERE id = :p", "doc by uid"],
    ["SELECT 1 FROM (SELECT id FROM doc LIMIT 2) d WHERE id = :p", "doc flush"],
    ["SELECT n FROM (SELECT uid, COUNT(*) n FROM doc GROUP BY uid) d WHERE uid = :p", "doc by uid"],
    ["SELECT n FROM (SELECT id, RANK() OVER (ORDER BY seen) n FROM doc) d WHERE id = :p", "doc flush"],
    ["WITH doc AS (SELECT uid AS id FROM ban) SELECT 1 FROM doc WHERE id = :p", "ban by uid"],
    ["SELECT id FROM doc WHERE id = :p UNION SELECT id FROM ban WHERE uid = :p", "doc by id, ban by uid"],
    ["SELECT (SELECT COUNT(*) FROM usr WHERE usr.id = uid) FROM doc WHERE uid = :p", "doc by uid, usr by id"],
    [
      "SELECT (SELECT COUNT(*) FROM (SELECT DISTINCT(uid) FROM ban) b JOIN usr ON usr.id = uid) FROM doc WHERE doc.id = :p",
      "doc by id, ban flush, usr flush",
    ],
    [
      "SELECT seen AS boss FROM doc WHERE id = :p HAVING EXISTS (SELECT 1 FROM ban WHERE ban.id = boss)",
      "doc by id, ban flush",
    ],
  ] as const)("%s", async ([query, rules]) => {
    const { definition } = await derived({ query });
    expect(definition?.rules.map(summary).join(", ")).toBe(rules);
  });
});

describe("which columns matter", () => {
  test.for([
    ["SELECT title FROM doc WHERE id = :p", "id title"],
    ["SELECT * FROM doc WHERE id = :p", "id uid title seen"],
    ["SELECT title FROM (SELECT * FROM doc) d WHERE id = :p", "id title"],
    ["SELECT id FROM doc WHERE id = :p ORDER BY TRIM(BOTH seen FROM title)", "id title seen"],
    ["SELECT gross FROM priced WHERE id = :p", "id seen"],
    ["SELECT id FROM (SELECT DISTINCT id, seen FROM doc) d WHERE id = :p", "id seen"],
  ] as const)("%s", async ([query, columns]) => {
    const { definition } = await derived({ query });
    expect(definition?.rules[0]?.columns?.map(({ name }) => name).join(" ")).toBe(columns);
  });
});

describe("what check is told", () => {
  const SELF_JOIN = "SELECT b.active FROM usr a JOIN usr b ON b.id = a.boss WHERE a.id = :p";
  const byId = { table: "usr", params: { p: "id" } };

  test.for([
    [{ query: "SELECT label(:p)" }, ["error watch-needed"]],
    [{ query: "SELECT id FROM hidden WHERE id = :p" }, ["error watch-needed"]],
    [{ query: SELF_JOIN, watch: [byId] }, ["warning watch-partial"]],
    [{ query: SELF_JOIN, watch: [byId, { table: "usr", flush: true }] }, []],
    [{ query: "SELECT 1 FROM usr WHERE id = :p OR boss = :p", watch: [byId] }, ["warning watch-partial"]],
    [
      { query: "SELECT 1 FROM usr WHERE id = :p OR boss = :p", watch: [byId, { table: "usr", params: { p: "boss" } }] },
      [],
    ],
    [{ query: "SELECT 1 FROM usr WHERE boss = :p", watch: [byId] }, ["warning watch-partial"]],
    [{ query: "SELECT COUNT(*) FROM usr WHERE id = :p", bloom: true }, ["error bloom-unfit"]],
  ] as const)("%j", async ([cache, wanted]) => {
    const { problems } = await derived(cache);
    expect(problems.map(({ severity, code }) => `${severity} ${code}`)).toEqual(wanted);
  });
});

test("a setting is part of a definition's id only where it can change the result", async () => {
  const idOf = async (query: string, sqlMode: string) =>
    (await derived({ query }, { ...SCHEMA, sqlMode })).definition?.id;
  const [plain, piped] = ["SELECT title FROM doc WHERE id = :p", "SELECT title || 'x' FROM doc WHERE id = :p"];
  expect(await idOf(plain, "PIPES_AS_CONCAT")).toBe(await idOf(plain, ""));
  expect(await idOf(piped, "PIPES_AS_CONCAT")).not.toBe(await idOf(piped, ""));
});

test("a write that is logged as a statement reaches the tables of its triggers, and of theirs", async () => {
  const triggers = {
    doc: "CREATE TRIGGER a BEFORE INSERT ON doc FOR EACH ROW BEGIN SET NEW.title = 'it''s'; DELETE FROM ban; END",
    ban: "CREATE TRIGGER b AFTER DELETE ON ban FOR EACH ROW UPDATE usr SET active = 1",
  };
  const writes = await Writes.read(["db"], fakeCatalog({ ...SCHEMA, triggers }));
  const written = (sql: string) =>
    writes
      .tablesOf({ kind: "statement", sql, database: "db", databases: ["db"], backslashEscapes: true })
      ?.flatMap(({ name }) => (name in SCHEMA.tables ? [name] : []));
  expect(written("INSERT INTO doc VALUES (1)")).toEqual(["doc", "ban", "usr"]);
  expect(written("UPDATE usr SET active = 'doc'")).toEqual(["usr"]);
  expect(written("UPDATE usr SET active = label(1)")).toBeUndefined();
});

test("a cache gets a new layout if a trigger that the first release misread writes its table", async () => {
  const idOf = async (table: string, note: string) => {
    const doc = `CREATE TRIGGER a BEFORE INSERT ON doc FOR EACH ROW BEGIN SET NEW.title = ${note}; DELETE FROM ban; END`;
    return (await derived({ query: `SELECT id FROM ${table} WHERE id = :p` }, { ...SCHEMA, triggers: { doc } }))
      .definition?.layout;
  };
  expect(await idOf("ban", "'it''s'")).not.toBe(await idOf("ban", "'its'"));
  expect(await idOf("ban", "''")).toBe(await idOf("ban", "'its'"));
  expect(await idOf("usr", "'it''s'")).toBe(await idOf("usr", "'its'"));
});
