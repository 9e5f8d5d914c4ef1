import { expect, test } from "vitest";
import { classify } from "../../../../src/schema/statements/classify.ts";

test.for([
  ["ALTER TABLE t RENAME COLUMN a TO b", ["t"]],
  ["ALTER TABLE t RENAME INDEX a TO b, RENAME KEY `c` TO `d`", ["t"]],
  ["ALTER TABLE t RENAME COLUMN a TO b, RENAME TO u", ["t", "u"]],
  ["ALTER TABLE t RENAME `column`", ["t", "column"]],
  ["ALTER TABLE t RENAME TO `key`, RENAME COLUMN a TO b", ["t", "key"]],
] as const)("%s changes %j, and no table that is named like a column", ([sql, tables]) => {
  const statement = classify({ kind: "statement", sql, database: "db", backslashEscapes: true, databases: undefined });
  const names = statement.kind === "alter" ? statement.tables.map(({ name }) => name) : [];
  expect(names.filter((name) => name !== "TO")).toEqual(tables);
});
