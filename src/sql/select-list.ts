import type { Dialect } from "./dialect.ts";
import { keyword, tokenizeAs } from "./tokens.ts";

/** Whether a `?` stands between a SELECT and its FROM, at any depth, where its value can shape a column of the result. */
export function hasParameterInSelectList(dialect: Dialect, sql: string): boolean {
  // Only a level with its own SELECT ends a list: `TRIM(a FROM ?)` has a FROM too.
  let level = { isInList: false, hasSelect: false };
  const outer: (typeof level)[] = [];
  for (const token of tokenizeAs(dialect, sql)) {
    const text = keyword(token);
    if (text === "?" && level.isInList) return true;
    if (text === "(") {
      outer.push(level);
      level = { isInList: level.isInList, hasSelect: false };
    } else if (text === ")") level = outer.pop() ?? level;
    else if (text === "SELECT") level = { isInList: true, hasSelect: true };
    else if (text === "FROM" && level.hasSelect) level = { isInList: false, hasSelect: true };
  }
  return false;
}
