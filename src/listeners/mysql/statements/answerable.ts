// Recognises the SETs and the reads of variables whose reply depends only on what the listener knows of a session.

import { setOf } from "../../../sql/functions.ts";
import { keyword, type Token } from "../../../sql/tokens.ts";

/** Each of these is part of a session's settings, or is fixed while the server runs. */
const KNOWN_VARIABLES = setOf(`
  AUTOCOMMIT TRANSACTION_ISOLATION TRANSACTION_READ_ONLY TX_ISOLATION TX_READ_ONLY SQL_MODE TIME_ZONE MAX_ALLOWED_PACKET
  CHARACTER_SET_CLIENT CHARACTER_SET_CONNECTION CHARACTER_SET_RESULTS COLLATION_CONNECTION SQL_SELECT_LIMIT
  VERSION VERSION_COMMENT LOWER_CASE_TABLE_NAMES`);
/** Each of these keeps its value until a SET names it, and changes no other. */
const STEADY_VARIABLES = setOf(`
  SQL_MODE TIME_ZONE LC_TIME_NAMES GROUP_CONCAT_MAX_LEN SQL_SELECT_LIMIT SQL_AUTO_IS_NULL SQL_SAFE_UPDATES FOREIGN_KEY_CHECKS
  UNIQUE_CHECKS WAIT_TIMEOUT NET_READ_TIMEOUT NET_WRITE_TIMEOUT LOCK_WAIT_TIMEOUT INNODB_LOCK_WAIT_TIMEOUT MAX_EXECUTION_TIME
  MAX_STATEMENT_TIME`);
/** These change one another, so they count as one. */
const OF_NAMES = /^(NAMES|CHARACTER_SET_(CLIENT|CONNECTION|RESULTS)|COLLATION_CONNECTION)$/;
/** Longer statements of these kinds are not looked into. */
const MAX_TOKENS = 100;

const VARIABLE_READ = /^@ @ (?:(?:SESSION|LOCAL) \. )?(\w+)(?: AS \w+)?$/;
const ASSIGNMENT = /^(?:SESSION |LOCAL |@ @ (?:(?:SESSION|LOCAL) \. )?)?(\w+) :?= (?!DEFAULT$)\w+$/;
const NAMES = /^(NAMES) (?!DEFAULT)\w+(?: COLLATE \w+)?$/;

/** A text that is the same for two statements only if they differ in nothing but comments, spaces and capitals. */
export function gistOf(tokens: readonly Token[]): string {
  return tokens.map((token) => keyword(token) || `${token.kind}${JSON.stringify(token.text)}`).join(" ");
}

/** Whether a SELECT gives only variables that the listener knows. */
export function readsKnownVariables(tokens: readonly Token[]): boolean {
  const isLimited = keyword(tokens.at(-2)) === "LIMIT" && tokens.at(-1)?.kind === "number";
  const items = itemsOf(isLimited ? tokens.slice(0, -2) : tokens);
  return items.every((item) => KNOWN_VARIABLES.has(VARIABLE_READ.exec(item)?.[1] ?? ""));
}

/** What a SET assigns, if it gives constants to steady variables of the session, or to `AUTOCOMMIT` alone. */
export function constantsSetBy(tokens: readonly Token[]): string[] | undefined {
  const names = itemsOf(tokens).map((item) => (ASSIGNMENT.exec(item) ?? NAMES.exec(item))?.[1] ?? "");
  if (names.length === 1 && names[0] === "AUTOCOMMIT") return names;
  const isSteady = (name: string): boolean => STEADY_VARIABLES.has(name) || OF_NAMES.test(name);
  return names.every(isSteady) ? names.map((name) => (OF_NAMES.test(name) ? "NAMES" : name)) : undefined;
}

/** The items between the commas after a statement's first word, in which each literal has become the word "literal". */
function itemsOf(tokens: readonly Token[]): string[] {
  if (tokens.length > MAX_TOKENS) return [""];
  // Beside a dot, no word counts as a keyword.
  const wordOf = (token: Token): string =>
    token.kind === "name" && /^\w+$/.test(token.text) ? token.text.toUpperCase() : keyword(token) || "literal";
  return tokens.map(wordOf).slice(1).join(" ").split(" , ");
}
