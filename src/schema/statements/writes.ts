import { keyword, mayBeName, type Token, tokenize, tokenizeAs } from "../../sql/tokens.ts";
import type { StatementChange } from "../change.ts";
import { type Catalog, type SideEffects, type TableName, type Trigger, tableId } from "../table.ts";
import { tableNamesIn } from "./table-names.ts";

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

  /** Whether the triggers and views of at least one database are known. */
  get informed(): boolean {
    return this.#byDatabase.size > 0;
  }

  get triggers(): Trigger[] {
    return [...this.#byDatabase.values()].flatMap(({ triggers }) => triggers);
  }

  hasTrigger(table: TableName): boolean {
    const triggers = this.#byDatabase.get(table.database)?.triggers ?? [];
    return triggers.some((trigger) => tableId(trigger.table) === tableId(table));
  }

  /**
   * Lists every table that the statement names, or that a trigger which it may fire names. Returns undefined if it may
   * have changed other tables too, as through a view or a stored routine.
   */
  tablesOf({ sql, database, databases, backslashEscapes }: StatementChange): TableName[] | undefined {
    if (databases?.some((name) => !this.#byDatabase.has(name))) return undefined;
    const all = [...this.#byDatabase.values()];
    const unfired = new Set(this.triggers);
    const tables = new Map<string, TableName>();
    // The body of each trigger that may fire is appended to `texts`, and this same loop then reads it too.
    const texts = [{ tokens: [...tokenize(sql, backslashEscapes)], database }];
    for (const text of texts) {
      if (mayCallRoutine(text.tokens)) return undefined;
      for (const name of tableNamesIn(text.tokens, text.database)) {
        // An unknown qualifier is either an alias or a database whose triggers are unknown. It is certain to be harmless
        // only if it is a trigger's NEW or OLD, or if the server has listed the databases that the statement used.
        const isKnownQualifier = this.#byDatabase.has(name.database) || /^(new|old)$/i.test(name.database);
        if (!databases && !isKnownQualifier) return undefined;
        tables.set(tableId(name), name);
      }
      for (const trigger of unfired) {
        if (!tables.has(tableId(trigger.table))) continue;
        unfired.delete(trigger);
        texts.push({ tokens: bodyOf(trigger), database: trigger.table.database });
      }
    }
    const namesView = all.some(({ views }) => views.some((view) => tables.has(tableId(view))));
    return namesView ? undefined : [...tables.values()];
  }
}

/** What a managed service writes to its own tables, as statements whatever `binlog_format` is. */
const HOUSEKEEPING =
  /^(?:SET STATEMENT .*? FOR )?(?:INSERT INTO|REPLACE INTO|DELETE FROM) MYSQL \. (RDS_\w+|HA_HEALTH_CHECK)(?: \(| VALUES? | WHERE |$)/;

/** Whether the statement changes only such a table. No table of the database `mysql` can have a trigger. */
export function housekeepingTable({ sql, backslashEscapes }: StatementChange): TableName | undefined {
  const tokens = [...tokenize(sql, backslashEscapes)];
  const words = tokens.map(
    (token) => keyword(token) || (mayBeName(token) && /^\w+$/.test(token.text) ? token.text.toUpperCase() : "?"),
  );
  const name = HOUSEKEEPING.exec(words.join(" "))?.[1];
  if (!name || words.includes("SELECT") || words.includes("TABLE") || mayCallRoutine(tokens)) return undefined;
  return { database: "mysql", name: name.toLowerCase() };
}

/** Returns the tokens after the EACH of FOR EACH ROW, which leaves out the trigger's header. */
function bodyOf({ sql, dialect }: Trigger): Token[] {
  const tokens = [...tokenizeAs(dialect, sql)];
  return tokens.slice(tokens.findIndex((token) => keyword(token) === "EACH") + 1);
}

function mayCallRoutine(tokens: readonly Token[]): boolean {
  const words = tokens.map(keyword);
  return tokens.some((token, index) => {
    if (words[index] === "CALL") return true;
    if (!mayBeName(token) || words[index + 1] !== "(") return false;
    const qualified = words[index - 1] === ".";
    // In "INSERT INTO shop.goods (id)" the parenthesis opens a list of columns. "shop" and the dot are two more tokens.
    const wordBeforeName = words[index - (qualified ? 3 : 1)] ?? "";
    const isTable = /^(INTO|TABLE|INSERT|IGNORE)$/.test(wordBeforeName);
    return !isTable && (qualified || !BUILT_IN.has(words[index] ?? ""));
  });
}
