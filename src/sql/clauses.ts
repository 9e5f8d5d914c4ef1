// Where one part of a SELECT ends and the next begins.
import type { Cursor } from "./cursor.ts";
import { type Ends, parseOrElse } from "./opaque.ts";
import { parseExpression } from "./parse-expression.ts";
import { RESERVED } from "./parse-operand.ts";
import type { Expression } from "./syntax.ts";

const CLAUSE_WORDS = new Set(["FROM", "WHERE", "HAVING", "ORDER", "LIMIT", "UNION", "INTO", "PROCEDURE"]);

/**
 * Whether the next token starts a clause. Some of these words are not reserved on every server and may be names, so
 * they count only if the right word follows.
 */
export function atClause(cursor: Cursor): boolean {
  switch (cursor.word()) {
    case "GROUP":
      return cursor.word(1) === "BY";
    case "WITH":
      return cursor.word(1) === "ROLLUP";
    case "WINDOW":
      return cursor.word(2) === "AS";
    case "OFFSET":
      return /^ROWS?$/.test(cursor.word(2));
    case "FETCH":
      return /^(FIRST|NEXT)$/.test(cursor.word(1));
    case "INTERSECT":
    case "EXCEPT":
      return /^(SELECT|ALL|DISTINCT|TABLE|VALUES|\()$/.test(cursor.word(1));
    default:
      return CLAUSE_WORDS.has(cursor.word());
  }
}

export function atItemEnd(cursor: Cursor): boolean {
  return cursor.word() === "," || atClause(cursor);
}

/**
 * Parses everything before the token that `ends` accepts as one expression, which is opaque if it is not understood.
 */
export function parseUntil(cursor: Cursor, ends: Ends): Expression {
  return parseOrElse(
    cursor,
    ends,
    () => parseExpression(cursor),
    (opaque) => opaque,
  );
}

/** Reads the alias of a column or a table, with or without AS, if one comes next. */
export function parseAlias(cursor: Cursor): string | undefined {
  if (cursor.accept("AS")) return cursor.identifier();
  const mayBeAlias = /^(word|name|quoted|string)$/.test(cursor.token?.kind ?? "");
  const isKeyword = RESERVED.has(cursor.word()) || /^(LEFT|RIGHT)$/.test(cursor.word()) || atClause(cursor);
  return mayBeAlias && !isKeyword ? cursor.identifier() : undefined;
}

/** Reads a list of names in parentheses, if one comes next. */
export function parseColumnList(cursor: Cursor): string[] | undefined {
  return cursor.word() === "(" ? cursor.inParentheses(() => cursor.list(() => cursor.identifier())) : undefined;
}
