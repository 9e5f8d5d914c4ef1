import { isLosslessNumber, parse } from "lossless-json";
import { canonicalValue } from "../../schema/canonical.ts";
import {
  ANY_DATABASE,
  type Cell,
  type Change,
  type Image,
  MAX_CELL_BYTES,
  type Row,
  type RowsChange,
  type Transaction,
} from "../../schema/change.ts";
import type { Column, TableName, ValueType } from "../../schema/table.ts";
import { keyword, tokenize } from "../../sql/tokens.ts";

export type Json = Readonly<Record<string, unknown>>;

/**
 * Converts a value in a message to the text that MySQL would give for it. Returns null for NULL, and undefined if the
 * message does not determine the value exactly.
 */
export type Spell = (value: unknown, column: Column) => Cell;

/**
 * The changes that a message reports. If the message has a `gtid`, that is a GTID set which contains its transaction.
 */
export interface DecodedMessage {
  readonly changes: readonly Change[];
  readonly gtid?: unknown;
}

/**
 * Decodes one message of Canal, Debezium or Maxwell, and throws if it is not of that format. `messageId` stands in for
 * the transaction's id if the message has none.
 */
export type Dialect = (message: Json, messageId: string) => DecodedMessage;

/** Parses a message's JSON without rounding its numbers. Read them with `digitsOf`. */
export function parseMessage(value: Buffer): Json {
  return objectOf(
    parse(new TextDecoder("utf-8", { fatal: true }).decode(value), null, {
      onDuplicateKey: ({ newValue }) => newValue,
    }),
  );
}

export function objectOf(value: unknown): Json {
  if (typeof value === "object" && value !== null && Object.getPrototypeOf(value) === Object.prototype)
    return value as Json;
  throw new Error("An object is missing");
}

export function textOf(value: unknown): string | undefined {
  return typeof value === "string" ? value : undefined;
}

export function digitsOf(value: unknown): string | undefined {
  return isLosslessNumber(value) ? value.value : undefined;
}

export function tableOf(database: unknown, name: unknown): TableName {
  if (typeof database === "string" && typeof name === "string" && name !== "") return { database, name };
  throw new Error("It names no table");
}

export function transactionOf(gtid: unknown, messageId: string, atMs: number): Transaction {
  return { id: textOf(gtid) || messageId, committedAtMs: Number.isFinite(atMs) ? atMs : undefined };
}

/** Makes the change for a statement, such as DDL. `database` is the database that the message names. */
export function statementOf(sql: unknown, database: unknown, transaction: Transaction): Change {
  if (typeof sql !== "string" || sql === "") throw new Error("It has no statement");
  return {
    kind: "statement",
    sql,
    database: defaultDatabaseOf(sql, textOf(database)),
    backslashEscapes: true,
    databases: undefined,
    transaction,
  };
}

/**
 * Works out the database of the statement's unqualified table names. Canal, Debezium and Maxwell do not give the
 * connection's default. Each gives the database of one table that the statement names: `archive`, for `RENAME TABLE
 * item TO archive.item_old`. That is certain to be the default only if the statement does not spell it out.
 */
function defaultDatabaseOf(sql: string, named: string | undefined): string {
  if (!named) return ANY_DATABASE;
  let previous = "";
  for (const token of tokenize(sql)) {
    if (keyword(token) === "." && previous.toLowerCase() === named.toLowerCase()) return ANY_DATABASE;
    previous = token.text;
  }
  return named;
}

/**
 * The row before an update, from the row after it and the old values of the columns that changed. An update always
 * changes a column. So if there are no old values, they were left out, as by a writer with `binlog_row_image=MINIMAL`,
 * and nothing is known of the row.
 */
export function rowBefore(after: Json, old: unknown): Json {
  const changed = objectOf(old ?? {});
  return Object.keys(changed).length === 0 ? {} : { ...after, ...changed };
}

/** The number of a YEAR. The binlog library of Debezium and Maxwell adds 1900 to the stored byte, even for the year 0. */
export function yearText(digits: string | undefined): string | undefined {
  return digits === "1900" ? "0" : digits;
}

/**
 * Each row is a list of its images. Where a message can be read in several ways, `spellings` has one for each, and
 * the keys of all of them are invalidated. That costs less than a flush.
 */
export function rowsOf(
  about: Pick<RowsChange, "table" | "operation" | "transaction" | "hidesZeroDates">,
  rows: readonly (readonly Json[])[],
  spellings: readonly Spell[],
): RowsChange {
  const imageOf =
    (row: Json, spell: Spell): Image =>
    (column) => {
      const value = Object.hasOwn(row, column.name) ? row[column.name] : undefined;
      if (value === undefined || (value !== null && column.type.kind === "opaque")) return undefined;
      const text = spell(value, column);
      if (typeof text !== "string") return text;
      return text.length > MAX_CELL_BYTES ? undefined : canonicalValue(column.type, text);
    };
  // Every column counts as changed, because each format has a setting under which a change from NULL looks like none.
  const read = (): Row[] =>
    rows.map((images) => ({
      images: images.flatMap((image) => spellings.map((spell) => imageOf(image, spell))),
      changed: () => true,
    }));
  return { kind: "rows", ...about, selfDescribing: true, read };
}

/** Prints bytes in hex, and restores the trailing zero bytes of a BINARY, which the binlog leaves out. */
export function bytesText(bytes: Buffer, type: ValueType): string {
  const fixedLength = type.kind === "binary" ? (type.fixedLength ?? 0) : 0;
  return bytes.toString("hex").padEnd(fixedLength * 2, "0");
}

/** Converts a time in UTC, such as `2024-01-31T08:00:00.5Z`, to the time zone in which queries run. */
export function fromUtc(text: string | undefined, utcOffsetSeconds: number): string | undefined {
  const [, date, time, fraction = ""] = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?Z?$/.exec(text ?? "") ?? [];
  const ms = Date.parse(`${date}T${time}Z`) + utcOffsetSeconds * 1000;
  return Number.isNaN(ms) ? undefined : new Date(ms).toISOString().slice(0, 19) + fraction;
}
