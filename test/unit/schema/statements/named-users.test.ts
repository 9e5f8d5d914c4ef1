import { expect, test } from "vitest";
import { classify } from "../../../../src/schema/statements/classify.ts";

test.for([
  ["CREATE USER IF NOT EXISTS 'a'@'%' IDENTIFIED BY 'x,y', b@localhost", ["a", "b"]],
  ["DROP USER IF EXISTS `a`@`%`, b", ["a", "b"]],
  ["GRANT SELECT (x, y), INSERT ON db.t TO a@'%', b WITH GRANT OPTION", ["a", "b"]],
  ["SET PASSWORD FOR 'a'@'%'='*00'", ["a"]],
  ["DROP USER a, ''@localhost", undefined],
  ["DROP USER a, CURRENT_USER()", undefined],
  ["DROP USER 'é'", undefined],
  ["GRANT SELECT ON *.* TO PUBLIC", undefined],
  ["CREATE OR REPLACE USER a", undefined],
  ["RENAME USER a TO b", undefined],
  ["DROP ROLE a", undefined],
  ["REVOKE SELECT ON db.* FROM a", undefined],
  ["FLUSH PRIVILEGES", undefined],
] as const)("%j changes only the users %j", ([sql, users]) => {
  const statement = classify({ kind: "statement", sql, database: "db", backslashEscapes: true, databases: undefined });
  expect(statement).toEqual({ kind: "accounts", users });
});
