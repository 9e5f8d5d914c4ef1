import { isLosslessNumber, parse } from "lossless-json";
import { canonical } from "../../schema/canonical.ts";
import type { Change, Image, Row, RowsChange, Transaction } from "../../schema/change.ts";
import type { Column, TableName, ValueType } from "../../schema/table.ts";

export type Json = Readonly<Record<string, unknown>>;

/** A value's text as MySQL would take it, or undefined if the message does not tell it exactly. It is never null. */
export type Spell = (value: unknown, column: Column) => string | undefined;

/** What a message stands for. `gtid` is a set that holds its transaction, if it says. */
export interface Told {
  readonly changes: readonly Change[];
  readonly gtid?: unknown;
}

/** Throws for a message that is not of its format. `place` names the message, for want of a transaction. */
export type Dialect = (message: Json, place: string) => Told;

/** Numbers keep their digits. */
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

export function transactionOf(gtid: unknown, place: string, atMs: number): Transaction {
  return { id: textOf(gtid) || place, committedAtMs: Number.isFinite(atMs) ? atMs : Date.now() };
}

export function statementOf(sql: unknown, database: unknown, transaction: Transaction): Change {
  if (typeof sql !== "string" || sql === "") throw new Error("It has no statement");
  return {
    kind: "statement",
    sql,
    database: textOf(database) ?? "",
    backslashEscapes: true,
    databases: undefined,
    transaction,
  };
}

/** Each row is a list of its images. */
export function rowsOf(
  about: Pick<RowsChange, "table" | "operation" | "transaction">,
  rows: readonly (readonly Json[])[],
  spell: Spell,
): RowsChange {
  const imageOf =
    (row: Json): Image =>
    (column) => {
      const value = Object.hasOwn(row, column.name) ? row[column.name] : undefined;
      if (value === undefined || value === null) return value;
      const text = column.type.kind === "opaque" ? undefined : spell(value, column);
      return text === undefined ? undefined : canonical(column.type, text);
    };
  // Each of these programs has a setting under which a change from NULL looks like no change.
  const read = (): Row[] => rows.map((images) => ({ images: images.map(imageOf), changed: () => true }));
  return { kind: "rows", ...about, selfDescribing: true, read };
}

export function bytesText(bytes: Buffer, type: ValueType): string {
  return bytes.toString("hex").padEnd(type.kind === "binary" ? (type.fixedLength ?? 0) * 2 : 0, "0");
}

/** A time in UTC, such as `2024-01-31T08:00:00.5Z`, as the queries' zone spells it. */
export function fromUtc(text: string | undefined, utcOffsetSeconds: number): string | undefined {
  const [, date, time, fraction = ""] = /^(\d{4}-\d\d-\d\d)[T ](\d\d:\d\d:\d\d)(\.\d+)?Z?$/.exec(text ?? "") ?? [];
  const ms = Date.parse(`${date}T${time}Z`) + utcOffsetSeconds * 1000;
  return Number.isNaN(ms) ? undefined : new Date(ms).toISOString().slice(0, 19) + fraction;
}
