// What in a SELECT's text keeps it from being cached.

import type { Advice } from "../../../runtime/api-types.ts";
import type { Token } from "../../../sql/tokens.ts";

export const COMMENT_FOLLOWS: Advice = {
  why: "A comment follows its semicolon, and MySQL may answer that as another statement.",
  fix: "Leave out the semicolon.",
};

export interface SelectText {
  readonly sql: string;
  readonly tokens: readonly Token[];
  readonly words: readonly string[];
  readonly locks: boolean;
  /** A function that it calls, and that is not known to give the same value again. */
  readonly changing: string | undefined;
}

export function refusalOf({ sql, tokens, words, locks, changing }: SelectText): Advice | undefined {
  const has = (word: string): boolean => words.includes(word);
  if (locks) return { why: "It locks rows.", fix: "Leave out the locking clause, unless a write depends on the read." };
  if (changing !== undefined) {
    const fix = "Work the value out in the application, and pass it in. Round a time, so that statements repeat.";
    return { why: `It calls ${changing}, whose value may change with no write.`, fix };
  }
  if (has("@")) return { why: "It uses a variable.", fix: "Pass the variable's value instead." };
  if (!has("FROM") && !has("TABLE")) return { why: "It reads no table.", fix: "Nothing, as it costs MySQL little." };
  if (has("SQL_NO_CACHE")) return { why: "It has SQL_NO_CACHE.", fix: "Leave that word out." };
  if (has("SQL_CALC_FOUND_ROWS")) {
    const why = "It has SQL_CALC_FOUND_ROWS, whose count MySQL keeps for the next statement.";
    return { why, fix: "Count with a SELECT COUNT(*) of its own, which can be cached too." };
  }
  if (has("INTO") || has("PROCEDURE"))
    return { why: "It has an INTO or a PROCEDURE clause.", fix: "Have it return its rows to the application." };
  if (/\/\*M?[!+]/.test(sql) && /SET_VAR/i.test(sql))
    return { why: "It sets a variable in a hint.", fix: "Set the variable for the session instead." };
  if (tokens.some(({ kind }) => kind === "param"))
    return { why: "It has a named parameter.", fix: "Use ? for parameters." };
  return undefined;
}
