// Decodes the binlog events that carry no rows: those that frame transactions, name files or hold statements.
import { decompress } from "fzstd";
import type { StatementChange } from "../../schema/change.ts";
import { EventReader, EventType, HEADER_BYTES, header, sameBytes } from "./event.ts";

export interface Gtid {
  readonly source: string;
  readonly number: number;
}

const MAX_PAYLOAD_BYTES = 128 << 20;
/** The five bytes of "BEGIN" as one number, so that they can be compared without making a string. */
const BEGIN = Buffer.from("BEGIN").readUIntBE(0, 5);
/** The bit of this flag in `sql_mode`. */
const NO_BACKSLASH_ESCAPES = 1 << 20;
const UUID_BYTES = 16;

export function readRotate(event: Buffer): { file: string; offset: number } {
  return { file: event.toString("utf8", HEADER_BYTES + 8), offset: event.readUIntLE(HEADER_BYTES, 6) };
}

/** The file that MariaDB's checkpoint event names: the oldest one that crash recovery would need. A length comes first. */
export function readCheckpointFile(event: Buffer): string {
  return event.toString("utf8", HEADER_BYTES + 4);
}

function uuidText(hex: string): string {
  return `${hex.slice(0, 8)}-${hex.slice(8, 12)}-${hex.slice(12, 16)}-${hex.slice(16, 20)}-${hex.slice(20)}`;
}

/** Nearly every transaction comes from the same server as the one before, so the text of its UUID is kept. */
let lastUuid = { bytes: Buffer.alloc(UUID_BYTES), text: uuidText("0".repeat(UUID_BYTES * 2)) };

/** The event's body is a byte of flags, the server's UUID, and the transaction's number in 64 bits. */
export function readGtid(event: Buffer): Gtid {
  const uuidAt = HEADER_BYTES + 1;
  const numberAt = uuidAt + UUID_BYTES;
  if (!sameBytes(lastUuid.bytes, 0, event, uuidAt, UUID_BYTES)) {
    const bytes = Buffer.from(event.subarray(uuidAt, numberAt));
    lastUuid = { bytes, text: uuidText(bytes.toString("hex")) };
  }
  return { source: lastUuid.text, number: event.readUInt32LE(numberAt) + event.readUInt32LE(numberAt + 4) * 2 ** 32 };
}

const COMMIT_TIME_AT = HEADER_BYTES + 42;

/**
 * Returns the commit time, in milliseconds, from the event that begins a transaction. From MySQL 8 on, that event holds
 * it as 55 bits of microseconds. Otherwise only the header's whole seconds are known.
 */
export function readCommitTime(event: Buffer): number {
  const precise = header.type(event) <= EventType.anonymousGtid && event.length >= COMMIT_TIME_AT + 7;
  if (!precise) return header.timestamp(event) * 1000;
  return (event.readUIntLE(COMMIT_TIME_AT, 6) + (event.readUInt8(COMMIT_TIME_AT + 6) & 0x7f) * 2 ** 48) / 1000;
}

const TaggedGtidField = { flags: 0, uuid: 1, number: 2, tag: 3 } as const;

/** A GTID with a tag (MySQL 8.3 on) is a list of numbered fields, all made of variable-length integers. */
export function readTaggedGtid(event: Buffer): Gtid {
  const cursor = new EventReader(event);
  const varint = (): number => {
    // The count of low one-bits in the first byte is the count of bytes that follow.
    const first = event.readUInt8(cursor.at);
    const length = 32 - Math.clz32(~first & (first + 1));
    return Math.floor(cursor.uint(length) / 2 ** length);
  };
  const expectField = (id: number): void => {
    if (varint() !== id) throw new Error("A tagged GTID has an unknown layout");
  };
  // Skip the format's version, the size, and the id of the last field that must be understood.
  for (let skipped = 0; skipped < 3; skipped++) varint();
  expectField(TaggedGtidField.flags);
  varint();
  expectField(TaggedGtidField.uuid);
  const uuid = uuidText(Buffer.from(Array.from({ length: UUID_BYTES }, varint)).toString("hex"));
  expectField(TaggedGtidField.number);
  // The number is stored as a signed one, whose lowest bit is the sign.
  const number = varint() / 2;
  expectField(TaggedGtidField.tag);
  const tag = cursor.take(varint()).toString();
  return { source: `${uuid}:${tag}`, number };
}

// After the header, a query event has a fixed part, the status variables, the default database with a zero byte after
// it, and then the SQL. These are the offsets of the fields in the fixed part that are needed here.
const DATABASE_LENGTH_AT = HEADER_BYTES + 8;
const STATUS_LENGTH_AT = HEADER_BYTES + 11;
const STATUS_AT = HEADER_BYTES + 13;
const ERROR_CODE_BYTES = 2;
/** The fixed part of a LOAD DATA event is longer by this much. */
const EXECUTE_LOAD_EXTRA_BYTES = 13;

/** The codes of the status variables that are read, or whose size varies. */
const StatusCode = { sqlMode: 1, charset: 4, timeZone: 5, catalog: 6, invoker: 11, databases: 12 } as const;
/** The size, by code, of each other status variable that can come before the list of databases. */
const STATUS_BYTES: Readonly<Record<number, number>> = { 0: 4, 3: 4, 7: 2, 8: 2, 9: 8, 10: 4 };
/** The server sends this in place of the count when a statement used too many databases to list. */
const TOO_MANY_DATABASES = 254;

/** Whether the id is that of a collation of utf8mb3 or utf8mb4. */
function isUtf8(collation: number): boolean {
  return (
    [33, 45, 46, 76, 83].includes(collation) ||
    (collation >= 192 && collation <= 247) ||
    (collation >= 255 && collation <= 323)
  );
}

/**
 * Whether a query event is BEGIN. Nearly every statement in a row binlog is, so this avoids decoding the whole event.
 */
export function isBegin(event: Buffer): boolean {
  const sqlAt = STATUS_AT + event.readUInt16LE(STATUS_LENGTH_AT) + event.readUInt8(DATABASE_LENGTH_AT) + 1;
  return event.length === sqlAt + 5 && event.readUIntBE(sqlAt, 5) === BEGIN;
}

/** Decodes a statement. Its `sql` is undefined if it is neither ASCII nor UTF-8, since table names could be misread. */
export function readQuery(event: Buffer): Omit<StatementChange, "sql"> & { sql: string | undefined } {
  const cursor = new EventReader(event, DATABASE_LENGTH_AT);
  const databaseLength = cursor.uint(1);
  cursor.skip(ERROR_CODE_BYTES);
  const statusLength = cursor.uint(2);
  if (header.type(event) === EventType.executeLoad) cursor.skip(EXECUTE_LOAD_EXTRA_BYTES);
  const status = new EventReader(cursor.take(statusLength), 0);
  const database = cursor.take(databaseLength + 1).toString("utf8", 0, databaseLength);

  let backslashEscapes = true;
  let collation = 0;
  let databases: string[] | undefined;
  while (!status.done) {
    const code = status.uint(1);
    if (code === StatusCode.sqlMode) {
      backslashEscapes = (status.take(8).readUInt32LE() & NO_BACKSLASH_ESCAPES) === 0;
    } else if (code === StatusCode.charset) {
      // The first of three ids is that of the client, in whose character set the SQL is written.
      collation = status.take(6).readUInt16LE();
    } else if (code === StatusCode.timeZone || code === StatusCode.catalog) {
      status.skip(status.uint(1));
    } else if (code === StatusCode.invoker) {
      // It holds a user and a host, each after its length.
      status.skip(status.uint(1));
      status.skip(status.uint(1));
    } else if (STATUS_BYTES[code]) {
      status.skip(STATUS_BYTES[code]);
    } else {
      // Nothing after the list of databases is needed, and a variable of unknown size cannot be skipped.
      const count = code === StatusCode.databases ? status.uint(1) : 0;
      if (count > 0 && count < TOO_MANY_DATABASES) {
        databases = Array.from({ length: count }, () => status.zeroTerminated());
      }
      break;
    }
  }
  const sql = event.toString("utf8", cursor.at);
  const ascii = sql.length === event.length - cursor.at && !sql.includes("\ufffd");
  return {
    kind: "statement",
    sql: ascii || isUtf8(collation) ? sql : undefined,
    database,
    backslashEscapes,
    databases,
  };
}

const PayloadField = { end: 0, compression: 2, uncompressedSize: 3 } as const;
const ZSTD_COMPRESSION = 0;

/** Unpacks the events inside a compressed transaction. Returns undefined if they would take too much memory. */
export function readPayload(event: Buffer): Buffer[] | undefined {
  const cursor = new EventReader(event);
  const fields = new Map<number, number>();
  for (let field = cursor.packed(); field !== PayloadField.end; field = cursor.packed()) {
    const value = cursor.take(cursor.packed());
    fields.set(field, new EventReader(value, 0).packed());
  }
  if ((fields.get(PayloadField.uncompressedSize) ?? 0) > MAX_PAYLOAD_BYTES) return undefined;
  const stored = event.subarray(cursor.at);
  const plain = fields.get(PayloadField.compression) === ZSTD_COMPRESSION ? decompress(stored) : stored;
  const inner = new EventReader(Buffer.from(plain.buffer, plain.byteOffset, plain.length), 0);
  const events: Buffer[] = [];
  while (!inner.done) {
    const size = header.size(inner.bytes.subarray(inner.at));
    // A damaged size of zero must not keep this loop from ending.
    events.push(inner.take(Math.max(HEADER_BYTES, size)));
  }
  return events;
}
