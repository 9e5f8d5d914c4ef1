// Parses the operators of an expression. Each function reads one level of MySQL's precedence, from the loosest to the
// tightest.
import { type Cursor, Unexpected } from "./cursor.ts";
import { readOpaqueGroup } from "./opaque.ts";
import { parseList, parseOperand } from "./parse-operand.ts";
import type { Expression, Shape } from "./syntax.ts";

const LOGICAL_LEVELS = ["OR", "XOR", "AND"] as const;
const COMPARISONS = new Set(["=", "<=>", "<>", "!=", "<", "<=", ">", ">="]);
/** The precedence of each operator. A higher level binds more tightly. */
const ARITHMETIC_LEVELS: ReadonlyMap<string, number> = new Map(
  [["|"], ["&"], ["<<", ">>"], ["+", "-"], ["*", "/", "%", "DIV", "MOD"], ["^"]].flatMap((operators, level) =>
    operators.map((operator) => [operator, level] as const),
  ),
);
const INTERVAL_UNIT = /^(MICROSECOND|SECOND|MINUTE|HOUR|DAY|WEEK|MONTH|QUARTER|YEAR|SQL_TSI)(_[A-Z]+)?$/;

type Predicate = Extract<Shape, { kind: "predicate" }>;

export function parseExpression(cursor: Cursor): Expression {
  return parseLogical(cursor, 0);
}

function parseLogical(cursor: Cursor, level: number): Expression {
  const operator = LOGICAL_LEVELS[level];
  if (!operator) return parseNot(cursor);
  const from = cursor.at;
  const first = parseLogical(cursor, level + 1);
  const operands = [first];
  while (logicalOperatorAt(cursor) === operator) {
    cursor.at++;
    operands.push(parseLogical(cursor, level + 1));
  }
  return operands.length === 1 ? first : cursor.node(from, { kind: "logical", operator, operands });
}

function logicalOperatorAt(cursor: Cursor): string {
  const word = cursor.word();
  if (word === "&&") return "AND";
  return word === "||" && !cursor.dialect.pipesAsConcat ? "OR" : word;
}

function parseNot(cursor: Cursor): Expression {
  const from = cursor.at;
  if (cursor.dialect.highNotPrecedence || !cursor.accept("NOT")) return parseComparison(cursor);
  return cursor.node(from, { kind: "unary", operator: "NOT", operand: cursor.nested(() => parseNot(cursor)) });
}

function parseComparison(cursor: Cursor): Expression {
  const from = cursor.at;
  let left = parsePredicate(cursor);
  for (;;) {
    if (cursor.accept("IS")) {
      const negated = cursor.accept("NOT");
      const test = cursor.take();
      if (!/^(NULL|TRUE|FALSE|UNKNOWN)$/.test(test)) throw new Unexpected();
      left = cursor.node(from, { kind: "is", operand: left, negated, test });
    } else if (COMPARISONS.has(cursor.word())) {
      const operator = cursor.take().replace("!=", "<>");
      const right = parseQuantified(cursor) ?? parsePredicate(cursor);
      left = cursor.node(from, { kind: "comparison", operator, left, right });
    } else {
      return left;
    }
  }
}

/** Parses `ANY (SELECT ...)` or `ALL (SELECT ...)` after a comparison's operator, if one comes next. */
function parseQuantified(cursor: Cursor): Expression | undefined {
  const from = cursor.at;
  if (!/^(ANY|SOME|ALL)$/.test(cursor.word()) || cursor.word(1) !== "(") return undefined;
  const operator = cursor.take() === "ALL" ? "ALL" : "ANY";
  return cursor.node(from, { kind: "unary", operator, operand: readOpaqueGroup(cursor) });
}

function parsePredicate(cursor: Cursor): Expression {
  const from = cursor.at;
  const operand = parseArithmetic(cursor);
  const negated = cursor.accept("NOT");
  const test = parseTest(cursor);
  if (test) return cursor.node(from, { kind: "predicate", operand, negated, ...test });
  if (negated) throw new Unexpected();
  return operand;
}

/** Parses IN, BETWEEN, LIKE or a similar operator together with its right side, if one comes next. */
function parseTest(cursor: Cursor): Pick<Predicate, "operator" | "others"> | undefined {
  if (cursor.accept("IN")) return { operator: "IN", others: parseList(cursor, parseExpression) };
  if (cursor.accept("BETWEEN")) {
    const low = parseArithmetic(cursor);
    cursor.expect("AND");
    return { operator: "BETWEEN", others: [low, cursor.nested(() => parsePredicate(cursor))] };
  }
  if (cursor.accept("LIKE")) {
    const pattern = parseConcatenation(cursor);
    return { operator: "LIKE", others: cursor.accept("ESCAPE") ? [pattern, parseConcatenation(cursor)] : [pattern] };
  }
  if (cursor.accept("REGEXP") || cursor.accept("RLIKE"))
    return { operator: "REGEXP", others: [parseArithmetic(cursor)] };
  if (cursor.accept("SOUNDS", "LIKE")) return { operator: "SOUNDS LIKE", others: [parseArithmetic(cursor)] };
  if (cursor.accept("MEMBER", "OF")) return { operator: "MEMBER OF", others: parseList(cursor, parseExpression) };
  return undefined;
}

/** Parses the arithmetic operators whose precedence level is `lowest` or higher. */
function parseArithmetic(cursor: Cursor, lowest = 0): Expression {
  const from = cursor.at;
  let left = parseConcatenation(cursor);
  for (;;) {
    const level = ARITHMETIC_LEVELS.get(cursor.word());
    if (level === undefined || level < lowest) return left;
    const operator = cursor.take();
    const addsInterval = cursor.word() === "INTERVAL" && (operator === "+" || operator === "-");
    const right = addsInterval ? parseInterval(cursor) : parseArithmetic(cursor, level + 1);
    if (addsInterval && right.kind !== "interval") throw new Unexpected();
    left = cursor.node(from, { kind: "binary", operator, left, right });
  }
}

function parseConcatenation(cursor: Cursor): Expression {
  const from = cursor.at;
  let left = parseUnary(cursor);
  while (cursor.dialect.pipesAsConcat && cursor.accept("||")) {
    left = cursor.node(from, { kind: "binary", operator: "||", left, right: parseUnary(cursor) });
  }
  return left;
}

function parseUnary(cursor: Cursor): Expression {
  const from = cursor.at;
  const word = cursor.word();
  if (word === "INTERVAL") return parseLeadingInterval(cursor);
  const negates = word === "!" || (word === "NOT" && cursor.dialect.highNotPrecedence);
  if (!negates && !/^([-+~]|BINARY)$/.test(word)) return parseSuffixed(cursor);
  cursor.at++;
  const operand = cursor.nested(() => parseUnary(cursor));
  return cursor.node(from, { kind: "unary", operator: negates ? "NOT" : word, operand });
}

function parseSuffixed(cursor: Cursor): Expression {
  const from = cursor.at;
  let node = parseOperand(cursor, parseExpression);
  if (cursor.word() === "->" || cursor.word() === "->>") {
    const operator = cursor.take();
    node = cursor.node(from, { kind: "binary", operator, left: node, right: parseOperand(cursor, parseExpression) });
  }
  while (cursor.accept("COLLATE"))
    node = cursor.node(from, { kind: "collate", operand: node, collation: cursor.identifier() });
  return node;
}

/** Parses either an interval such as `INTERVAL 1 DAY`, or a call of the function `INTERVAL(n, a, b)`. */
function parseInterval(cursor: Cursor): Expression {
  const from = cursor.at;
  cursor.expect("INTERVAL");
  if (cursor.word() === "(") {
    const start = cursor.at;
    cursor.skipParentheses();
    const isFunctionCall = !INTERVAL_UNIT.test(cursor.word()) && !ARITHMETIC_LEVELS.has(cursor.word());
    cursor.at = start;
    if (isFunctionCall) {
      const args = parseList(cursor, parseExpression);
      return cursor.node(from, { kind: "call", name: ["INTERVAL"], word: "INTERVAL", args, window: undefined });
    }
  }
  const amount = cursor.nested(() => parseExpression(cursor));
  if (!INTERVAL_UNIT.test(cursor.word())) throw new Unexpected();
  return cursor.node(from, { kind: "interval", amount, unit: cursor.take() });
}

/** In `INTERVAL 1 DAY + a = b`, MySQL adds the day to all of `a = b`. */
function parseLeadingInterval(cursor: Cursor): Expression {
  const from = cursor.at;
  const left = parseInterval(cursor);
  if (left.kind !== "interval" || !cursor.accept("+")) return left;
  return cursor.node(from, { kind: "binary", operator: "+", left, right: cursor.nested(() => parseNot(cursor)) });
}
