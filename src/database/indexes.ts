import { isLockWait, isRefusal } from "../drivers/mysql/errors.ts";
import { type Session } from "../drivers/mysql/session.ts";
import type { Lookup } from "../plan/definition.ts";
import { type Access, accessOf, type Index } from "../plan/query/access.ts";
import { type Catalog, type Table, TableLocked } from "../schema/table.ts";
import { quoteName } from "../sql/tokens.ts";

/** A row of `SHOW INDEX`. Only MySQL 8 and later have `Visible`, and only MariaDB has `Ignored`. */
interface IndexPart {
  readonly Key_name: string;
  readonly Column_name: string | null;
  readonly Index_type: string;
  readonly Visible?: string;
  readonly Ignored?: string;
}

/**
 * Tells whether lookups have the indexes that they need. Each table and each lookup is examined once, so make a new one
 * after DDL. It waits for a locked table as long as the session does, so pass one that has had `limitLockWaits`.
 */
export class LookupIndexes {
  readonly #session: Session;
  readonly #catalog: Catalog;
  readonly #byTable = new Map<string, Promise<Index[]>>();
  readonly #byLookup = new Map<string, Promise<Access>>();

  constructor(session: Session, catalog: Catalog) {
    this.#session = session;
    this.#catalog = catalog;
  }

  /** The answer is `unknown` if one of the lookup's tables is locked or gone. */
  accessOf(lookup: Lookup): Promise<Access> {
    const key = JSON.stringify([lookup.sql, lookup.inputs.map(({ type }) => type.kind)]);
    const access = this.#byLookup.get(key) ?? this.#examine(lookup);
    this.#byLookup.set(key, access);
    return access;
  }

  async #examine(lookup: Lookup): Promise<Access> {
    try {
      return await accessOf(lookup, this.#catalog, (table) => this.#indexesOf(table));
    } catch (error) {
      if (error instanceof TableLocked || isLockWait(error) || isRefusal(error)) return { kind: "unknown" };
      throw error;
    }
  }

  #indexesOf(table: Table): Promise<Index[]> {
    const quoted = quoteName(table.database, table.name);
    const indexes = this.#byTable.get(quoted) ?? this.#read(quoted, table.engine);
    this.#byTable.set(quoted, indexes);
    return indexes;
  }

  async #read(quotedTable: string, engine: string): Promise<Index[]> {
    // The parts of each index come in their order.
    const parts = await this.#session.query<IndexPart>(`SHOW INDEX FROM ${quotedTable}`);
    const usable = parts.filter((part) => isUsable(part, engine));
    return [...new Set(usable.map((part) => part.Key_name))].map((name) =>
      usable.filter((part) => part.Key_name === name).map((part) => part.Column_name?.toLowerCase()),
    );
  }
}

/** Outside the MEMORY engine, a HASH index is MariaDB's way to keep a long column unique, and no SELECT uses it. */
function isUsable({ Index_type: type, Visible, Ignored }: IndexPart, engine: string): boolean {
  const findsValues = type === "HASH" ? engine === "MEMORY" : type !== "FULLTEXT" && type !== "SPATIAL";
  return findsValues && Visible !== "NO" && Ignored !== "YES";
}
