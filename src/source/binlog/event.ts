/** The binlog's event types that cachetail tells apart. From 160 on they are MariaDB's. */
export const EventType = {
  query: 2,
  stop: 3,
  rotate: 4,
  format: 15,
  xid: 16,
  executeLoad: 18,
  tableMap: 19,
  heartbeat: 27,
  gtid: 33,
  anonymousGtid: 34,
  xaPrepare: 38,
  payload: 40,
  taggedGtid: 42,
  mariadbCheckpoint: 161,
  mariadbGtid: 162,
} as const;

/** The types of event that change no data, and so can be skipped. */
export const HARMLESS_EVENTS: ReadonlySet<number> = new Set([
  EventType.stop,
  5, // INTVAR, which like the next two is context for the statement that follows
  13, // RAND
  14, // USER_VAR
  9, // APPEND_BLOCK, which like the next two handles the file of a LOAD DATA
  11, // DELETE_FILE
  17, // BEGIN_LOAD_QUERY
  28, // IGNORABLE
  29, // ROWS_QUERY, the text of the statement whose rows follow
  35, // PREVIOUS_GTIDS
  36, // TRANSACTION_CONTEXT, of Group Replication
  37, // VIEW_CHANGE, of Group Replication
  160, // MariaDB's ANNOTATE_ROWS
  EventType.mariadbCheckpoint,
  163, // MariaDB's GTID_LIST
  164, // MariaDB's START_ENCRYPTION
]);

export const HEADER_BYTES = 19;
/** The body of a table map or a rows event starts with the table's id, and then two bytes of flags. */
export const TABLE_ID_BYTES = 6;
export const AFTER_TABLE_ID_AND_FLAGS = HEADER_BYTES + TABLE_ID_BYTES + 2;

/**
 * Reads the fields of an event's header. In this folder, an event's buffer holds its header and body, but no checksum.
 */
export const header = {
  timestamp: (event: Buffer): number => event.readUInt32LE(0),
  type: (event: Buffer): number => event.readUInt8(4),
  size: (event: Buffer): number => event.readUInt32LE(9),
  /** Where the next event starts in the file, or 0 for an event that the server made up. */
  next: (event: Buffer): number => event.readUInt32LE(13),
  /** Set on an event that a reader may pass over if it does not know the type, such as Aurora's 100 and 101. */
  isIgnorable: (event: Buffer): boolean => (event.readUInt16LE(17) & 0x80) !== 0,
};

/** Reads an event from front to back. Reading past the end throws. */
export class EventReader {
  readonly bytes: Buffer;
  at: number;

  constructor(bytes: Buffer, at = HEADER_BYTES) {
    this.bytes = bytes;
    this.at = at;
  }

  get done(): boolean {
    return this.at >= this.bytes.length;
  }

  skip(length: number): void {
    this.at += length;
    if (this.at > this.bytes.length) throw new RangeError("The event is shorter than its contents");
  }

  uint(length: number): number {
    this.skip(length);
    return this.bytes.readUIntLE(this.at - length, length);
  }

  take(length: number): Buffer {
    this.skip(length);
    return this.bytes.subarray(this.at - length, this.at);
  }

  /** Reads MySQL's length-encoded integer. A first byte of 252, 253 or 254 says that 2, 3 or 8 bytes follow. */
  packed(): number {
    const first = this.uint(1);
    if (first < 251) return first;
    if (first === 254) return Number(this.take(8).readBigUInt64LE());
    return this.uint(first === 252 ? 2 : 3);
  }

  zeroTerminated(): string {
    const length = this.bytes.indexOf(0, this.at) - this.at;
    if (length < 0) throw new RangeError("A name in the event has no end");
    return this.take(length + 1).toString("utf8", 0, length);
  }
}

/**
 * Compares two ranges of bytes. For ranges as short as a UUID or a table map, a loop is quicker than `Buffer.compare`.
 */
export function sameBytes(a: Buffer, aAt: number, b: Buffer, bAt: number, length: number): boolean {
  for (let index = 0; index < length; index++) if (a[aAt + index] !== b[bAt + index]) return false;
  return true;
}
