import { isLockWait, isRefusal } from "../drivers/mysql/errors.ts";
import { type Session } from "../drivers/mysql/session.ts";
import type { SessionSettings } from "../drivers/mysql/settings.ts";
import { volatileColumns } from "../plan/query/volatile/virtual-columns.ts";
import { parseForeignKeys } from "../schema/foreign-keys.ts";
import { computedPerSession, type Generation } from "../schema/generated.ts";
import { grantsAll } from "../schema/grants.ts";
import { loggingOf } from "../schema/logging.ts";
import { tableNamesIn } from "../schema/statements/table-names.ts";
import {
  type Catalog,
  displayName,
  type Relation,
  type Routine,
  type SideEffects,
  type Table,
  TableLocked,
  type TableName,
  type Trigger,
  tableId,
  tablePattern,
} from "../schema/table.ts";
import { type ColumnDescription, utcOffsetSeconds, valueTypeOf } from "../schema/value-type.ts";
import { type Dialect, dialectOf } from "../sql/dialect.ts";
import { quoteName, tokenizeAs } from "../sql/tokens.ts";

const ONE_TABLE = "WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?";
/** The name of the primary key that MySQL adds under `sql_generate_invisible_primary_key`. */
const GENERATED_KEY = "my_row_id";

/** How the server reads SQL text on this connection. */
export function dialectOfSession({ settings, version }: Session): Dialect {
  return dialectOf(settings.sql_mode, version);
}

/** Makes the connection wait for a lock on a table no longer than a second, which is the least that MySQL allows. */
export async function limitLockWaits(session: Session): Promise<Session> {
  await session.query("SET SESSION lock_wait_timeout = 1");
  return session;
}

/** The schema as it is now. Each relation is read once, so make a new catalog after DDL. */
export class LiveCatalog implements Catalog {
  readonly database: string;
  readonly timeZone: string;
  readonly settings: SessionSettings;
  readonly dialect: Dialect;
  readonly #session: Session;
  readonly #relations = new Map<string, Promise<Relation | undefined>>();
  readonly #sideEffects = new Map<string, Promise<SideEffects | undefined>>();
  /** The tables and views that were found locked. A query that names one is not tried, since it would wait too. */
  readonly #locked = new Set<string>();
  #functions: TableName[] | undefined;

  private constructor(session: Session, database: string) {
    this.#session = session;
    this.database = database;
    this.settings = session.settings;
    this.timeZone = session.settings.time_zone;
    this.dialect = dialectOfSession(session);
  }

  static async open(session: Session): Promise<LiveCatalog> {
    const { db } = await session.one<{ db: string }>("SELECT DATABASE() AS db");
    return new LiveCatalog(session, db);
  }

  async describe(sql: string): Promise<string[] | string> {
    const named = (): TableName[] => tableNamesIn([...tokenizeAs(this.dialect, sql)], this.database);
    if (this.#locked.size === 0 || !named().some((name) => this.#locked.has(tableId(name)))) {
      try {
        return await this.#session.describe(sql);
      } catch (error) {
        if (isRefusal(error)) return error.message;
        if (!isLockWait(error)) throw error;
        await this.#findLocked(named());
      }
    }
    throw lockedError(named().find((name) => this.#locked.has(tableId(name))));
  }

  async #findLocked(candidates: readonly TableName[]): Promise<void> {
    for (const name of new Map(candidates.map((each) => [tableId(each), each])).values()) {
      try {
        await this.#session.query(`SELECT 1 FROM ${quoteName(name.database, name.name)} LIMIT 0`);
      } catch (error) {
        // Most words of a query name no table, and MySQL refuses those.
        if (isLockWait(error)) this.#locked.add(tableId(name));
        else if (!isRefusal(error)) throw error;
      }
    }
  }

  relation(name: TableName): Promise<Relation | undefined> {
    const quoted = quoteName(name.database, name.name);
    const relation =
      this.#relations.get(quoted) ??
      this.#read(name).catch((error: unknown) => Promise.reject(isLockWait(error) ? lockedError(name) : error));
    this.#relations.set(quoted, relation);
    return relation;
  }

  async matching(pattern: TableName): Promise<Table[]> {
    const names = await this.#session.query<TableName>(
      `SELECT TABLE_SCHEMA AS \`database\`, TABLE_NAME AS name FROM information_schema.TABLES
       WHERE TABLE_SCHEMA ${pattern.database.includes("*") ? "<>" : "="} ? ORDER BY 1, 2`,
      [pattern.database],
    );
    const matches = tablePattern(pattern);
    const tables: Table[] = [];
    for (const name of names.filter((candidate) => matches.test(tableId(candidate)))) {
      const relation = await this.relation(name);
      if (relation?.kind === "table") tables.push(relation);
    }
    return tables;
  }

  async isFunction(name: TableName): Promise<boolean> {
    this.#functions ??= await this.#session.query<TableName>(
      `SELECT ROUTINE_SCHEMA AS \`database\`, ROUTINE_NAME AS name FROM information_schema.ROUTINES
       WHERE ROUTINE_TYPE = 'FUNCTION' AND ROUTINE_SCHEMA <> 'sys'`,
    );
    return this.#functions.some((known) => tableId(known) === tableId(name));
  }

  async routine(kind: "FUNCTION" | "PROCEDURE", name: TableName): Promise<Routine | undefined> {
    const shown = await this.#show(`SHOW CREATE ${kind} ${quoteName(name.database, name.name)}`).catch(
      (error: unknown) => Promise.reject(isLockWait(error) ? lockedError(name) : error),
    );
    const sql = shown?.[kind === "FUNCTION" ? "Create Function" : "Create Procedure"];
    return sql ? { sql, dialect: dialectOf(shown.sql_mode ?? "", this.#session.version) } : undefined;
  }

  sideEffects(database: string): Promise<SideEffects | undefined> {
    const effects =
      this.#sideEffects.get(database) ??
      this.#readSideEffects(database).catch((error: unknown) =>
        isLockWait(error) ? undefined : Promise.reject(error),
      );
    this.#sideEffects.set(database, effects);
    return effects;
  }

  async #readSideEffects(database: string): Promise<SideEffects | undefined> {
    const grants = await this.#session.query<Record<string, string>>("SHOW GRANTS");
    if (!grantsAll(grants.flatMap(Object.values), database, ["SELECT", "TRIGGER"])) return undefined;
    const triggers = await this.#triggers(database);
    if (!triggers) return undefined;
    const views = await this.#session.query<{ name: string }>(
      "SELECT TABLE_NAME AS name FROM information_schema.VIEWS WHERE TABLE_SCHEMA = ?",
      [database],
    );
    return { triggers, views: views.map(({ name }) => ({ database, name })) };
  }

  /** `information_schema` prints a body with the escapes of its strings removed, so that it cannot be read from there. */
  async #triggers(database: string): Promise<Trigger[] | undefined> {
    const session = this.#session;
    const names = await session.query<{ name: string; owner: string }>(
      "SELECT TRIGGER_NAME AS name, EVENT_OBJECT_TABLE AS owner FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = ?",
      [database],
    );
    const triggers: Trigger[] = [];
    for (const { name, owner } of names) {
      const shown = await this.#show(`SHOW CREATE TRIGGER ${quoteName(database, name)}`);
      const sql = shown?.["SQL Original Statement"];
      if (!sql) return undefined;
      triggers.push({
        table: { database, name: owner },
        sql,
        dialect: dialectOf(shown.sql_mode ?? "", session.version),
      });
    }
    return triggers;
  }

  /** Undefined when the object is gone, or the user may not see it. */
  async #show(sql: string): Promise<Record<string, string> | undefined> {
    try {
      return await this.#session.one<Record<string, string>>(sql);
    } catch (error) {
      if (isRefusal(error)) return undefined;
      throw error;
    }
  }

  async #read({ database, name }: TableName): Promise<Relation | undefined> {
    const session = this.#session;
    const [about] = await session.query<{ type: string; engine: string | null }>(
      `SELECT TABLE_TYPE AS type, ENGINE AS engine FROM information_schema.TABLES ${ONE_TABLE}`,
      [database, name],
    );
    if (!about) return undefined;
    const described = await session.query<ColumnDescription & Generation>(
      `SELECT COLUMN_NAME AS name, CONVERT(DATA_TYPE USING utf8mb4) AS dataType,
              CONVERT(COLUMN_TYPE USING utf8mb4) AS columnType, CHARACTER_SET_NAME AS charset,
              COLLATION_NAME AS collation, EXTRA AS extra,
              CONVERT(GENERATION_EXPRESSION USING utf8mb4) AS expression
       FROM information_schema.COLUMNS ${ONE_TABLE} ORDER BY ORDINAL_POSITION`,
      [database, name],
    );
    const perSession = computedPerSession(described);
    const volatile = volatileColumns(described);
    const columns = described.map((column, index) => ({
      name: column.name,
      index,
      dataType: column.dataType,
      columnType: column.columnType,
      type: valueTypeOf(column, utcOffsetSeconds(this.timeZone)),
      generated: /(VIRTUAL|STORED) GENERATED/.test(column.extra),
      perSession: perSession.has(column.name) || volatile.has(column.name),
      ...((volatile.has(column.name) || about.type === "SEQUENCE") && { volatile: true as const }),
      invisible: column.extra.includes("INVISIBLE"),
    }));
    if (about.type === "VIEW") {
      const [view] = await session.query<{ text: string | null }>(
        `SELECT VIEW_DEFINITION AS text FROM information_schema.VIEWS ${ONE_TABLE}`,
        [database, name],
      );
      return { kind: "view", database, name, columns, sql: view?.text ?? "" };
    }
    // Some servers hide foreign keys in information_schema from a user who has only SELECT.
    const created = (await this.#show(`SHOW CREATE TABLE ${quoteName(database, name)}`))?.["Create Table"];
    if (created === undefined) return undefined;
    const foreignKeys = parseForeignKeys(created, database);
    const logging = loggingOf({
      type: about.type,
      columns: described,
      createTable: created,
      mariadb: session.mariadb,
      hidesPrimaryKey: await this.#hidesPrimaryKey({ database, name }, described, created),
    });
    return { kind: "table", database, name, engine: about.engine ?? "", columns, foreignKeys, logging };
  }

  /** MySQL can be set to leave a generated primary key out of the schema. The column can then still be selected. */
  async #hidesPrimaryKey(table: TableName, columns: readonly Generation[], createTable: string): Promise<boolean> {
    const isListed = columns.some(({ name }) => name.toLowerCase() === GENERATED_KEY);
    if (isListed || /^ *PRIMARY KEY /m.test(createTable)) return false;
    try {
      await this.#session.describe(`SELECT ${GENERATED_KEY} FROM ${quoteName(table.database, table.name)}`);
      return true;
    } catch (error) {
      if (isRefusal(error)) return false;
      throw error;
    }
  }
}

function lockedError(table: TableName | undefined): TableLocked {
  const what = table ? displayName(table) : "A table of the query";
  return new TableLocked(`${what} is locked, as by DDL that runs or waits behind an open transaction.`);
}
