// The numbers of MySQL's client protocol.

/** A packet begins with the length of its payload in three bytes, and a sequence number in one. */
export const HEADER_BYTES = 4;
/** A payload of this length goes on in the next packet. */
export const FULL_PAYLOAD_BYTES = 0xffffff;

/** The first byte of a command. */
export const Com = {
  quit: 0x01,
  initDb: 0x02,
  query: 0x03,
  fieldList: 0x04,
  refresh: 0x07,
  shutdown: 0x08,
  statistics: 0x09,
  processInfo: 0x0a,
  processKill: 0x0c,
  debug: 0x0d,
  ping: 0x0e,
  changeUser: 0x11,
  binlogDump: 0x12,
  tableDump: 0x13,
  registerReplica: 0x15,
  stmtPrepare: 0x16,
  stmtExecute: 0x17,
  stmtSendLongData: 0x18,
  stmtClose: 0x19,
  stmtReset: 0x1a,
  setOption: 0x1b,
  stmtFetch: 0x1c,
  binlogDumpGtid: 0x1e,
  resetConnection: 0x1f,
  clone: 0x20,
  groupReplicationStream: 0x21,
} as const;

/** The first byte of a packet from the server. */
export const FirstByte = {
  ok: 0x00,
  moreData: 0x01,
  localFile: 0xfb,
  eof: 0xfe,
  authSwitch: 0xfe,
  error: 0xff,
} as const;

export const Capability = {
  /** MariaDB and its clients clear this one, to say that they have extended capabilities. */
  longPassword: 1 << 0,
  foundRows: 1 << 1,
  longFlag: 1 << 2,
  connectWithDb: 1 << 3,
  noSchema: 1 << 4,
  compress: 1 << 5,
  odbc: 1 << 6,
  localFiles: 1 << 7,
  ignoreSpace: 1 << 8,
  protocol41: 1 << 9,
  interactive: 1 << 10,
  ssl: 1 << 11,
  ignoreSigpipe: 1 << 12,
  transactions: 1 << 13,
  reserved: 1 << 14,
  secureConnection: 1 << 15,
  multiStatements: 1 << 16,
  multiResults: 1 << 17,
  psMultiResults: 1 << 18,
  pluginAuth: 1 << 19,
  connectAttributes: 1 << 20,
  longAuthData: 1 << 21,
  expiredPasswords: 1 << 22,
  sessionTrack: 1 << 23,
  deprecateEof: 1 << 24,
  optionalMetadata: 1 << 25,
  zstd: 1 << 26,
  queryAttributes: 1 << 27,
  multiFactor: 1 << 28,
} as const;

/** MariaDB's. */
export const ExtendedCapability = { extendedMetadata: 1 << 3 } as const;

export const Status = {
  inTransaction: 1 << 0,
  autocommit: 1 << 1,
  moreResults: 1 << 3,
  noGoodIndexUsed: 1 << 4,
  noIndexUsed: 1 << 5,
  cursorExists: 1 << 6,
  noBackslashEscapes: 1 << 9,
  metadataChanged: 1 << 10,
  queryWasSlow: 1 << 11,
  inReadOnlyTransaction: 1 << 13,
  sessionStateChanged: 1 << 14,
} as const;

/** The status flags that tell of the session, and not of one statement. */
export const OF_SESSION = Status.inTransaction | Status.autocommit | Status.inReadOnlyTransaction;
