// What a client's statement can be, as far as the cache is concerned. Every text here has one character for each byte.

import type { Advice } from "../../../runtime/api-types.ts";
import type { TableName } from "../../../schema/table.ts";
import type { Called } from "../../../sql/calls.ts";
import type { Shaped } from "../../../sql/literals.ts";
import type { Source } from "../../../sql/sources.ts";
import type { StatedColumns } from "../../../sql/written-rows.ts";
import type { BinlogSwitch } from "./binlog-switch.ts";
import type { ReplyText } from "./reply-text.ts";

/** What a statement asks about the one before it. */
export type LookBack = "found-rows" | "diagnostics";

/** What a statement may lead to, beyond its own text. */
export interface Leads {
  readonly sources: readonly Source[];
  readonly calls: readonly Called[];
}

interface Answerable {
  /** Set if the listener may come to answer it. It is then the same only for statements that get the same reply. */
  readonly gist?: string;
}

interface InPacket {
  /** Set if MySQL may answer in several results: for several SETs, or for a comment after the last semicolon. */
  readonly hasSeveral?: true;
}

/** What a `SET TRANSACTION` names. */
export interface Characteristics {
  readonly isolation: string | undefined;
  readonly readOnly: boolean | undefined;
}

export interface SelectStatement extends Shaped, ReplyText, Leads, Answerable, InPacket {
  readonly kind: "select";
  /** The same object for statements that were read from one template, so that what is found out for one serves all. */
  readonly family: object;
  /** Set if its text alone keeps it from being cached. */
  readonly refusal: Advice | undefined;
  readonly locks: boolean;
  /** Where each row of its result must have come from. */
  readonly rowSource: Source | undefined;
  readonly looksBack: LookBack | undefined;
}

/** Changes rows. */
export interface WriteStatement extends Pick<Shaped, "params" | "literalStarts">, Leads {
  readonly kind: "write";
  /** Undefined if it may change any table. */
  readonly table: TableName | undefined;
  readonly stated: StatedColumns;
  readonly inserts: boolean;
}

/** DDL, or a statement about anything else that the server keeps, accounts included. */
export interface DefineStatement {
  readonly kind: "define";
  /** Undefined if it may concern any table. */
  readonly tables: readonly TableName[] | undefined;
  /** Set if it certainly leaves every name with the triggers that it had, and makes no name a view. */
  readonly keepsReach?: true;
  readonly createsTable?: true;
  /** Set if it can change who may read a table, but no table. */
  readonly isAboutAccounts?: true;
  /** Set if MySQL leaves it out of the binlog, whatever the session's `sql_log_bin`. */
  readonly isUnlogged?: true;
}

/** `SET TRANSACTION`, which frameworks send around each read. What it does not name stays as it is. */
export interface CharacteristicsStatement extends Characteristics, Answerable {
  readonly kind: "characteristics";
  readonly scope: "next" | "session" | "global";
}

export interface SetStatement extends Answerable, InPacket {
  readonly kind: "set";
  /** The system variables that it names, in small letters, apart from `autocommit` and those that change no reply. */
  readonly variables: readonly string[];
  /** Whether it may change anything but `autocommit` and user variables. */
  readonly changesSettings: boolean;
  /** Set if it changes nothing that is among the session's settings, as `SET foreign_key_checks` does. */
  readonly isInert?: boolean;
  /** Set if it gives only constants, to variables that then keep them. It has those variables. */
  readonly constants?: readonly string[];
  /** Set if it assigns the level or the access mode: of the next transaction alone, or of the session. */
  readonly setsLevel?: "next" | "session";
  /** Whether MySQL may read the account's privileges again for it. */
  readonly changesRole: boolean;
  readonly setsAutocommit: boolean;
  /** How many of its statements MySQL is certain to count in `Com_set_option`. */
  readonly counted: number;
  readonly binlog?: BinlogSwitch;
}

export type ClientStatement =
  | SelectStatement
  | SetStatement
  | CharacteristicsStatement
  /** Changes nothing, as SHOW and EXPLAIN. */
  | ({ readonly kind: "inspect"; readonly looksBack: LookBack | undefined } & Leads)
  /** Counts as `opaque`, unless its procedure is known only to read. */
  | ({ readonly kind: "call" } & Leads)
  /** Begins with a word that no statement does. It counts as `opaque` if MySQL accepts it even so. */
  | { readonly kind: "typo" }
  | WriteStatement
  | DefineStatement
  | { readonly kind: "use"; readonly database: string }
  /** A command of the protocol that reads no table, such as a ping. */
  | { readonly kind: "command" }
  | ({ readonly kind: "begin" | "commit" | "rollback" } & Answerable)
  /** `snapshot` begins a transaction WITH CONSISTENT SNAPSHOT, and `temporary` creates a temporary table. */
  | { readonly kind: "snapshot" | "savepoint" | "lock" | "unlock" | "temporary" }
  | OpaqueStatement;

/** May write any table and may commit. */
export interface OpaqueStatement {
  readonly kind: "opaque";
  /** What it is certain to leave alone: all of the session but its variables, only its database, or nothing. */
  readonly keeps: "session" | "database" | "nothing";
  readonly binlog?: BinlogSwitch;
}

export const COMMAND: ClientStatement = { kind: "command" };
export const OPAQUE: OpaqueStatement = { kind: "opaque", keeps: "nothing" };
/** No stored code can change the session's database. */
export const STORED_CODE: OpaqueStatement = { kind: "opaque", keeps: "database" };
export const MAY_COMMIT: OpaqueStatement = { kind: "opaque", keeps: "session" };
