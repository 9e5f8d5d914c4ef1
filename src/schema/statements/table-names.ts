import { keyword, mayBeName, type Token } from "../../sql/tokens.ts";
import type { TableName } from "../table.ts";

/** Lists everything in a statement that could be the name of a table. `database` is the connection's default. */
export function tableNamesIn(tokens: readonly Token[], database: string): TableName[] {
  return tokens.flatMap((token, index) => {
    if (!mayBeName(token)) return [];
    const qualifier = keyword(tokens[index - 1]) === "." ? tokens[index - 2] : undefined;
    return [{ database: mayBeName(qualifier) ? qualifier.text : database, name: token.text }];
  });
}
