import type { Dialect } from "./dialect.ts";
import { keyword, tokenizeAs } from "./tokens.ts";

/** Stands among a query's words for each way to use columns without naming them: `*`, NATURAL JOIN and TABLE. */
export const ALL_COLUMNS = "all columns";

/** Folds case and accents, which is at least what MySQL ignores in a name. */
export function foldName(name: string): string {
  return name.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

/** Every word and name in some SQL texts, folded. A new column that is none of them changes the meaning of none. */
export function wordsIn(texts: readonly string[], dialect: Dialect): Set<string> {
  const words = new Set<string>();
  for (const text of texts) {
    const tokens = [...tokenizeAs(dialect, text)];
    for (const [index, token] of tokens.entries()) {
      const word = keyword(token);
      // Any other star is in COUNT(*), or multiplies.
      const selectsAll = word === "*" && /^(,|FROM)$/.test(keyword(tokens[index + 1]));
      words.add(selectsAll || word === "NATURAL" || word === "TABLE" ? ALL_COLUMNS : foldName(token.text));
    }
  }
  return words;
}
