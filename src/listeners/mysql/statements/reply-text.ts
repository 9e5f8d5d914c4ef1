// Leaves out of a SELECT the comments that cannot change its reply, so that a trace id does not make each statement new.
// A comment further inside stays, since MySQL may name a column by the text of its expression.

import { keyword, type Token } from "../../../sql/tokens.ts";

const COMMENT = /\/\*[^]*?\*\/|(?:#|--)[^\n]*/g;

export interface ReplyText {
  /** All of the statement that can change its reply. It is `head`, and then a stretch of the statement as it came. */
  readonly text: string;
  /** It has no literal of the shape's. */
  readonly head: string;
  /** Where that stretch starts in the statement. */
  readonly restStart: number;
}

/** `start` is that of the statement's first token, which may lie before `tokens`. */
export function replyTextOf(sql: string, start: number, tokens: readonly Token[]): ReplyText {
  if (/\/\*M?!/.test(sql)) return { text: sql, head: "", restStart: 0 };
  const [verb, next] = tokens;
  const hasHead = verb && next && keyword(verb) === "SELECT";
  const head = hasHead ? [sql.slice(start, verb.end), ...hintsIn(sql.slice(verb.end, next.start)), ""].join(" ") : "";
  const restStart = hasHead ? next.start : start;
  return { text: head + sql.slice(restStart, tokens.at(-1)?.end), head, restStart };
}

/** MySQL ignores a hint that follows another comment, so such a comment is only emptied. */
function hintsIn(gap: string): string[] {
  const isHint = (comment: string): boolean => comment.startsWith("/*+");
  const comments = gap.match(COMMENT) ?? [];
  return comments.slice(0, comments.findLastIndex(isHint) + 1).map((comment) => (isHint(comment) ? comment : "/**/"));
}
