import { type Dialect, dialectOf } from "../../../sql/dialect.ts";
import type { BypassReason } from "../cache/bypass.ts";
import type { Login, Reply } from "../conversation.ts";
import { Status } from "../protocol.ts";
import type { ClientStatement } from "../statements/kinds.ts";
import type { Settings } from "./settings.ts";

/** A session that sets more different variables than this is no longer followed. */
const MAX_VARIABLES = 100;

/** A time during which the session's settings stay the same. They are asked for when a read first needs them. */
export interface Period {
  settings: Settings | undefined;
}

/** What the statements of the open transaction have done. Each stage includes the ones before it. */
const Stage = { untouched: 0, hasSnapshot: 1, uncacheable: 2 } as const;

/** What is known of one session, from its statements and from the status flags of their replies. */
export class SessionState {
  period: Period = { settings: undefined };
  /** The system variables that it has set. */
  readonly variables = new Set<string>();
  /** With one character for each byte. Undefined if it has none, or if that is not known. */
  database: string | undefined;
  /**
   * Undefined after an error, which has no flags and may have ended a transaction. It is undefined at first too, since
   * MySQL runs `init_connect` after it has sent the login's flags.
   */
  status: number | undefined;
  /** Whether its `sql_log_bin` may be off. */
  skipsBinlog = false;
  /** Under a global `autocommit=0`, MySQL's flags say that autocommit is on until the session turns it on. */
  #flagHidesAutocommitOff = false;
  readonly #defaultDialect: Dialect;
  #backslashEscapes: boolean;
  /** Whether it may have temporary tables, or any other state that no variable shows. */
  #isLost = false;
  #hasLockedTables = false;
  #hasSetNextTransaction = false;
  #stage: number = Stage.untouched;

  constructor({ database, status, serverVersion }: Pick<Login, "database" | "status" | "serverVersion">) {
    this.database = database;
    this.#defaultDialect = dialectOf("", serverVersion);
    this.#backslashEscapes = !(status & Status.noBackslashEscapes);
  }

  /** Until the settings are known, it is only certain how strings end. */
  get dialect(): Dialect {
    const { settings } = this.period;
    if (settings) return settings.dialect;
    return this.#backslashEscapes ? this.#defaultDialect : { ...this.#defaultDialect, backslashEscapes: false };
  }

  /** Whether a write is certain not to commit by itself. */
  get defersWrites(): boolean {
    return this.status !== undefined && !this.#hasLockedTables && this.#isInTransaction;
  }

  /** Whether the settings, and with them the status flags, must be asked for before the next read can use the cache. */
  get needsSettings(): boolean {
    return !this.period.settings || this.status === undefined;
  }

  /** Whether MySQL may hold a lock for the session, as it does on each table that an open transaction has read. */
  get mayHoldLocks(): boolean {
    return this.#stage !== Stage.untouched && this.#isInTransaction;
  }

  get #autocommits(): boolean {
    return ((this.status ?? 0) & Status.autocommit) !== 0 && !this.#flagHidesAutocommitOff;
  }

  /** With autocommit off, a session is always in a transaction. */
  get #isInTransaction(): boolean {
    return ((this.status ?? 0) & Status.inTransaction) !== 0 || !this.#autocommits;
  }

  /** Why it can neither hit nor fill, whatever its settings. Otherwise they may be asked for. */
  get obstacle(): BypassReason | undefined {
    if (this.#isLost || this.#hasLockedTables) return "session";
    // After an error, the transaction may be over.
    const isUncacheable = this.#stage === Stage.uncacheable && this.status !== undefined;
    return this.#hasSetNextTransaction || isUncacheable ? "transaction" : undefined;
  }

  /** What a read may do under these settings. It may not store a row from a snapshot that is older than its lease. */
  access({ isolation, readOnly }: Settings, readOnlyTransactions: boolean): "hit-or-fill" | "hit" | undefined {
    const status = this.status ?? 0;
    if (isolation === "READ-UNCOMMITTED") return undefined;
    if (!this.#isInTransaction || isolation === "READ-COMMITTED") return "hit-or-fill";
    const isReadOnly = status & Status.inTransaction ? status & Status.inReadOnlyTransaction : readOnly;
    if (!readOnlyTransactions || !isReadOnly || isolation !== "REPEATABLE-READ") return undefined;
    return this.#stage === Stage.untouched ? "hit-or-fill" : "hit";
  }

  /** Takes in a hit, and says whether MySQL would have begun a transaction for it. */
  noteHit({ readOnly }: Settings): boolean {
    const status = this.status ?? 0;
    if (this.#autocommits || status & Status.inTransaction) return false;
    this.status = status | Status.inTransaction | (readOnly ? Status.inReadOnlyTransaction : 0);
    return true;
  }

  loseTrack(): void {
    this.#isLost = true;
    this.#forgetSettings();
  }

  /** Takes in the settings that were asked for, and the status flags of that reply. */
  noteSettings(settings: Settings, status: number): void {
    // A statement that was prepared under other settings keeps them.
    const known = this.period.settings;
    if (known && known.fingerprint !== settings.fingerprint) this.period = { settings };
    else this.period.settings = settings;
    this.database = settings.database || undefined;
    this.skipsBinlog = !settings.logsWrites;
    this.#flagHidesAutocommitOff = !settings.autocommit && (status & Status.autocommit) !== 0;
    // A known status may have a transaction that a hit began, and of which MySQL does not know yet.
    this.status ??= status;
    if (!(this.status & Status.inTransaction)) this.#stage = Stage.untouched;
  }

  /** Takes in a statement that MySQL has answered. `mayHaveWritten` may be true even of a SELECT. */
  note(statement: ClientStatement, { failed, status }: Reply, mayHaveWritten: boolean): void {
    this.status = failed ? undefined : (status ?? this.status);
    if (status !== undefined) this.#backslashEscapes = !(status & Status.noBackslashEscapes);
    this.#stage = mayHaveWritten ? Stage.uncacheable : Math.max(this.#stage, stageAfter(statement));
    this.#noteEffect(statement, failed);
    if (this.status === undefined || this.status & Status.inTransaction) return;
    this.#stage = Stage.untouched;
    if (statement.kind === "commit" || statement.kind === "rollback") this.#hasSetNextTransaction = false;
  }

  #noteEffect(statement: ClientStatement, failed: boolean): void {
    const { settings } = this.period;
    switch (statement.kind) {
      case "characteristics":
        if (!settings || failed) return;
        settings.isolation = statement.isolation ?? settings.isolation;
        settings.readOnly = statement.readOnly ?? settings.readOnly;
        return;
      case "set":
        if (statement.changesSettings) this.#forgetSettings();
        this.#hasSetNextTransaction ||= statement.isForNextTransaction && !failed;
        for (const name of failed ? [] : statement.variables) this.variables.add(name);
        if (this.variables.size > MAX_VARIABLES) this.loseTrack();
        if (statement.binlog && !failed) this.skipsBinlog = statement.binlog !== "on";
        // The flag does not move with either value, so only the variable tells which was set.
        if (statement.setsAutocommit && this.#flagHidesAutocommitOff) this.#forgetSettings();
        return;
      case "use":
        if (failed) return;
        this.database = statement.database;
        this.#forgetSettings();
        return;
      case "define":
        // It may have dropped the session's database.
        if (!statement.tables) this.#forgetSettings();
        return;
      case "lock":
      case "unlock":
        this.#hasLockedTables = statement.kind === "lock" || failed;
        return;
      case "temporary":
        this.#isLost = true;
        return;
      case "opaque":
        this.skipsBinlog ||= statement.binlog === "off" || (statement.binlog === "off-meanwhile" && failed);
        if (statement.keeps === "nothing") this.database = undefined;
        if (statement.keeps === "session") this.#forgetSettings();
        else this.loseTrack();
        return;
      default:
        return;
    }
  }

  /** Until the settings are asked for again, nothing hits, and the flags alone say if a write may commit. */
  #forgetSettings(): void {
    this.period = { settings: undefined };
    this.#flagHidesAutocommitOff = false;
  }
}

/** A transaction keeps the level that it began with, so after any SET in it the session's level no longer tells. */
function stageAfter(statement: ClientStatement): number {
  switch (statement.kind) {
    case "begin":
    case "commit":
    case "rollback":
    case "savepoint":
    case "command":
    case "use":
    case "typo":
      return Stage.untouched;
    case "snapshot":
    case "inspect":
      return Stage.hasSnapshot;
    case "select":
      return statement.locks || statement.calls.length > 0 ? Stage.uncacheable : Stage.hasSnapshot;
    case "set":
      return statement.changesSettings ? Stage.uncacheable : Stage.untouched;
    default:
      return Stage.uncacheable;
  }
}
