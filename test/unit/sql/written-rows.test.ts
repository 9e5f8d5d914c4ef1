// Which rows a write is known to confine itself to. A column that is wrongly taken as stated leaves a stale read.

import { expect, test } from "vitest";
import { DEFAULT_DIALECT, dialectOf } from "../../../src/sql/dialect.ts";
import { type Literal, shapeOf } from "../../../src/sql/literals.ts";
import { keyword, tokenizeAs } from "../../../src/sql/tokens.ts";
import { integersOf, statedColumns } from "../../../src/sql/written-rows.ts";

function valuesOf(sql: string, column: string | number, dialect = DEFAULT_DIALECT) {
  const tokens = [...tokenizeAs(dialect, sql)];
  const shaped = shapeOf(sql, tokens, tokens.map(keyword));
  const params = statedColumns(tokens, shaped, dialect).get(column);
  return params && integersOf(params.flatMap((index) => shaped.params[index]) as Literal[]);
}

test.for([
  ["UPDATE t SET a = 1 WHERE id = 5", ["5"]],
  ["UPDATE t AS x SET a = (SELECT 1 FROM u WHERE id = 9) WHERE (`x`.`ID` = '05' AND v = 2) LIMIT 1", ["5"]],
  ["DELETE FROM t WHERE a BETWEEN 1 AND 2 AND id IN (5, -6) ORDER BY a", ["5", "-6"]],
  ["DELETE FROM t WHERE id = 9007199254740993", ["9007199254740993"]],
  ["INSERT IGNORE INTO t (a, `id`) VALUES (CONCAT('a', 'b'), 5), (NULL, 6)", ["5", "6"]],
] as const)("%s writes only the ids %j", ([sql, ids]) => {
  expect(valuesOf(sql, "id")).toEqual(ids);
});

test.for([
  "UPDATE t SET id = 6 WHERE id = 5",
  "UPDATE t SET a = 1, t.`ID` := id + 1 WHERE id = 5",
  "UPDATE t SET _rowid = 6 WHERE id = 5",
  "UPDATE t SET a = 1",
  "UPDATE t SET a = 1 WHERE id = 5 OR a = 2",
  "UPDATE t SET a = 1 WHERE id = 5 AND b = 1 || a = 2",
  "UPDATE t SET a = 1 WHERE NOT id = 5",
  "UPDATE t SET a = 1 WHERE id NOT IN (5)",
  "UPDATE t SET a = 1 WHERE id = 5 + a",
  "UPDATE t SET a = 1 WHERE id = 5 = a",
  "UPDATE t SET a = 1 WHERE id IN (5, a)",
  "UPDATE t SET a = 1 WHERE a BETWEEN 1 AND id = 5",
  "UPDATE t SET a = 1 WHERE a IN (SELECT a FROM u WHERE id = 5)",
  "DELETE FROM t WHERE id = '5x'",
  "DELETE FROM t WHERE id = 5.5",
  "DELETE FROM t WHERE id = '9007199254740993'",
  "REPLACE INTO t (id) VALUES (5)",
  "INSERT INTO t (id) VALUES (5) ON DUPLICATE KEY UPDATE a = 1",
  "INSERT INTO t (id) VALUES (5), (NULL)",
  "INSERT INTO t (id) VALUES (5 + 1)",
  "INSERT INTO t (id) SELECT 5",
  "INSERT INTO t (a) VALUES (5)",
])("%s may write any id", (sql) => {
  for (const dialect of [DEFAULT_DIALECT, dialectOf("PIPES_AS_CONCAT,HIGH_NOT_PRECEDENCE")])
    expect(valuesOf(sql, "id", dialect)).toBeUndefined();
});

test("an INSERT that names no columns states them by position", () => {
  expect(valuesOf("INSERT INTO t VALUES ('a', 5), ('b', 6)", 1)).toEqual(["5", "6"]);
});
