import type { Cell, FlushReason, Image, Operation, Row, RowsChange, Transaction } from "../../schema/change.ts";
import type { Column, Table, TableName } from "../../schema/table.ts";
import { AFTER_TABLE_ID_AND_FLAGS, EventReader, header, sameBytes } from "./event.ts";
import type { TableMap, WireColumn } from "./table-map.ts";
import { decodeValue } from "./values.ts";

const PARTIAL_JSON_UPDATE = 39;
const FIRST_VERSION_2_TYPE = 30;
const FIRST_COMPRESSED_TYPE = 166;

/**
 * The operation of each type of rows event. Each list has version 1, version 2, and MariaDB's compressed forms of both.
 */
export const ROWS_EVENTS: ReadonlyMap<number, Operation> = new Map([
  ...[23, 30, 166, 169].map((type) => [type, "insert"] as const),
  ...[24, 31, 167, 170, PARTIAL_JSON_UPDATE].map((type) => [type, "update"] as const),
  ...[25, 32, 168, 171].map((type) => [type, "delete"] as const),
]);

/**
 * Locates the values of one row image. Column `i` starts at offset `spans[2 * i]` and ends at `spans[2 * i + 1]`,
 * unless both are ABSENT or NULL. The array is flat so that a row needs no object for each column.
 */
type Spans = number[];
const ABSENT = -1;
const NULL = -2;

export type Decode = (bytes: Buffer, wire: WireColumn, column: Column) => string | undefined;

const canonicalText: Decode = (bytes, wire, { type }) => decodeValue(bytes, wire, type);

/**
 * The changed rows of one binlog event, decoded lazily. The event is split into rows only if a cache watches its table,
 * and a value is decoded only if a key needs it.
 */
export class RowsEvent implements RowsChange {
  readonly kind = "rows";
  readonly operation: Operation;
  readonly transaction: Transaction;
  readonly #event: Buffer;
  readonly #map: TableMap;
  /** The rows of the last reading. The caches of one table all ask for the same. */
  #last: { readonly decode: Decode; readonly rows: Row[] } | undefined;

  constructor(event: Buffer, operation: Operation, map: TableMap, transaction: Transaction) {
    this.#event = event;
    this.#map = map;
    this.operation = operation;
    this.transaction = transaction;
  }

  get table(): TableName {
    return this.#map.table;
  }

  get selfDescribing(): boolean {
    return this.#map.names !== undefined;
  }

  /** The table map and the rows, as the binlog has them. */
  get events(): readonly [Buffer, Buffer] {
    return [this.#map.event, this.#event];
  }

  read(table: Table, decode: Decode = canonicalText): Row[] | FlushReason {
    const type = header.type(this.#event);
    const wires = this.#map.columns;
    if (!wires || type === PARTIAL_JSON_UPDATE || type >= FIRST_COMPRESSED_TYPE) return "unreadable-row";
    if (!this.#map.fits(table)) return "schema-mismatch";
    try {
      if (this.#last?.decode !== decode) this.#last = { decode, rows: this.#rows(wires, decode) };
      return this.#last.rows;
    } catch (error) {
      if (error instanceof RangeError) return "unreadable-row";
      throw error;
    }
  }

  #rows(wires: readonly WireColumn[], decode: Decode): Row[] {
    const cursor = new EventReader(this.#event, AFTER_TABLE_ID_AND_FLAGS);
    // Version 2 has extra data here, after a length that counts its own two bytes.
    if (header.type(this.#event) >= FIRST_VERSION_2_TYPE) cursor.skip(cursor.uint(2) - 2);
    if (cursor.packed() !== wires.length) throw new RangeError("The rows do not have their table's width");
    const bitmapBytes = Math.ceil(wires.length / 8);
    const present = cursor.take(bitmapBytes);
    const presentAfter = this.operation === "update" ? cursor.take(bitmapBytes) : undefined;
    const rows: Row[] = [];
    while (!cursor.done) {
      const start = cursor.at;
      const first = findValues(cursor, wires, present);
      const after = presentAfter && findValues(cursor, wires, presentAfter);
      rows.push(new BinlogRow(this.#event, decode, wires, first, after));
      if (cursor.at === start) throw new RangeError("A row has no columns");
    }
    return rows;
  }
}

function isSet(bits: Buffer, start: number, index: number): boolean {
  return ((bits[start + (index >> 3)] ?? 0) & (1 << (index & 7))) !== 0;
}

/**
 * Moves past one row image, and notes where each value lies. The image holds only the `present` columns: first a bitmap
 * of those that are NULL, then the values of the others.
 */
function findValues(cursor: EventReader, wires: readonly WireColumn[], present: Buffer): Spans {
  let count = 0;
  for (let index = 0; index < wires.length; index++) if (isSet(present, 0, index)) count++;
  const nullsAt = cursor.at;
  cursor.skip(Math.ceil(count / 8));
  const spans: Spans = [];
  let nullBit = 0;
  wires.forEach(({ bytes, lengthBytes }, index) => {
    if (!isSet(present, 0, index)) {
      spans.push(ABSENT, ABSENT);
      return;
    }
    const isNull = isSet(cursor.bytes, nullsAt, nullBit);
    nullBit++;
    if (isNull) {
      spans.push(NULL, NULL);
    } else {
      const length = lengthBytes ? cursor.uint(lengthBytes) : bytes;
      cursor.skip(length);
      spans.push(cursor.at - length, cursor.at);
    }
  });
  return spans;
}

class BinlogRow implements Row {
  readonly #event: Buffer;
  readonly #wires: readonly WireColumn[];
  readonly #decode: Decode;
  /** The only image of an insert or a delete, or the image before an update. */
  readonly #first: Spans;
  readonly #after: Spans | undefined;

  constructor(event: Buffer, decode: Decode, wires: readonly WireColumn[], first: Spans, after: Spans | undefined) {
    this.#decode = decode;
    this.#event = event;
    this.#wires = wires;
    this.#first = first;
    this.#after = after;
  }

  get images(): Image[] {
    const first: Image = (column) => this.#cell(this.#first, column);
    const after = this.#after;
    if (!after) return [first];
    const second: Image = (column) => (this.changed(column) ? this.#cell(after, column) : first(column));
    return [first, second];
  }

  changed({ index, generated }: Column): boolean {
    if (!this.#after) return true;
    const oldStart = this.#first[index * 2] ?? ABSENT;
    const newStart = this.#after[index * 2] ?? ABSENT;
    // A minimal image leaves out the columns that the update did not set. Of those, only a generated one can change.
    if (newStart === ABSENT) return generated;
    // A negative start is one of the marks ABSENT and NULL, so there are no bytes to compare.
    if (oldStart < 0 || newStart < 0) return oldStart !== newStart;
    const length = (this.#first[index * 2 + 1] ?? 0) - oldStart;
    const sameLength = this.#after[index * 2 + 1] === newStart + length;
    return !sameLength || !sameBytes(this.#event, oldStart, this.#event, newStart, length);
  }

  #cell(spans: Spans, column: Column): Cell {
    const { index } = column;
    const start = spans[index * 2] ?? ABSENT;
    const wire = this.#wires[index];
    if (start === NULL) return null;
    if (start === ABSENT || !wire) return undefined;
    return this.#decode(this.#event.subarray(start, spans[index * 2 + 1]), wire, column);
  }
}
