// Finds the columns whose values a single-table write states, and so the only rows that it can change.

import type { Dialect } from "./dialect.ts";
import { indexOfParam, type Literal, type Shaped } from "./literals.ts";
import { parseStatement } from "./parse-query.ts";
import { type Expression, lastPart, Unreadable } from "./syntax.ts";
import { keyword, mayBeName, type Token, tokenizeAs } from "./tokens.ts";

/**
 * For each column in which every written row has one of some values, the parameters that hold those values. A column is
 * given by its name in small letters, or by its position from 0 in an INSERT that names no columns.
 */
export type StatedColumns = ReadonlyMap<string | number, readonly number[]>;

export const NONE_STATED: StatedColumns = new Map();

/** `tokens` are those of the statement, and `shape` is its text with parameters for its literals. */
export function statedColumns(tokens: readonly Token[], { shape }: Shaped, dialect: Dialect): StatedColumns {
  const ofShape = [...tokenizeAs(dialect, shape)];
  const verb = keyword(tokens[0]);
  // REPLACE reaches other rows through any unique key.
  if (verb !== "UPDATE" && verb !== "DELETE") return verb === "INSERT" ? statedByValues(ofShape) : NONE_STATED;
  const where = topLevel(ofShape).find((token) => keyword(token) === "WHERE");
  if (!where) return NONE_STATED;
  const stated = statedByCondition(shape.slice(where.start), dialect);
  const outer = topLevel(tokens);
  for (const [at, token] of outer.entries()) {
    if (keyword(token) === "WHERE") break;
    const assigned = mayBeName(token) && /^:?=$/.test(keyword(outer[at + 1])) ? token.text.toLowerCase() : "";
    // This is another name for an integer key.
    if (assigned === "_rowid") return NONE_STATED;
    stated.delete(assigned);
  }
  return stated;
}

/** The integers that the literals are, as canonical text. Undefined unless MySQL reads each as exactly that integer. */
export function integersOf(literals: readonly Literal[]): string[] | undefined {
  // Numbers are compared exactly. With a string or a double among them, all may be compared as doubles.
  const pattern = literals.every(({ kind }) => kind === "number") ? /^-?\d{1,20}$/ : /^-?\d{1,15}$/;
  const integers: string[] = [];
  for (const literal of literals) {
    const isNumeric = literal.kind === "number" || literal.kind === "double" || literal.kind === "string";
    if (!isNumeric || !pattern.test(literal.text)) return undefined;
    integers.push(/^-?0/.test(literal.text) ? String(BigInt(literal.text)) : literal.text);
  }
  return integers;
}

/** The tokens that lie in no parentheses. */
function topLevel(tokens: readonly Token[]): Token[] {
  let depth = 0;
  return tokens.filter((token) => {
    const word = keyword(token);
    depth += Number(word === "(") - Number(word === ")");
    return depth === 0 && word !== ")";
  });
}

function statedByCondition(clauses: string, dialect: Dialect): Map<string | number, readonly number[]> {
  const stated = new Map<string | number, readonly number[]>();
  const conditions = conditionOf(clauses, dialect);
  for (const condition of conditions) {
    if (condition.kind === "logical" && condition.operator === "AND") conditions.push(...condition.operands);
    const [column, ...values] = operandsOfEquality(condition);
    const params = values.flatMap((value) => (value.kind === "param" ? indexOfParam(value.name) : []));
    if (column?.kind === "column" && params.length === values.length)
      stated.set(lastPart(column.name).toLowerCase(), params);
  }
  return stated;
}

function conditionOf(clauses: string, dialect: Dialect): Expression[] {
  // The session's SQL mode may not be known. Read as OR, `||` states no more than it would under any mode.
  const wary = { ...dialect, pipesAsConcat: false, highNotPrecedence: false };
  try {
    const { body } = parseStatement(`SELECT 1 FROM t ${clauses}`, wary).query;
    return body.kind === "block" && body.where ? [body.where] : [];
  } catch (error) {
    if (error instanceof Unreadable) return [];
    throw error;
  }
}

function operandsOfEquality(condition: Expression): readonly Expression[] {
  if (condition.kind === "comparison" && condition.operator === "=") return [condition.left, condition.right];
  const isIn = condition.kind === "predicate" && condition.operator === "IN" && !condition.negated;
  return isIn ? [condition.operand, ...condition.others] : [];
}

/** For `INSERT INTO t (a, b) VALUES (1, 2), (3, 4)`, with nothing after it, such as ON DUPLICATE KEY UPDATE. */
function statedByValues(tokens: readonly Token[]): StatedColumns {
  const outer = topLevel(tokens);
  const at = outer.findIndex((token) => /^VALUES?$/.test(keyword(token)));
  const values = outer[at];
  const hasOnlyRows = values && outer.slice(at + 1).every((token) => keyword(token) === ",");
  if (!hasOnlyRows || outer.some((token) => /^(PARTITION|SET|SELECT)$/.test(keyword(token)))) return NONE_STATED;
  const [names] = listsIn(tokens.filter(({ start }) => start < values.start));
  const rows = listsIn(tokens.filter(({ start }) => start > values.start));

  const stated = new Map<string | number, readonly number[]>();
  for (const position of rows[0]?.keys() ?? []) {
    const params = rows.flatMap((row) => {
      const [only, ...more] = row[position] ?? [];
      return only?.kind === "param" && more.length === 0 ? indexOfParam(only.text) : [];
    });
    const column = names ? names[position]?.at(-1)?.text.toLowerCase() : position;
    if (column !== undefined && params.length === rows.length) stated.set(column, params);
  }
  return stated;
}

/** The tokens of each item of each list in parentheses. */
function listsIn(tokens: readonly Token[]): Token[][][] {
  const lists: Token[][][] = [];
  let depth = 0;
  for (const token of tokens) {
    const word = keyword(token);
    if (word === ")") depth--;
    if (depth === 1 && word === ",") lists.at(-1)?.push([]);
    else if (depth > 0) lists.at(-1)?.at(-1)?.push(token);
    if (word === "(" && depth++ === 0) lists.push([[]]);
  }
  return lists;
}
