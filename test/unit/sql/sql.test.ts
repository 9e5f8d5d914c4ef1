import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { comparisonsIn } from "../../../src/sql/comparisons.ts";
import { MAX_NESTING } from "../../../src/sql/cursor.ts";
import { dialectOf } from "../../../src/sql/dialect.ts";
import { MAX_QUERY_LENGTH, parseStatement } from "../../../src/sql/parse-query.ts";
import { parseSelect } from "../../../src/sql/select.ts";
import { type Block, type Expression, type From, Unreadable } from "../../../src/sql/syntax.ts";
import { tokenizeAs } from "../../../src/sql/tokens.ts";
import { descend, expressionsOf } from "../../../src/sql/walk.ts";
import { printExpression } from "../../support/print-sql.ts";

const MYSQL = dialectOf("", "8.4.2");
const blockOf = (sql: string, dialect = MYSQL) => parseStatement(sql, dialect).query.body as Block;
const conditionOf = (text: string, dialect = MYSQL) =>
  blockOf(`SELECT 1 FROM t WHERE ${text}`, dialect).where as Expression;

describe("expressions", () => {
  test.for([
    ["a OR b AND c XOR d", "(a OR ((b AND c) XOR d))"],
    ["NOT a = b", "(NOT (a = b))"],
    ["! a = b", "((NOT a) = b)"],
    ["a || b && c", "(a OR (b AND c))"],
    ["a BETWEEN 1 AND 2 AND b = :p", "((a BETWEEN 1 AND 2) AND (b = :p))"],
    ["a BETWEEN 1 AND b = :p", "((a BETWEEN 1 AND b) = :p)"],
    ["a = :p IS NULL", "((a = :p) IS NULL)"],
    ["a = :p IN (1, 2)", "(a = (:p IN (1, 2)))"],
    ["a | b & c << 1 + 2 * - d ^ 3", "(a | (b & (c << (1 + (2 * ((- d) ^ 3))))))"],
    [
      "a AND CASE WHEN b THEN 1 END OR CASE c WHEN 1 THEN 2 ELSE 3 END",
      "((a AND CASE WHEN b THEN 1 END) OR CASE c WHEN 1 THEN 2 ELSE 3 END)",
    ],
    ["t.end = 1.OR t.or", "((t.end = 1.) OR t.or)"],
    ["a--1", "(a - (- 1))"],
    ["a -- 1\n+ 2 # 3", "(a + 2)"],
    ["CAST(a AS CHAR) = :p AND b", "((CAST(<opaque a AS CHAR>) = :p) AND b)"],
    ["a = :p AND b FOO c", "<opaque a :p AND b FOO c>"],
  ] as const)("%s", ([text, tree]) => {
    expect(printExpression(conditionOf(text))).toBe(tree);
  });

  test.for([
    ["PIPES_AS_CONCAT", "a = b || c", "(a = CONCAT(b, c))"],
    ["HIGH_NOT_PRECEDENCE", "NOT a = b", "((NOT a) = b)"],
    ["ANSI_QUOTES", '"a" = 1', "(a = 1)"],
    ["", '"a" = 1', "(_utf8mb4 X'61' = 1)"],
    ["NO_BACKSLASH_ESCAPES", String.raw`'\' OR '\'`, "(_utf8mb4 X'5c' OR _utf8mb4 X'5c')"],
    ["", String.raw`'\' OR \''`, "_utf8mb4 X'27204f522027'"],
  ] as const)("under sql_mode '%s', %s", ([mode, text, tree]) => {
    expect(printExpression(conditionOf(text, dialectOf(mode)))).toBe(tree);
  });

  test.for([
    ["8.4.2", "a /*! OR b */", "(a OR b)"],
    ["8.4.2", "a /*!80402 OR b */", "(a OR b)"],
    ["8.4.2", "a /*!80403 OR b */", "a"],
    ["8.4.2", "a /*M! OR b */", "a"],
    ["10.11.6-MariaDB", "a /*M!101100 OR b */", "(a OR b)"],
    ["10.11.6-MariaDB", "a /*!50700 OR b */", "a"],
  ] as const)("on %s, %s", ([version, text, tree]) => {
    expect(printExpression(conditionOf(text, dialectOf("", version)))).toBe(tree);
  });

  test.for([
    ["a = :p AND (b = c AND d > :q)", ["a = :p", "b = c"]],
    ["(a, b) = (:p, :q)", ["a = :p", "b = :q"]],
    ["a IN (:p)", ["a = :p"]],
    ["a IN (:p, :q)", []],
    ["a = :p OR b", []],
    ["NOT a = :p", []],
    ["a = :p + 0", []],
    ["a <=> :p", []],
  ] as const)("%s makes certain: %j", ([text, equalities]) => {
    const certain = comparisonsIn(conditionOf(text)).filter((comparison) => comparison.certain);
    expect(certain.map(({ left, right }) => [left, right].map(printExpression).join(" = "))).toEqual(equalities);
  });
});

function printFrom(from: From | undefined): string {
  if (from?.kind !== "join") return from?.alias ?? "";
  const on = from.on ? ` ON ${printExpression(from.on)}` : "";
  return `(${printFrom(from.left)} ${from.keeps ?? "inner"} ${printFrom(from.right)}${on})`;
}

test.for([
  ["a, b LEFT JOIN c ON x", "(a inner (b left c ON x))"],
  ["a LEFT JOIN b JOIN c ON x ON y", "(a left (b inner c ON x) ON y)"],
  ["a LEFT JOIN b ON LEFT(x, 1) RIGHT OUTER JOIN c ON y", "((a left b ON LEFT(x, 1)) right c ON y)"],
  ["a AS p USE INDEX FOR ORDER BY (i) STRAIGHT_JOIN (SELECT 1) q", "(p inner q)"],
] as const)("FROM %s", ([text, tree]) => {
  expect(printFrom(blockOf(`SELECT 1 FROM ${text}`).from)).toBe(tree);
});

test("a subquery inside text that is not understood is still parsed", () => {
  const nodes = [...descend([conditionOf("a FOO (b BAR (SELECT c FROM other))")], "enter")];
  expect(nodes.flatMap((node) => (node.kind === "column" ? node.name : []))).toContain("c");
});

describe("limits", () => {
  const nest = (open: string, close: string, depth: number) => `SELECT ${open.repeat(depth)}1${close.repeat(depth)}`;
  const NESTINGS = [
    ["(", ")"],
    ["f(", ")"],
    ["f(a FOO ", ")"],
    ["(SELECT ", ")"],
    ["(SELECT a FOO ", ")"],
    ["NOT ", ""],
    ["- ", ""],
    ["CASE WHEN ", " THEN 1 END"],
    ["1 BETWEEN 1 AND ", ""],
    ["INTERVAL ", " DAY"],
  ] as const;

  test.for(NESTINGS)("%s is read to the deepest level allowed, and refused past it", ([open, close]) => {
    const { query } = parseStatement(nest(open, close, MAX_NESTING), MYSQL);
    expect([...descend(expressionsOf(query), "enter")].length).toBeGreaterThan(0);
    expect(() => parseStatement(nest(open, close, 20_000), MYSQL)).toThrow(/nested more than/);
  });

  test("a long list or sum is no deep recursion", () => {
    for (const operator of [" + ", " OR ", ", "]) {
      const { query } = parseStatement(`SELECT ${Array(50_000).fill("a").join(operator)}`, MYSQL);
      expect([...descend(expressionsOf(query))].filter(({ kind }) => kind === "column")).toHaveLength(50_000);
    }
  });

  test("absurd size is refused", () => {
    expect(() => parseStatement(`SELECT '${"x".repeat(MAX_QUERY_LENGTH)}'`, MYSQL)).toThrow(/longer than/);
    expect(() => parseStatement(Array(5000).fill("SELECT 1").join(" UNION "), MYSQL)).toThrow(/more than 1000/);
    expect(parseSelect(nest("(", ")", 20_000), MYSQL)).toMatch(/nested more than/);
  });

  test("any sequence of tokens gives a tree or is refused as unreadable", () => {
    const words =
      `SELECT FROM WHERE ( ) ( ) , . * a b 1 'x' :p AND OR NOT CASE WHEN THEN END JOIN LEFT ON USING AS UNION WITH
      ORDER BY GROUP LIMIT IN BETWEEN INTERVAL DAY OVER = + /*! */ ' \` EXISTS VALUES TABLE USE INDEX FOR`.split(/\s+/);
    const text = fc.array(fc.constantFrom(...words), { maxLength: 25 }).map((drawn) => `SELECT ${drawn.join(" ")}`);
    const outcomes = fc.sample(text, { seed: 1, numRuns: 20_000 }).map((sql) => {
      try {
        return parseStatement(sql, MYSQL).query.kind;
      } catch (error) {
        return error instanceof Unreadable ? "refused" : `${sql}: ${String(error)}`;
      }
    });
    expect(new Set(outcomes)).toEqual(new Set(["query", "refused"]));
  });
});

test("a parameter inside a string or a comment is text", () => {
  expect(parseSelect("SELECT ':a', `:b` /* :c */ FROM t WHERE x = :d; -- :e", MYSQL)).toMatchObject({
    sql: "SELECT ':a', `:b` /* :c */ FROM t WHERE x = ?",
    slots: ["d"],
  });
});

test("a string's escapes are decoded, and a name's backslash is kept", () => {
  const texts = [...tokenizeAs(MYSQL, "'it''s\\n\\%' `a``b\\`")].map(({ text }) => text);
  expect(texts).toEqual(["it's\n\\%", "a`b\\"]);
});
