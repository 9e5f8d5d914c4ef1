import { expect, test } from "vitest";
import { DEFAULT_DIALECT } from "../../src/sql/dialect.ts";
import { hasParameterInSelectList } from "../../src/sql/select-list.ts";

test.each([
  ["SELECT id, COALESCE(?, size) FROM item WHERE size = ?", true],
  ["SELECT TRIM('a' FROM ?) FROM item", true],
  ["SELECT (SELECT MAX(id) FROM post), ? FROM item", true],
  ["SELECT x FROM (SELECT ? AS x FROM item) AS derived", true],
  ["SELECT id FROM item UNION SELECT ? FROM post", true],
  ["SELECT '?' FROM item WHERE id = ?", false],
  ["SELECT id FROM item WHERE id IN (SELECT id FROM post WHERE author = ?) LIMIT ?", false],
])("%s has a parameter in a select list: %s", (sql, expected) => {
  expect(hasParameterInSelectList(DEFAULT_DIALECT, sql)).toBe(expected);
});
