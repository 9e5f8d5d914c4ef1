// Reads text that the parser does not understand. Such "opaque" text proves nothing about keys, but the columns, calls
// and subqueries in it still decide what the query depends on.
import { type Cursor, Unexpected } from "./cursor.ts";
import { needsNoParentheses } from "./functions.ts";
import { type Expression, type Span, Unreadable } from "./syntax.ts";

/** Tells whether the cursor stands on a token that ends what is being read. */
export type Ends = (cursor: Cursor) => boolean;

const NEVER: Ends = () => false;

/**
 * Runs `parse` on the text before the token that `ends` accepts. If `parse` fails, or stops short of that token, all of
 * the text is read as opaque and passed to `otherwise`. No part is kept, because the text that was not understood may
 * change its meaning.
 */
export function parseOrElse<T>(cursor: Cursor, ends: Ends, parse: () => T, otherwise: (opaque: Expression) => T): T {
  const start = cursor.at;
  try {
    const parsed = parse();
    if (cursor.atEnd || ends(cursor)) return parsed;
  } catch (error) {
    if (!(error instanceof Unexpected)) throw error;
  }
  cursor.at = start;
  return otherwise(readOpaque(cursor, ends));
}

/** Reads up to the token that `ends` the text, and notes each name, call and subquery on the way. */
export function readOpaque(cursor: Cursor, ends: Ends = NEVER): Expression {
  const from = cursor.at;
  const parts: Expression[] = [];
  while (!cursor.atEnd && !ends(cursor)) {
    const { token } = cursor;
    if (cursor.word() === "SELECT") throw new Unreadable("has a SELECT in a place that cachetail does not know");
    if (cursor.word() === "(") {
      parts.push(readOpaqueGroup(cursor));
    } else if (token?.kind === "word" || token?.kind === "name") {
      parts.push(readColumnOrCall(cursor));
    } else {
      const start = cursor.at;
      cursor.at++;
      if (token?.kind === "param") parts.push(cursor.node(start, { kind: "param", name: token.text }));
    }
  }
  return cursor.node(from, { kind: "opaque", parts });
}

/** Reads the parentheses at the cursor: as a subquery if they hold one, and otherwise as opaque text. */
export function readOpaqueGroup(cursor: Cursor): Expression {
  if (!cursor.atSubquery) return cursor.inParentheses(() => readOpaque(cursor));
  const from = cursor.at;
  const query = cursor.subquery();
  return cursor.node(from, { kind: "subquery", query });
}

/**
 * Reads opaque text again, as expressions with keywords between them: `DISTINCT a + 1 ORDER BY b` gives `a + 1` and `b`.
 * Returns undefined if the text is anything else. It moves the cursor, so call it only after parsing.
 */
export function parsePieces(
  cursor: Cursor,
  span: Span,
  expression: (cursor: Cursor) => Expression,
): Expression[] | undefined {
  const { from, to } = withoutParentheses(cursor, span);
  const pieces: Expression[] = [];
  cursor.at = from;
  while (cursor.at < to) {
    const start = cursor.at;
    try {
      pieces.push(expression(cursor));
    } catch (error) {
      if (!(error instanceof Unexpected)) throw error;
      if (cursor.at > start || !/^(\w+|[,*])$/.test(cursor.take())) return undefined;
    }
  }
  const isStillOpaque = pieces.some(
    (piece) => piece.kind === "opaque" && piece.span.to - piece.span.from === to - from,
  );
  return cursor.at > to || isStillOpaque ? undefined : pieces;
}

function withoutParentheses(cursor: Cursor, { from, to }: Span): Span {
  cursor.at = from;
  if (cursor.word() !== "(" || cursor.atSubquery) return { from, to };
  cursor.skipParentheses();
  return cursor.at === to ? withoutParentheses(cursor, { from: from + 1, to: to - 1 }) : { from, to };
}

/** Opaque text has no known grammar, so even a keyword is read as a column or a call. */
function readColumnOrCall(cursor: Cursor): Expression {
  const from = cursor.at;
  const firstWord = cursor.word();
  const name = cursor.name();
  const word = name.length === 1 ? firstWord : "";
  if (cursor.word() !== "(" && !needsNoParentheses(word)) return cursor.node(from, { kind: "column", name });
  const hasEmptyParentheses = cursor.accept("(", ")");
  const hasArguments = !hasEmptyParentheses && cursor.word() === "(";
  const args = hasArguments ? [readOpaqueGroup(cursor)] : [];
  return cursor.node(from, { kind: "call", name, word, args, window: undefined });
}
