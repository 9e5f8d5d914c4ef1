import type { StatementChange } from "../schema/change.ts";
import { type Catalog, type SideEffects, type TableName, tableId } from "../schema/table.ts";
import { descend, type Node, toTree } from "../sql/tree.ts";
import { namesIn } from "./watch.ts";

/** Keywords and built-in functions. Any other word before a parenthesis may be a stored function, which can write. */
const BUILT_IN = new Set(
  `VALUES VALUE IN AND OR NOT ON USING SET WHERE FROM JOIN AS SELECT EXISTS IF ELSEIF WHEN THEN ELSE BY PARTITION LINES
   NOW CURRENT_TIMESTAMP CURDATE UUID CONCAT CONCAT_WS IFNULL COALESCE NULLIF NAME_CONST LAST_INSERT_ID COUNT SUM MIN MAX
   AVG ROUND ABS GREATEST LEAST UPPER LOWER TRIM REPLACE SUBSTRING LENGTH CAST CONVERT DATE DATE_ADD DATE_SUB MD5 UNHEX`.split(
    /\s+/,
  ),
);

/** Tells which tables a write that was logged as a statement may have changed. */
export class Writes {
  readonly #byDatabase: ReadonlyMap<string, SideEffects>;

  constructor(byDatabase: ReadonlyMap<string, SideEffects> = new Map()) {
    this.#byDatabase = byDatabase;
  }

  static async read(databases: readonly string[], catalog: Catalog): Promise<Writes> {
    const byDatabase = new Map<string, SideEffects>();
    for (const database of new Set(databases)) {
      const effects = await catalog.sideEffects(database);
      if (effects) byDatabase.set(database, effects);
    }
    return new Writes(byDatabase);
  }

  /** Whether it can tell anything at all. */
  get informed(): boolean {
    return this.#byDatabase.size > 0;
  }

  /** Every table that the statement or its triggers name. Undefined when others may have changed too. */
  tablesOf({ sql, database, databases, backslashEscapes }: StatementChange): TableName[] | undefined {
    if (!backslashEscapes || databases?.some((name) => !this.#byDatabase.has(name))) return undefined;
    const all = [...this.#byDatabase.values()];
    const tables = new Map<string, TableName>();
    const pending = new Map([[`${database}\0${sql}`, { sql, database }]]);
    for (const text of pending.values()) {
      if (mayCallRoutine(toTree(text.sql))) return undefined;
      for (const name of namesIn(text.sql, text.database)) {
        // A qualifier that is no known database is an alias, if the server has said which databases were used.
        if (!databases && !this.#byDatabase.has(name.database) && !/^(new|old)$/i.test(name.database)) return undefined;
        tables.set(tableId(name), name);
      }
      for (const { table, body } of all.flatMap(({ triggers }) => triggers)) {
        if (tables.has(tableId(table)))
          pending.set(`${table.database}\0${body}`, { sql: body, database: table.database });
      }
    }
    return all.some(({ views }) => views.some((view) => tables.has(tableId(view)))) ? undefined : [...tables.values()];
  }
}

function mayCallRoutine(nodes: readonly Node[]): boolean {
  let before = "";
  for (const [node, next] of descend(nodes)) {
    const isTable = /^(INTO|TABLE|INSERT|IGNORE)$/.test(before);
    if (node.word === "CALL") return true;
    if (node.kind === "name" && next?.kind === "group" && !isTable && !BUILT_IN.has(node.word)) return true;
    before = node.word;
  }
  return false;
}
