import type { Advice } from "../../../runtime/api-types.ts";

/** Why a SELECT went to MySQL and was not stored, and what to do about it. */
export interface Bypass extends Advice {
  /** The value of a metric's label, which several causes share. */
  readonly reason: string;
}

const NOTHING_TO_DO = "Nothing, while it is a small share of the reads.";
const READ_FIRST = "Read before the transaction does that, or outside the transaction.";
const LOWER_LEVEL = "Use REPEATABLE READ or READ COMMITTED.";
const RESET = "Reset or close the connection afterwards, or keep a pool of its own for that work.";

/** Takes the causes that share a reason, each with its why and its fix. */
function group<Cause extends string>(
  reason: string,
  causes: Record<Cause, readonly [string, string]>,
): Record<Cause, Bypass> {
  const entries = Object.entries<readonly [string, string]>(causes);
  return Object.fromEntries(entries.map(([cause, [why, fix]]) => [cause, { reason, why, fix }])) as Record<
    Cause,
    Bypass
  >;
}

/** The causes that lie neither in a statement's text nor in what it reads. */
export const BYPASSES = {
  ...group("resting", {
    resting: [
      "Caching it cost more than it saved.",
      "Nothing, as it is tried again within a minute. To cache it even so, set sql.stepAside: false.",
    ],
  }),
  ...group("new", {
    new: ["The tailer did not cover its shape yet.", NOTHING_TO_DO],
    unrepeated: [
      "Its values seldom come twice, and these were new.",
      "If one of them is the current time, round it to the minute. Otherwise there is nothing to gain.",
    ],
  }),
  ...group("tailer-behind", {
    "tailer-behind": ["The tailer was behind, or Redis could not be reached.", "If it goes on, run cachetail status."],
  }),
  ...group("written", {
    "all-written": [
      "Every table was marked, as by a write that may change any, or by a process that had just started.",
      "Add the grants that cachetail check names. Write one table at a time, and not through views or procedures.",
    ],
    "out-of-touch": [
      "Its process could not be sure of hearing the other processes' writes.",
      "Nothing, just after a start. Otherwise look for a slow or restarted Redis.",
    ],
    written: [
      "It had to see a write that the tailer had not handled yet.",
      "Write by primary key, which leaves other rows alone. If no read needs its own writes, set sql.consistency: bounded.",
    ],
  }),
  ...group("transaction", {
    "after-write": ["Its transaction had written.", READ_FIRST],
    "after-lock": ["Its transaction had locked rows.", READ_FIRST],
    "after-other": ["Its transaction had changed a setting, or run a statement that may write.", READ_FIRST],
    "snapshot-lost": [
      "Its transaction's snapshot could not be followed, as after an error or a savepoint.",
      READ_FIRST,
    ],
    "read-uncommitted": ["It ran under READ UNCOMMITTED.", LOWER_LEVEL],
    serializable: ["It ran in a SERIALIZABLE transaction.", LOWER_LEVEL],
    "own-level": [
      "A SET TRANSACTION had left its level in doubt.",
      "Send SET TRANSACTION right before BEGIN, or set the level for the session.",
    ],
    late: ["It missed in a transaction whose snapshot may be too old to keep a result from.", NOTHING_TO_DO],
  }),
  ...group("snapshot", {
    snapshot: [
      "The cached result could not be shown to be that of its transaction's snapshot.",
      "Use READ COMMITTED. Or make the transaction READ ONLY, and set sql.readOnlyTransactions.",
    ],
  }),
  ...group("session", {
    "temporary-table": ["Its session had created a temporary table.", RESET],
    "locked-tables": ["Its session had locked tables.", "Read after UNLOCK TABLES, or use a transaction instead."],
    "unknown-state": ["Its session had run code whose effects cannot be asked for, such as an EXECUTE.", RESET],
    settings: [
      "Its session has a setting under which nothing is cached.",
      "Turn off sql_auto_is_null, session_track_transaction_info, and the SQL modes ORACLE, PAD_CHAR_TO_FULL_LENGTH and EMPTY_STRING_IS_NULL. Keep calls and locks out of init_connect.",
    ],
    charset: ["It has text beyond ASCII, and its session does not use UTF-8.", "Connect with utf8mb4."],
  }),
  ...group("server", {
    server: [
      "Its connection is not to the server that the tailer follows.",
      "Have the application reconnect. Point mysql.url at one primary, and not at a balancer of several.",
    ],
  }),
  ...group("protocol", {
    unusual: ["It has query attributes, or over 256 KB of values.", "Send it without them."],
    "prepared-earlier": ["It was prepared under other settings.", "Change the session's settings before preparing."],
    execution: [
      "It has a cursor or long data, or MySQL keeps other types for its parameters.",
      "Turn off the driver's cursor fetch, and bind each value as its column's type.",
    ],
    "bound-time": ["It binds a value that MySQL may complete with today's date.", "Bind a TIME as a string."],
  }),
  ...group("busy", {
    busy: ["Another client's run of it took too long, or gave nothing to keep.", NOTHING_TO_DO],
    "no-room": ["Other large replies took all the room.", "Look for clients that read large results slowly."],
  }),
  ...group("result", {
    error: ["MySQL answered with an error.", "The application's log has the error."],
    warning: ["Its reply had a warning.", "Run it and then SHOW WARNINGS, and remove the cause."],
    "too-large": ["Its reply was larger than 1 MiB.", "Select fewer columns, or read it in pages."],
    "past-last-row": ["Its OFFSET lay past the last row.", "Stop at the first page that is not full, or page by key."],
    "unknown-offset": ["Its OFFSET is not a plain number.", "Give it as an integer."],
    "one-run": ["Its reply told of a change to the session or to the statement.", NOTHING_TO_DO],
  }),
};

export type BypassCause = keyof typeof BYPASSES;
