import { MAX_NESTING } from "./cursor.ts";
import type { Dialect } from "./dialect.ts";
import { MAX_QUERY_LENGTH } from "./parse-query.ts";
import { keyword, tokenizeAs } from "./tokens.ts";

/** A SELECT ready to be prepared. */
export interface Select {
  /** The statement's text, with `?` in place of each `:name`. */
  readonly sql: string;
  /** The name of the parameter that each `?` stands for, in order. */
  readonly slots: readonly string[];
  /** The texts before, between and after them. */
  readonly pieces: readonly string[];
}

/**
 * Accepts one SELECT that neither locks nor writes. For any other text it returns a sentence that says what is wrong.
 */
export function parseSelect(text: string, dialect: Dialect): Select | string {
  if (text.length > MAX_QUERY_LENGTH) return `It is longer than ${MAX_QUERY_LENGTH} characters.`;
  const tokens = [...tokenizeAs(dialect, text)];
  let end = text.length;
  while (keyword(tokens.at(-1)) === ";") end = tokens.pop()?.start ?? end;

  // A word after a dot is a name, even if it is spelled like a keyword.
  const words = tokens.map((token, index) => (keyword(tokens[index - 1]) === "." ? "" : keyword(token)));
  const has = (first: string, second: string): boolean =>
    words.some((word, index) => word === first && words[index + 1] === second);
  if (deepestNesting(words) > MAX_NESTING) return `Its parentheses are nested more than ${MAX_NESTING} levels deep.`;
  if (words.includes(";")) return "It holds more than one statement.";
  if (has("FOR", "UPDATE") || has("FOR", "SHARE") || has("LOCK", "IN")) return "It locks rows.";
  const verb = words.find((word) => word !== "(");
  if ((verb !== "SELECT" && verb !== "WITH") || words.includes("UPDATE") || words.includes("DELETE")) {
    return "It is not a SELECT.";
  }
  if (words.includes("INTO")) return "It has an INTO clause.";
  if (words.includes("@")) return "It uses a variable, whose value differs between connections.";
  if (words.includes("?")) return 'It has a "?". Parameters are named, as in ":id".';

  const params = tokens.filter((token) => token.kind === "param");
  const pieces = [...params, { start: end }].map(({ start }, index) => text.slice(params[index - 1]?.end ?? 0, start));
  return { sql: pieces.join("?"), slots: params.map((param) => param.text), pieces };
}

function deepestNesting(words: readonly string[]): number {
  let depth = 0;
  let deepest = 0;
  for (const word of words) {
    if (word === "(") depth++;
    if (word === ")") depth--;
    deepest = Math.max(deepest, depth);
  }
  return deepest;
}
