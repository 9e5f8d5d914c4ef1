// Writes the events of MySQL's binlog, without checksums, as the driver hands them to the core.
import { DATABASE, type Data, type Row, type RowChange, type Write } from "./shop.ts";

const TYPES = {
  query: 2,
  stop: 3,
  rotate: 4,
  format: 15,
  xid: 16,
  tableMap: 19,
  insert: 30,
  update: 31,
  delete: 32,
  gtid: 33,
};
const HEADER_BYTES = 19;
const INT_COLUMN = 3;
export const FIRST_OFFSET = 4;

/** An event whose place in a file is not known yet. */
export interface Unplaced {
  readonly type: number;
  readonly body: Buffer;
}

function littleEndian(value: number, bytes: number): Buffer {
  const buffer = Buffer.alloc(bytes);
  buffer.writeIntLE(value, 0, Math.min(bytes, 6));
  return buffer;
}

/** `offset` is where the event starts. It is undefined for an event that the server makes up while it sends. */
export function place({ type, body }: Unplaced, timestamp: number, offset: number | undefined): Buffer {
  const event = Buffer.concat([Buffer.alloc(HEADER_BYTES), body]);
  event.writeUInt32LE(timestamp, 0);
  event.writeUInt8(type, 4);
  event.writeUInt32LE(event.length, 9);
  event.writeUInt32LE(offset === undefined ? 0 : offset + event.length, 13);
  return event;
}

export const FORMAT: Unplaced = { type: TYPES.format, body: Buffer.alloc(100) };

export const STOP: Unplaced = { type: TYPES.stop, body: Buffer.alloc(0) };

export function rotateTo(file: string, offset: number): Unplaced {
  return { type: TYPES.rotate, body: Buffer.concat([littleEndian(offset, 8), Buffer.from(file)]) };
}

export function eventsOf(write: Write, uuid: string, number: number): Unplaced[] {
  const source = Buffer.from(uuid.replaceAll("-", ""), "hex");
  const gtid = { type: TYPES.gtid, body: Buffer.concat([Buffer.alloc(1), source, littleEndian(number, 8)]) };
  if (write.kind === "ddl") return [gtid, query(write.sql)];
  const rows = write.changes.flatMap((change) => rowEvents(change, write.result));
  return [gtid, query("BEGIN"), ...rows, { type: TYPES.xid, body: Buffer.alloc(8) }];
}

function query(sql: string): Unplaced {
  const fixed = Buffer.alloc(13);
  fixed.writeUInt8(DATABASE.length, 8);
  return { type: TYPES.query, body: Buffer.concat([fixed, Buffer.from(`${DATABASE}\0${sql}`)]) };
}

/** As with `binlog_row_metadata=MINIMAL`, the table map does not name the columns. */
function rowEvents({ table, before, after }: RowChange, data: Data): Unplaced[] {
  const { columns } = data[table];
  const tableIdAndFlags = littleEndian(Object.keys(data).indexOf(table), 8);
  const name = (text: string): Buffer => Buffer.concat([Buffer.of(text.length), Buffer.from(`${text}\0`)]);
  const types = Buffer.of(columns.length, ...columns.map(() => INT_COLUMN));
  const noMetadataOrNulls = Buffer.of(0, 0);
  const map = Buffer.concat([tableIdAndFlags, name(DATABASE), name(table), types, noMetadataOrNulls]);

  const images = [before, after].filter((row) => row !== undefined);
  const image = (row: Row): Buffer[] => [Buffer.of(0), ...columns.map((column) => littleEndian(row[column] ?? 0, 4))];
  const allPresent = Buffer.from(images.map(() => 0xff));
  const body = [tableIdAndFlags, littleEndian(2, 2), Buffer.of(columns.length), allPresent, ...images.flatMap(image)];
  const operation = images.length === 2 ? "update" : before ? "delete" : "insert";
  return [
    { type: TYPES.tableMap, body: map },
    { type: TYPES[operation], body: Buffer.concat(body) },
  ];
}
