import { isAggregateName } from "../../../sql/functions.ts";
import { type Source, sourcesIn } from "../../../sql/sources.ts";
import { mayBeName, type Token } from "../../../sql/tokens.ts";

/** With any of these, a result can have a row that its first table did not give. */
const ADDS_ROWS = /^(WITH|UNION|EXCEPT|INTERSECT|RIGHT|FULL|OJ|ROLLUP)$/;

/**
 * The table or view from which each row of a SELECT's result must have come. MySQL opens a snapshot only when it reads a
 * table, and a statement such as `SELECT COUNT(*) FROM t WHERE 1 = 0` reads none.
 */
export function rowSourceOf(tokens: readonly Token[], words: readonly string[]): Source | undefined {
  let [depth, fromAt, isGrouped, hasAggregate] = [0, -1, false, false];
  for (const [at, word] of words.entries()) {
    if (ADDS_ROWS.test(word) && (word !== "RIGHT" || words[at + 1] !== "(")) return undefined;
    if (word === "(") depth++;
    if (word === ")") depth--;
    if (depth === 0 && word === "FROM" && fromAt < 0) fromAt = at;
    isGrouped ||= depth === 0 && word === "GROUP" && words[at + 1] === "BY";
    hasAggregate ||= words[at + 1] === "(" && isAggregateName(word);
  }
  if (fromAt < 0 || !mayBeName(tokens[fromAt + 1]) || (hasAggregate && !isGrouped)) return undefined;
  return sourcesIn(tokens.slice(fromAt, fromAt + 4), words.slice(fromAt, fromAt + 4))[0];
}
