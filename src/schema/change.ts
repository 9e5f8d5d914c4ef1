import type { Column, Table, TableName } from "./table.ts";

/** A value's canonical text, `null` for SQL NULL, or `undefined` when the binlog does not tell. */
export type Cell = string | null | undefined;

/** A longer value is taken as unknown, and so gives no key. MySQL must be able to weigh many texts in one statement. */
export const MAX_CELL_BYTES = 16_384;

export type Image = (column: Column) => Cell;

export interface Row {
  /**
   * The row before and after an update, or the one image of an insert or a delete. Another program's message gives
   * each of them once for every way in which it can be read.
   */
  readonly images: readonly Image[];
  /** Whether an update may have changed the column. */
  changed(column: Column): boolean;
}

export type Operation = "insert" | "update" | "delete";

/** Why the tailer flushed a cache. With an operator's `purge`, these are the values of the `reason` label. */
export type FlushReason =
  | "no-checkpoint"
  | "checkpoint-lost"
  | "new-definition"
  | "ddl"
  | "statement"
  | "unlogged"
  | "unknown-event"
  | "unreadable-message"
  | "unreadable-row"
  | "partial-row"
  | "schema-mismatch"
  | "schema-unread"
  | "mapping-failed"
  | "xa"
  | "cascade"
  | "inexact"
  | "fan-out"
  | "lookup"
  | "large-transaction"
  | "tailer-behind"
  | "unfinished"
  | "shard-failover"
  /** Of a rule that the MySQL listener has just asked for, or has given up. Operators are not told of these. */
  | "new-rule"
  | "unwanted";

export interface Transaction {
  /** Its GTID, or where it starts in the binlog. */
  readonly id: string;
  /** On MySQL's clock. Before MySQL 8, in whole seconds. Another program's message may not say. */
  readonly committedAtMs?: number;
}

export interface RowsChange {
  readonly kind: "rows";
  readonly table: TableName;
  readonly operation: Operation;
  /** The same object for all changes of one transaction. */
  readonly transaction: Transaction;
  /** Whether the event names its columns, and so does not depend on `table` being the schema of its time. */
  readonly selfDescribing: boolean;
  /** Set if a date with a zero part, such as 0000-00-00, comes as NULL or as the start of 1970. */
  readonly hidesZeroDates?: true;
  /** The rows, or why they cannot be read as rows of this table. */
  read(table: Table): Row[] | FlushReason;
}

/** Stands for a default database that is not known, so that a table's bare name may be that of any database. */
export const ANY_DATABASE = "*";

export interface StatementChange {
  readonly kind: "statement";
  readonly transaction?: Transaction;
  readonly sql: string;
  /** The connection's default database, or `ANY_DATABASE`. */
  readonly database: string;
  readonly backslashEscapes: boolean;
  /** Every database that the statement used, through triggers too, if the server said. */
  readonly databases: readonly string[] | undefined;
}

/** Anything may have changed, the schema included. */
export interface UnknownChange {
  readonly kind: "unknown";
  readonly transaction?: Transaction;
  readonly reason: FlushReason;
  readonly detail: string;
}

/** Writes that skipped the binlog, as the MySQL listener has reported them. They come from no source, and go to no outlet. */
export interface UnloggedChange {
  readonly kind: "unlogged";
  /** Undefined for all tables. */
  readonly tables: readonly TableName[] | undefined;
  /** Whether the tables' definitions, or accounts, may have changed too. */
  readonly isDdl: boolean;
}

export type Change = RowsChange | StatementChange | UnknownChange;

/** Rows of a known table, of which nothing more is known. */
export function unreadableRows(table: TableName, operation: Operation, transaction: Transaction): RowsChange {
  return { kind: "rows", table, operation, transaction, selfDescribing: true, read: () => "unreadable-row" };
}
