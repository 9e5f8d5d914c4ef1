import { parseForeignKeys } from "../schema/foreign-keys.ts";
import { grantsAll } from "../schema/grants.ts";
import {
  type Catalog,
  type Relation,
  type SideEffects,
  type Table,
  type TableName,
  tableId,
  tablePattern,
} from "../schema/table.ts";
import { type ColumnDescription, utcOffsetSeconds, valueTypeOf } from "../schema/value-type.ts";
import { quoteName } from "../sql/tokens.ts";
import { isRefusal, type Session } from "./session.ts";

const ONE_TABLE = "WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?";

/** The schema as it is now. Each relation is read once, so make a new catalog after DDL. */
export class LiveCatalog implements Catalog {
  readonly database: string;
  readonly timeZone: string;
  readonly #session: Session;
  readonly #relations = new Map<string, Promise<Relation | undefined>>();
  #functions: TableName[] | undefined;

  private constructor(session: Session, database: string, timeZone: string) {
    this.#session = session;
    this.database = database;
    this.timeZone = timeZone;
  }

  static async open(session: Session): Promise<LiveCatalog> {
    const { db, zone, system } = await session.one<{ db: string; zone: string; system: string }>(
      "SELECT DATABASE() AS db, @@time_zone AS zone, @@system_time_zone AS `system`",
    );
    // Any other system zone is known only by an abbreviation that changes with the season.
    return new LiveCatalog(session, db, zone === "UTC" || (zone === "SYSTEM" && system === "UTC") ? "+00:00" : zone);
  }

  describe(sql: string): Promise<string[] | string> {
    return this.#session.describe(sql).catch((error: unknown) => {
      if (isRefusal(error)) return error.message;
      throw error;
    });
  }

  relation(name: TableName): Promise<Relation | undefined> {
    const quoted = quoteName(name.database, name.name);
    const relation = this.#relations.get(quoted) ?? this.#read(name);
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

  async sideEffects(database: string): Promise<SideEffects | undefined> {
    const grants = await this.#session.query<Record<string, string>>("SHOW GRANTS");
    if (!grantsAll(grants.flatMap(Object.values), database, ["SELECT", "TRIGGER"])) return undefined;
    const triggers = await this.#session.query<{ name: string; body: string }>(
      "SELECT EVENT_OBJECT_TABLE AS name, ACTION_STATEMENT AS body FROM information_schema.TRIGGERS WHERE TRIGGER_SCHEMA = ?",
      [database],
    );
    const views = await this.#session.query<{ name: string }>(
      "SELECT TABLE_NAME AS name FROM information_schema.VIEWS WHERE TABLE_SCHEMA = ?",
      [database],
    );
    return {
      triggers: triggers.map(({ name, body }) => ({ table: { database, name }, body })),
      views: views.map(({ name }) => ({ database, name })),
    };
  }

  async #read({ database, name }: TableName): Promise<Relation | undefined> {
    const session = this.#session;
    const [about] = await session.query<{ type: string; engine: string | null }>(
      `SELECT TABLE_TYPE AS type, ENGINE AS engine FROM information_schema.TABLES ${ONE_TABLE}`,
      [database, name],
    );
    if (!about) return undefined;
    const described = await session.query<ColumnDescription & { name: string; extra: string }>(
      `SELECT COLUMN_NAME AS name, CONVERT(DATA_TYPE USING utf8mb4) AS dataType,
              CONVERT(COLUMN_TYPE USING utf8mb4) AS columnType, CHARACTER_SET_NAME AS charset,
              COLLATION_NAME AS collation, EXTRA AS extra
       FROM information_schema.COLUMNS ${ONE_TABLE} ORDER BY ORDINAL_POSITION`,
      [database, name],
    );
    const columns = described.map((column, index) => ({
      name: column.name,
      index,
      dataType: column.dataType,
      columnType: column.columnType,
      type: valueTypeOf(column, utcOffsetSeconds(this.timeZone)),
      generated: /(VIRTUAL|STORED) GENERATED/.test(column.extra),
    }));
    if (about.type === "VIEW") {
      const [view] = await session.query<{ text: string | null }>(
        `SELECT VIEW_DEFINITION AS text FROM information_schema.VIEWS ${ONE_TABLE}`,
        [database, name],
      );
      return { kind: "view", database, name, columns, sql: view?.text ?? "" };
    }
    // Some servers hide foreign keys in information_schema from a user who has only SELECT.
    const created = await session.query<Record<string, string>>(`SHOW CREATE TABLE ${quoteName(database, name)}`).then(
      ([row]) => row?.["Create Table"],
      (error: unknown) => {
        if (isRefusal(error)) return undefined;
        throw error;
      },
    );
    if (created === undefined) return undefined;
    const foreignKeys = parseForeignKeys(created, database);
    return { kind: "table", database, name, engine: about.engine ?? "", columns, foreignKeys };
  }
}
