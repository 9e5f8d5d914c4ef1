import { mayBeName, type Token } from "./tokens.ts";

/** A table or a view that a statement reads. Its texts have one character for each byte. */
export interface Source {
  /** Undefined for the session's database. */
  readonly database: string | undefined;
  readonly name: string;
}

const BEFORE_SOURCE = /^(FROM|JOIN|STRAIGHT_JOIN|TABLE|OJ)$/;
/** After one of these, a comma no longer separates tables. */
const AFTER_SOURCES = /^(SELECT|WHERE|HAVING|WINDOW|LIMIT|SET|UPDATE)$/;

/**
 * Lists what a statement's FROM clauses name. It may list more, such as the column in `EXTRACT(DAY FROM at)`. `words` has
 * the keyword of each token.
 */
export function sourcesIn(tokens: readonly Token[], words: readonly string[]): Source[] {
  const sources: Source[] = [];
  /** For each level of parentheses, whether a comma there is followed by a table. */
  const listsTables = [false];
  let expectsSource = false;
  for (const [at, token] of tokens.entries()) {
    const word = words[at] ?? "";
    const depth = listsTables.length - 1;
    // An index hint can have `FOR ORDER BY`, with more tables after it.
    const endsList = AFTER_SOURCES.test(word) || (word === "BY" && words[at - 2] !== "FOR");
    if (word === "(") listsTables.push(expectsSource);
    else if (word === ")" && depth > 0) listsTables.pop();
    else if (endsList) listsTables[depth] = expectsSource = false;
    else if (BEFORE_SOURCE.test(word)) listsTables[depth] = expectsSource = true;
    else if (word === ",") expectsSource = listsTables[depth] === true;
    else if (expectsSource && mayBeName(token)) {
      const table = words[at + 1] === "." ? tokens[at + 2] : undefined;
      sources.push({ database: table && token.text, name: (table ?? token).text });
      expectsSource = false;
    }
  }
  return sources;
}
