import { keyword, mayBeName, tokenize } from "../sql/tokens.ts";
import type { ForeignKey, Referential } from "./table.ts";

/** Reads the foreign keys from what `SHOW CREATE TABLE` prints. */
export function parseForeignKeys(createTable: string, database: string): ForeignKey[] {
  const tokens = [...tokenize(createTable)];
  const keys: ForeignKey[] = [];
  let at = 0;
  /** Moves past the next `end` token, and returns the names before it. */
  const namesUntil = (end: string): string[] => {
    const start = at;
    while (at < tokens.length && keyword(tokens[at]) !== end) at++;
    const passed = tokens.slice(start, at);
    at++;
    return passed.filter(mayBeName).map((token) => token.text);
  };

  // Each key reads: FOREIGN KEY (`a`, `b`) REFERENCES `database`.`parent` (`x`, `y`) ON DELETE CASCADE
  while (at < tokens.length) {
    const word = keyword(tokens[at]);
    at++;
    if (word !== "FOREIGN") continue;
    namesUntil("(");
    const columns = namesUntil("REFERENCES");
    const [name = "", parentDatabase = database] = namesUntil("(").reverse();
    const parentColumns = namesUntil(")");
    let clauses = "";
    while (tokens[at]?.kind === "word") {
      clauses += ` ${keyword(tokens[at])}`;
      at++;
    }
    keys.push({
      columns,
      parent: { database: parentDatabase, name },
      parentColumns,
      onDelete: actionOn("DELETE", clauses),
      onUpdate: actionOn("UPDATE", clauses),
    });
  }
  return keys;
}

function actionOn(event: "DELETE" | "UPDATE", clauses: string): Referential {
  if (clauses.includes(`${event} CASCADE`)) return "cascade";
  return clauses.includes(`${event} SET`) ? "set" : "none";
}
