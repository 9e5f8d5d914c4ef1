// Finds the functions and procedures that a client's statement calls. It goes by words, so that no spelling escapes it.

import { rareBuiltin } from "./builtins.ts";
import type { ServerVersion } from "./dialect.ts";
import { changesAt, isKnownCall, readsSequence, setOf } from "./functions.ts";
import type { Source } from "./sources.ts";
import { mayBeName, type Token } from "./tokens.ts";

/** More words that may stand before a parenthesis: in types, after SELECT, and in a routine's body. */
const MORE_KEYWORDS = setOf(`
  BIGINT BLOB CHARACTER DEC DOUBLE INT INTEGER MEDIUMINT NUMERIC REAL SMALLINT TINYINT VARBINARY VARCHAR
  HIGH_PRIORITY SQL_BIG_RESULT SQL_BUFFER_RESULT SQL_CACHE SQL_CALC_FOUND_ROWS SQL_NO_CACHE SQL_SMALL_RESULT UNIQUE
  ELSEIF FOR INTO LIMIT RETURN WHILE WINDOW WITH`);

/** A stored routine, if there is one of that name. */
export interface Called extends Source {
  readonly kind: "FUNCTION" | "PROCEDURE";
}

/** No routine has this name. */
const SEQUENCE: Called = { kind: "FUNCTION", database: undefined, name: "NEXT VALUE FOR" };

export interface Calls {
  /** Those that are not built in. Each may be a stored routine, which can write and can change the session. */
  readonly unknown: readonly Called[];
  /** The name of one whose value may change with no write, or of an unknown one. */
  readonly changing: string | undefined;
}

/** What the tokens from `first` on may call. `words` has the keyword of each token. */
export function callsIn(
  tokens: readonly Token[],
  words: readonly string[],
  server: ServerVersion | undefined,
  first = 0,
): Calls {
  const unknown: Called[] = [];
  let changing: string | undefined;
  let hasJsonTable = false;
  for (let at = first; at < tokens.length; at++) {
    const [token, word = ""] = [tokens[at], words[at]];
    if (word === "CALL" && words[at - 1] !== ".") {
      const database = words[at + 2] === "." ? tokens[at + 1]?.text : undefined;
      at += database === undefined ? 1 : 3;
      unknown.push({ kind: "PROCEDURE", database, name: tokens[at]?.text ?? "" });
      continue;
    }
    if (readsSequence(words, at)) unknown.push(SEQUENCE);
    if (changesAt(tokens, words, at)) changing = word;
    if (words[at + 1] !== "(" || !mayBeName(token) || isNamingAt(tokens, words, at)) continue;
    const qualifier = tokens[at - 2];
    const database = words[at - 1] === "." ? (mayBeName(qualifier) ? qualifier.text : "") : undefined;
    const rare = rareBuiltin(word, server);
    hasJsonTable ||= word === "JSON_TABLE";
    const isKnown = isBuiltIn(word, server) || (hasJsonTable && word === "COLUMNS");
    if (database !== undefined || !isKnown) unknown.push({ kind: "FUNCTION", database, name: token.text });
    if (rare === "changing") changing = word;
  }
  return { unknown, changing: unknown[0]?.name ?? changing };
}

/** Whether the server itself gives the word a meaning before a parenthesis. Otherwise it is a stored or a loadable function. */
export function isBuiltIn(word: string, server: ServerVersion | undefined): boolean {
  return isKnownCall(word) || MORE_KEYWORDS.has(word) || rareBuiltin(word, server) !== undefined;
}

/** Whether the parentheses after a name list columns, as in `WITH c(n) AS (` and `(SELECT 1) AS t(n)`. */
function isNamingAt(tokens: readonly Token[], words: readonly string[], at: number): boolean {
  if (words[at - 1] === "AS" || words[at - 1] === ")") return true;
  let end = at + 1;
  do end += 2;
  while (mayBeName(tokens[end - 1]) && words[end] === ",");
  return words[end] === ")" && words[end + 1] === "AS" && words[end + 2] === "(";
}

/** Continues the sentence "The query uses ...". Nothing tells what such a function reads. */
export function loadable(name: string): string {
  return `${name}(), which is neither built in nor a stored function`;
}
