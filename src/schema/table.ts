import type { SessionSettings } from "../drivers/mysql/settings.ts";
import { escapeRegExp } from "../runtime/patterns.ts";
import type { Dialect } from "../sql/dialect.ts";

/** How a column's values compare, as far as keys are concerned. */
export type ValueType =
  | { readonly kind: "integer"; readonly bits: number; readonly unsigned: boolean; readonly zerofill?: number }
  | { readonly kind: "decimal"; readonly precision: number; readonly scale: number; readonly zerofill: boolean }
  | { readonly kind: "year" }
  | { readonly kind: "date" }
  | { readonly kind: "time"; readonly fraction: number }
  /** `utcOffsetSeconds` is set for a TIMESTAMP. */
  | { readonly kind: "datetime"; readonly fraction: number; readonly utcOffsetSeconds?: number }
  /** `labels` is set for an ENUM. */
  | { readonly kind: "text"; readonly charset: string; readonly collation: string; readonly labels?: readonly string[] }
  | { readonly kind: "binary"; readonly fixedLength?: number }
  /** A type whose values cannot be turned into keys. `why` continues the sentence "The column ...". */
  | { readonly kind: "opaque"; readonly why: string };

export interface Column {
  readonly name: string;
  /** The column's position in its table, counted from 0. */
  readonly index: number;
  /** The bare name of the type, such as `bigint`. */
  readonly dataType: string;
  /** The type with its size and attributes, such as `bigint unsigned`. */
  readonly columnType: string;
  readonly type: ValueType;
  readonly generated: boolean;
  /** Set for a virtual column whose value in the binlog, as the writer computed it, may not be what a reader sees. */
  readonly perSession?: boolean;
  /**
   * Set if its value can change with no write, as in a virtual column that reads the clock, or in a sequence. It is
   * never false, because the ids of shared rules are hashes of whole tables.
   */
  readonly volatile?: true;
  /** Set for a column that `*` leaves out. */
  readonly invisible?: boolean;
}

export interface TableName {
  readonly database: string;
  readonly name: string;
}

/** What a foreign key does to the child rows when their parent changes. MySQL may not log these changes. */
export type Referential = "cascade" | "set" | "none";

export interface ForeignKey {
  readonly columns: readonly string[];
  readonly parent: TableName;
  readonly parentColumns: readonly string[];
  readonly onDelete: Referential;
  readonly onUpdate: Referential;
}

/** How a table's changes in the binlog differ from plain rows of its columns. */
export interface Logging {
  /** Whether it has MariaDB's system versioning. */
  readonly versioned: boolean;
  /** Whether its writes are logged as statements, whatever `binlog_format` says. */
  readonly asStatements: boolean;
  /** How many hidden columns may follow its own. MariaDB keeps one for each UNIQUE key that it checks by a hash. */
  readonly hashColumns: number;
  /** A sentence that says why its rows cannot be read, if they cannot. */
  readonly unreadable: string | undefined;
}

export interface Table extends TableName {
  readonly kind: "table";
  readonly engine: string;
  readonly columns: readonly Column[];
  readonly foreignKeys: readonly ForeignKey[];
  readonly logging?: Logging;
}

export interface View extends TableName {
  readonly kind: "view";
  readonly columns: readonly Column[];
  /** The SELECT as MySQL stores it, or "" without the SHOW VIEW grant. */
  readonly sql: string;
}

export type Relation = Table | View;

export interface Trigger {
  readonly table: TableName;
  /** The CREATE TRIGGER statement, as it was typed. */
  readonly sql: string;
  /** The dialect of the connection that created the trigger, which decides how its text is read. */
  readonly dialect: Dialect;
}

/** A stored function or procedure. */
export interface Routine {
  /** Its CREATE statement. */
  readonly sql: string;
  /** The dialect of the connection that created the routine. */
  readonly dialect: Dialect;
}

/** How a write that names one table of a database can reach others. */
export interface SideEffects {
  readonly triggers: readonly Trigger[];
  readonly views: readonly TableName[];
}

/** The schema cannot be read now, because DDL holds a table or waits for it. */
export class TableLocked extends Error {}

/** What mapping may ask of the database's schema. Any question may throw `TableLocked`. */
export interface Catalog {
  /** The database and the zone in which queries run. */
  readonly database: string;
  readonly timeZone: string;
  readonly settings: SessionSettings;
  readonly dialect: Dialect;
  /** Returns the names of a SELECT's columns, or MySQL's error message if it refuses the statement. */
  describe(sql: string): Promise<string[] | string>;
  /** Describes a table or a view. Returns undefined if it does not exist, or if the user may not read it. */
  relation(name: TableName): Promise<Relation | undefined>;
  /** The base tables whose name matches a pattern with `*`. */
  matching(pattern: NamePattern): Promise<Table[]>;
  /** Whether this user may call a stored function of that name. */
  isFunction(name: TableName): Promise<boolean>;
  /** Returns undefined if the routine does not exist, or if this user may not read its body. */
  routine(kind: "FUNCTION" | "PROCEDURE", name: TableName): Promise<Routine | undefined>;
  /** Returns the database's triggers and views, or undefined if some may be hidden from this user. */
  sideEffects(database: string): Promise<SideEffects | undefined>;
}

/** Finds a column by name. MySQL ignores the case of column names on every platform. */
export function findColumn(relation: Relation, name: string): Column | undefined {
  const wanted = name.toLowerCase();
  return relation.columns.find((column) => column.name.toLowerCase() === wanted);
}

/** Whether the database is one of the server's own, whose tables change without the binlog. */
export function isSystemDatabase(database: string): boolean {
  return /^(information_schema|performance_schema|mysql|sys)$/i.test(database);
}

export function displayName(table: TableName): string {
  return `${table.database}.${table.name}`;
}

/**
 * Returns a key by which to compare tables. It ignores case, so on a server that tells `Shop` from `shop`, a change to
 * one also counts for the other.
 */
export function tableId(table: TableName): string {
  return `${table.database}\0${table.name}`.toLowerCase();
}

/** A name in which `*` stands for any text. */
export interface NamePattern extends TableName {
  /** A regular expression that all of `database.table` must match too, in any case. */
  readonly match?: string | undefined;
}

/** Gives a test for the `tableId` of each table that the pattern stands for. */
export function tablePattern(pattern: NamePattern): Pick<RegExp, "test"> {
  const parts = tableId(pattern).split("*");
  const stars = new RegExp(`^${parts.map(escapeRegExp).join("[^\\0]*")}$`);
  if (pattern.match === undefined) return stars;
  const whole = new RegExp(`^(?:${pattern.match})$`, "i");
  return { test: (id) => stars.test(id) && whole.test(id.replace("\0", ".")) };
}

/** Whether equal values of the two types always have the same canonical text. */
export function comparesAlike(a: ValueType, b: ValueType): boolean {
  if (a.kind === "text" && b.kind === "text") return a.collation === b.collation;
  return a.kind === b.kind && a.kind !== "opaque";
}

export function camelCase(name: string): string {
  const lower = name === name.toUpperCase() ? name.toLowerCase() : name;
  return lower.replace(/(?<=[^_])_+([^_])/g, (_, letter: string) => letter.toUpperCase());
}
