// The smallest expressions: literals, columns, calls, CASE, and what stands in parentheses.
import { type Cursor, Unexpected } from "./cursor.ts";
import { needsNoParentheses } from "./functions.ts";
import { parseOrElse, readOpaque, readOpaqueGroup } from "./opaque.ts";
import type { Expression, Shape } from "./syntax.ts";

/** Parses a whole expression. It is passed in because expressions and operands hold each other. */
type ParseExpression = (cursor: Cursor) => Expression;

/** Reserved words that can stand beside an expression, and never name a column, a function or an alias. */
export const RESERVED: ReadonlySet<string> = new Set(
  `ALL AND AS ASC BETWEEN BOTH BY COLLATE CROSS DESC DISTINCT DIV ELSE FOR FORCE FROM GROUP HAVING IGNORE IN INNER INTO IS
   JOIN LEADING LIKE LIMIT LOCK NATURAL NOT ON OR ORDER OUTER PARTITION PROCEDURE REGEXP RLIKE SELECT SEPARATOR
   STRAIGHT_JOIN THEN TRAILING UNION USE USING WHEN WHERE WITH XOR`.split(/\s+/),
);
/** Before a string, these make one literal with it, such as `DATE '2024-01-31'`, `X'ff'` or `_latin1'a'`. */
const STRING_PREFIX = /^(DATE|TIME|TIMESTAMP|[BNX]|_[A-Z0-9]+)$/;

export function parseOperand(cursor: Cursor, expression: ParseExpression): Expression {
  const from = cursor.at;
  if (cursor.atSubquery) return readOpaqueGroup(cursor);
  if (cursor.word() !== "(") return cursor.node(from, parseShape(cursor, expression));
  const [first, ...others] = parseList(cursor, expression);
  if (!first) throw new Unexpected();
  return cursor.node(from, others.length === 0 ? first : { kind: "row", items: [first, ...others] });
}

/**
 * Parses the list of expressions in the parentheses at the cursor. If one of them is not understood, the whole list
 * becomes one opaque node.
 */
export function parseList(cursor: Cursor, expression: ParseExpression): Expression[] {
  if (cursor.atSubquery) return [readOpaqueGroup(cursor)];
  if (cursor.accept("(", ")")) return [];
  return cursor.inParentheses(() =>
    parseOrElse(
      cursor,
      () => false,
      () => cursor.list(() => expression(cursor)),
      (opaque) => [opaque],
    ),
  );
}

function parseShape(cursor: Cursor, expression: ParseExpression): Shape {
  const { token } = cursor;
  switch (token?.kind) {
    case "param":
      cursor.at++;
      return { kind: "param", name: token.text };
    case "number":
      cursor.at++;
      return { kind: "literal", type: "number", text: token.text };
    case "string":
    case "quoted":
      return { kind: "literal", type: "string", text: parseStrings(cursor) };
    case "name":
      return parseColumnOrCall(cursor, expression);
    case "word":
      return parseWord(cursor, expression);
    default:
      throw new Unexpected();
  }
}

function atString(cursor: Cursor, ahead = 0): boolean {
  const kind = cursor.peek(ahead)?.kind;
  return kind === "string" || kind === "quoted";
}

/** Reads adjacent strings as one, as MySQL does: `'a' 'b'` is `'ab'`. */
function parseStrings(cursor: Cursor): string {
  let text = "";
  while (atString(cursor)) text += cursor.identifier();
  return text;
}

function parseWord(cursor: Cursor, expression: ParseExpression): Shape {
  const word = cursor.word();
  if (RESERVED.has(word)) throw new Unexpected();
  if (cursor.accept("NULL")) return { kind: "literal", type: "null", text: word };
  if (cursor.accept("TRUE") || cursor.accept("FALSE")) return { kind: "literal", type: "boolean", text: word };
  if (cursor.accept("CASE")) return cursor.nested(() => parseCase(cursor, expression));
  if (cursor.accept("EXISTS")) return { kind: "unary", operator: word, operand: readOpaqueGroup(cursor) };
  if (cursor.accept("MATCH")) return parseMatch(cursor, expression);
  if (word === "ROW" && cursor.word(1) === "(") {
    cursor.at++;
    return { kind: "row", items: parseList(cursor, expression) };
  }
  if (atString(cursor, 1) && STRING_PREFIX.test(word)) {
    cursor.at++;
    parseStrings(cursor);
    return { kind: "opaque", parts: [] };
  }
  return parseColumnOrCall(cursor, expression);
}

function parseCase(cursor: Cursor, expression: ParseExpression): Shape {
  const operand = cursor.word() === "WHEN" ? undefined : expression(cursor);
  const branches: { when: Expression; result: Expression }[] = [];
  while (cursor.accept("WHEN")) {
    const when = expression(cursor);
    cursor.expect("THEN");
    branches.push({ when, result: expression(cursor) });
  }
  const otherwise = cursor.accept("ELSE") ? expression(cursor) : undefined;
  cursor.expect("END");
  return { kind: "case", operand, branches, otherwise };
}

/** Represents `MATCH (columns) AGAINST (text)` as a call of AGAINST, whose arguments are the columns and the text. */
function parseMatch(cursor: Cursor, expression: ParseExpression): Shape {
  const columns = parseList(cursor, expression);
  cursor.expect("AGAINST");
  const args = [...columns, readOpaqueGroup(cursor)];
  return { kind: "call", name: ["AGAINST"], word: "AGAINST", args, window: undefined };
}

function parseColumnOrCall(cursor: Cursor, expression: ParseExpression): Shape {
  const firstWord = cursor.word();
  const name = cursor.name();
  const word = name.length === 1 ? firstWord : "";
  if (cursor.word() === "(") {
    return { kind: "call", name, word, args: parseList(cursor, expression), window: parseWindow(cursor) };
  }
  return needsNoParentheses(word)
    ? { kind: "call", name, word, args: [], window: undefined }
    : { kind: "column", name };
}

/** Parses the clauses that make a call a window function, such as `OVER (...)`, if they come next. */
function parseWindow(cursor: Cursor): Expression | undefined {
  const from = cursor.at;
  // In NTH_VALUE(x, 2) FROM FIRST OVER w, this FROM starts no clause.
  const picksEnd = /^(FIRST|LAST)$/.test(cursor.word(1)) && /^(OVER|RESPECT)$/.test(cursor.word(2));
  if (cursor.word() === "FROM" && picksEnd) cursor.at += 2;
  cursor.accept("RESPECT", "NULLS");
  const parts = cursor.accept("WITHIN", "GROUP") ? [readOpaqueGroup(cursor)] : [];
  // Before MySQL 8, OVER is not reserved, and may be an alias.
  const named = /^(word|name)$/.test(cursor.peek(1)?.kind ?? "") && !RESERVED.has(cursor.word(1));
  if (cursor.word() === "OVER" && (named || cursor.word(1) === "(")) {
    cursor.at++;
    if (named) cursor.identifier();
    else parts.push(cursor.inParentheses(() => readOpaque(cursor)));
  }
  return cursor.at === from ? undefined : cursor.node(from, { kind: "opaque", parts });
}
