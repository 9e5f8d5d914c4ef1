import fc from "fast-check";
import { expect, test } from "vitest";
import { readStatement } from "../../../../../src/listeners/mysql/statements/client-statement.ts";
import { type SelectStatement } from "../../../../../src/listeners/mysql/statements/kinds.ts";
import { Template } from "../../../../../src/listeners/mysql/statements/template.ts";
import { DEFAULT_DIALECT, dialectOf } from "../../../../../src/sql/dialect.ts";

/** Each `#` stands for a literal. */
const TEXTS = [
  "SELECT a FROM t WHERE id = # AND b IN (#, #, c) LIMIT #, #",
  " /* 7 */ SELECT # AS x, t.# FROM t WHERE a = -# ORDER BY #, b LIMIT 1 OFFSET #; -- #",
  'SELECT `a #`, "#" FROM t WHERE a IN (#,#) AND b = _latin1# AND c = X# AND d = # #',
  "SELECT /*!# a, */ b FROM t WHERE id=#",
  "SELECT a FROM t WHERE a = #.# OR b = #e# OR c = ? OR d = ##",
];
const LITERALS = [
  "0",
  "1",
  "007",
  "99999",
  "''",
  "'a'",
  "'1'",
  "'it''s'",
  "'\\''",
  "'\\'",
  "'; DO 1; '",
  "'/*'",
  "1.5",
  "0x41",
  "NOW()",
];

const meaningOf = (statement: object) => ({ ...statement, family: undefined, literalStarts: undefined });

test("a text that matches a template means just what it would if it were read in full", () => {
  const literals = fc.array(fc.constantFrom(...LITERALS, ...LITERALS.slice(0, 7)), { minLength: 8, maxLength: 8 });
  const dialects = fc.constantFrom(DEFAULT_DIALECT, dialectOf("ANSI_QUOTES,NO_BACKSLASH_ESCAPES", "8.4.0"));
  let matches = 0;
  const property = fc.property(
    fc.constantFrom(...TEXTS),
    dialects,
    literals,
    fc.nat(7),
    fc.constantFrom(...LITERALS),
    (text, dialect, values, at, changed) => {
      const [first, second] = [values, values.with(at, changed)].map((each) => {
        const left = [...each];
        return text.replaceAll("#", () => left.shift() ?? "");
      }) as [string, string];
      const example = readStatement(first, "shop", dialect);
      const matched = example.kind === "select" ? new Template(first, example).match(second) : undefined;
      if (!matched) return;
      matches += Number(first !== second);
      expect(meaningOf(matched)).toEqual(meaningOf(readStatement(second, "shop", dialect)));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 10_000 });
  expect(matches).toBeGreaterThan(200);
});

test("the position of a column is no literal", () => {
  const sql = "SELECT a, b FROM t WHERE id = 1 ORDER BY 1";
  const template = new Template(sql, readStatement(sql, "shop", DEFAULT_DIALECT) as SelectStatement);
  expect(template.match(sql.replace("id = 1", "id = 22"))?.params).toEqual([[{ kind: "number", text: "22" }]]);
  expect(template.match(sql.replace("BY 1", "BY 2"))).toBeUndefined();
});
