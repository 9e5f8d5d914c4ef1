import { UNREAD_TYPE } from "../../mapping/survive.ts";
import type { Table, TableName } from "../../schema/table.ts";
import { AFTER_TABLE_ID_AND_FLAGS, EventReader } from "./event.ts";

/** How a column is laid out in a row event. */
export interface WireColumn {
  readonly code: number;
  /**
   * For a DECIMAL, the precision in the high byte and the scale in the low one. For a time, its decimals. Otherwise 0.
   */
  readonly meta: number;
  /** The value's size, or 0 if it comes after a length of `lengthBytes` bytes. */
  readonly bytes: number;
  readonly lengthBytes: number;
}

/** The codes by which the binlog names column types. */
export const Wire = {
  tiny: 1,
  short: 2,
  long: 3,
  float: 4,
  double: 5,
  longlong: 8,
  int24: 9,
  date: 10,
  year: 13,
  varchar: 15,
  bit: 16,
  timestamp: 17,
  datetime: 18,
  time: 19,
  vector: 242,
  json: 245,
  decimal: 246,
  enum: 247,
  set: 248,
  blob: 252,
  string: 254,
  geometry: 255,
} as const;

const FIXED_BYTES: Readonly<Record<number, number>> = {
  [Wire.tiny]: 1,
  [Wire.short]: 2,
  [Wire.int24]: 3,
  [Wire.long]: 4,
  [Wire.longlong]: 8,
  [Wire.date]: 3,
  [Wire.year]: 1,
};

const CODE_OF_DATA_TYPE: Readonly<Record<string, number>> = {
  ...Wire,
  tinyint: Wire.tiny,
  smallint: Wire.short,
  mediumint: Wire.int24,
  int: Wire.long,
  bigint: Wire.longlong,
  char: Wire.string,
  binary: Wire.string,
  varbinary: Wire.varchar,
  uuid: Wire.string,
  inet4: Wire.string,
  inet6: Wire.string,
};

/** Returns the binlog's code for a type of the catalog. The types that are not listed are texts, blobs or spatial. */
function codeOf(dataType: string): number {
  return CODE_OF_DATA_TYPE[dataType] ?? (/text$|blob$/.test(dataType) ? Wire.blob : Wire.geometry);
}

/**
 * Returns the size of so many digits of a DECIMAL. Each nine take four bytes, and the rest take one byte for each two.
 */
export function decimalBytes(digits: number): number {
  return Math.floor(digits / 9) * 4 + Math.ceil((digits % 9) / 2);
}

const COLUMN_NAMES_FIELD = 4;

/** A table map event, which names a table and gives the layout of the rows that follow it in a transaction. */
export class TableMap {
  readonly event: Buffer;
  readonly table: TableName;
  /**
   * The layout of each column. It is undefined if one has a type of unknown size, since no value could then be located.
   */
  readonly columns: readonly WireColumn[] | undefined;
  /** The columns' names, which the server sends only with `binlog_row_metadata=FULL`. */
  readonly names: readonly string[] | undefined;
  readonly #fits = new WeakMap<Table, boolean>();

  constructor(event: Buffer) {
    this.event = event;
    const cursor = new EventReader(event, AFTER_TABLE_ID_AND_FLAGS);
    const name = (): string => {
      cursor.skip(1);
      return cursor.zeroTerminated();
    };
    this.table = { database: name(), name: name() };
    const codes = [...cursor.take(cursor.packed())];
    const metadata = new EventReader(cursor.take(cursor.packed()), 0);
    const columns = codes.map((code) => readColumn(code, metadata));
    this.columns = columns.every((column) => column !== undefined) ? columns : undefined;
    // Skip the bitmap of nullable columns. Optional fields follow it, each with a type and a length.
    cursor.skip(Math.ceil(codes.length / 8));
    while (!cursor.done) {
      const field = cursor.uint(1);
      const value = new EventReader(cursor.take(cursor.packed()), 0);
      if (field === COLUMN_NAMES_FIELD) this.names = codes.map(() => value.take(value.packed()).toString());
    }
  }

  /** Whether the rows have this table's columns, as far as the event tells. */
  fits(table: Table): boolean {
    let fits = this.#fits.get(table);
    if (fits === undefined) {
      const { columns, names } = this;
      fits =
        columns !== undefined &&
        columns.length >= table.columns.length &&
        this.#endsInHashes(columns, table) &&
        table.columns.every(
          ({ name, dataType }, index) =>
            (dataType === UNREAD_TYPE || columns[index]?.code === codeOf(dataType)) &&
            (!names || names[index] === name),
        );
      this.#fits.set(table, fits);
    }
    return fits;
  }

  /** Whether all that follows the table's own columns can be the hidden hashes of its UNIQUE keys, which are BIGINTs. */
  #endsInHashes(columns: readonly WireColumn[], table: Table): boolean {
    const extra = columns.slice(table.columns.length);
    const names = this.names?.slice(table.columns.length) ?? [];
    return (
      extra.length <= (table.logging?.hashColumns ?? 0) &&
      extra.every(({ code }) => code === Wire.longlong) &&
      names.every((name) => name.startsWith("DB_ROW_HASH_"))
    );
  }
}

function readColumn(code: number, metadata: EventReader): WireColumn | undefined {
  const fixed = (bytes: number, meta = 0): WireColumn => ({ code, meta, bytes, lengthBytes: 0 });
  const sized = (lengthBytes: number): WireColumn => ({ code, meta: 0, bytes: 0, lengthBytes });
  /** A time takes `wholeBytes` up to its seconds, and one more byte for each two decimals. */
  const withDecimals = (wholeBytes: number): WireColumn => {
    const decimals = metadata.uint(1);
    return fixed(wholeBytes + Math.ceil(decimals / 2), decimals);
  };
  switch (code) {
    case Wire.float:
    case Wire.double:
      return fixed(metadata.uint(1));
    case Wire.time:
      return withDecimals(3);
    case Wire.timestamp:
      return withDecimals(4);
    case Wire.datetime:
      return withDecimals(5);
    case Wire.decimal: {
      const precision = metadata.uint(1);
      const scale = metadata.uint(1);
      return fixed(decimalBytes(precision - scale) + decimalBytes(scale), (precision << 8) | scale);
    }
    case Wire.bit: {
      const extraBits = metadata.uint(1);
      const wholeBytes = metadata.uint(1);
      return fixed(wholeBytes + Math.ceil(extraBits / 8));
    }
    case Wire.varchar:
      return sized(metadata.uint(2) > 255 ? 2 : 1);
    case Wire.blob:
    case Wire.json:
    case Wire.geometry:
    case Wire.vector:
      return sized(metadata.uint(1));
    case Wire.string: {
      // The first byte is the real type. A CHAR of more than 255 bytes borrows two of its bits for the length.
      const real = metadata.uint(1);
      const length = metadata.uint(1);
      if (real === Wire.enum || real === Wire.set) return { ...fixed(length), code: real };
      return sized(real === Wire.string ? 1 : 2);
    }
    default:
      return FIXED_BYTES[code] ? fixed(FIXED_BYTES[code]) : undefined;
  }
}
