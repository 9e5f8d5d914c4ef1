import { type Dialect, dialectOf } from "../../../sql/dialect.ts";
import type { BypassCause } from "../cache/bypass.ts";
import type { Login, Reply } from "../conversation.ts";
import { OF_SESSION, Status } from "../protocol.ts";
import type { ClientStatement, SetStatement } from "../statements/kinds.ts";
import type { Settings } from "./settings.ts";
import { Transaction } from "./transaction.ts";

/** A session that sets more different variables than this is no longer followed. */
const MAX_VARIABLES = 100;

/** A time during which the session's settings stay the same. They are asked for when a read first needs them. */
export interface Period {
  settings: Settings | undefined;
}

/**
 * How a read may use the cache. A `current` read sees the latest commits, and an `exact` one its transaction's snapshot. A
 * `loose` one may hit as a current one does, although MySQL answers it from a snapshot.
 */
export type Access = "current" | "exact" | "loose";

/** What is known of one session as its client sees it, from its statements and from the status flags of their replies. */
export class SessionState {
  period: Period = { settings: undefined };
  readonly transaction = new Transaction();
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
  /** These two are its `TransactionHints`. */
  hasJustEndedTransaction = false;
  hasHadWrongFlag = false;
  /** Under a global `autocommit=0`, MySQL's flags say that autocommit is on until the session turns it on. */
  #flagHidesAutocommitOff = false;
  readonly #defaultDialect: Dialect;
  #backslashEscapes: boolean;
  /** Set if it may have state that no variable shows. */
  #lost: "temporary-table" | "unknown-state" | undefined;
  #hasLockedTables = false;
  /** For each variable that a SET has given a constant, the gist of that SET. */
  readonly #setBy = new Map<string, string | undefined>();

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
    return this.status !== undefined && !this.#hasLockedTables && this.isInTransaction;
  }

  /** Whether the settings, and with them the status flags, must be asked for before the next read can use the cache. */
  get needsSettings(): boolean {
    return !this.period.settings || this.status === undefined;
  }

  /** Whether MySQL may hold a lock for the session, as it does on each table that an open transaction has read. */
  get mayHoldLocks(): boolean {
    return !this.transaction.isUntouched && this.isInTransaction;
  }

  get #autocommits(): boolean {
    return ((this.status ?? 0) & Status.autocommit) !== 0 && !this.#flagHidesAutocommitOff;
  }

  get hasOpenTransaction(): boolean {
    return ((this.status ?? 0) & Status.inTransaction) !== 0;
  }

  /** With autocommit off, a session is always in a transaction, although that is open only from its first read. */
  get isInTransaction(): boolean {
    return this.hasOpenTransaction || !this.#autocommits;
  }

  /** The level of the open transaction, or of the next. Undefined if it is not known. */
  get isolation(): string | undefined {
    const { own } = this.transaction;
    return own === "unknown" ? undefined : (own?.isolation ?? this.period.settings?.isolation);
  }

  /** Whether a transaction is read-only if it begins without saying. */
  get isReadOnlyByDefault(): boolean {
    const { own } = this.transaction;
    return ((own === "unknown" ? undefined : own?.readOnly) ?? this.period.settings?.readOnly) === true;
  }

  /** Why it can neither hit nor fill, whatever its settings. Otherwise they may be asked for. */
  get obstacle(): BypassCause | undefined {
    const { transaction } = this;
    if (this.#lost || this.#hasLockedTables) return this.#lost ?? "locked-tables";
    if (transaction.own === "unknown") return "own-level";
    // After an error, the transaction may be over.
    if (this.status === undefined) return undefined;
    if (transaction.isUncacheable) return `after-${transaction.uncacheableAfter}`;
    return this.#hidesTransaction ? "snapshot-lost" : undefined;
  }

  /** Why `access` gives undefined, if it does. */
  get whyNoAccess(): BypassCause {
    if (this.isolation === "READ-UNCOMMITTED") return "read-uncommitted";
    if (!this.isInTransaction) return "own-level";
    return this.isolation === "SERIALIZABLE" ? "serializable" : "snapshot-lost";
  }

  /** Whether MySQL may hold something for the session that the flags do not show, and that a START would let go of. */
  get #hidesTransaction(): boolean {
    return !this.#autocommits && !this.hasOpenTransaction && !this.transaction.isUntouched;
  }

  /** All that the reply to a statement around a read depends on, as a text. Undefined unless all of that is known. */
  get summary(): string | undefined {
    const [{ settings }, { own, startedBy }] = [this.period, this.transaction];
    const isPlain =
      settings?.allowCaching && settings.endsPlainly && !this.#flagHidesAutocommitOff && !this.#hidesTransaction;
    if (!isPlain || this.status === undefined || this.#lost || this.#hasLockedTables || own === "unknown")
      return undefined;
    const modes = `${this.status & OF_SESSION} ${settings.isolation} ${settings.readOnly} ${own?.isolation} ${own?.readOnly}`;
    return `${settings.fingerprint} ${settings.server.id} ${settings.server.boot} ${modes} ${startedBy === "client"} `;
  }

  /** Call this only once the settings are known. Undefined if the read must go to MySQL. */
  access(readOnlyTransactions: boolean): Access | undefined {
    const { isolation, transaction, status = 0 } = this;
    if (isolation === "READ-UNCOMMITTED") return undefined;
    // In autocommit, MySQL must see the statement that uses up a SET TRANSACTION.
    if (!this.isInTransaction) return transaction.own ? undefined : "current";
    if (isolation !== "REPEATABLE-READ") return isolation === "READ-COMMITTED" ? "current" : undefined;
    const isReadOnly = this.hasOpenTransaction ? status & Status.inReadOnlyTransaction : this.isReadOnlyByDefault;
    if (readOnlyTransactions && isReadOnly) return "loose";
    return transaction.hasOnlyRead ? "exact" : undefined;
  }

  /** Takes in a read that MySQL does not see, and says whether MySQL would have begun a transaction for it. */
  noteHit(): boolean {
    this.hasJustEndedTransaction = false;
    if (this.#autocommits || this.hasOpenTransaction) return false;
    const access = this.isReadOnlyByDefault ? Status.inReadOnlyTransaction : 0;
    this.status = (this.status ?? 0) | Status.inTransaction | access;
    return true;
  }

  /** Whether the session has run this SET before, and nothing can have changed its variables since. */
  repeatsSet({ constants, gist }: SetStatement): boolean {
    return constants?.every((name) => this.#setBy.get(name) === gist) === true;
  }

  /** Call this when variables may have been set with no statement to show it. */
  doubtVariables(): void {
    this.#setBy.clear();
  }

  loseTrack(): void {
    this.#lost ??= "unknown-state";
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
    this.hasHadWrongFlag ||= this.#flagHidesAutocommitOff;
    // A known status may have a transaction that a hit began, and of which MySQL does not know yet.
    if (this.status === undefined && status & Status.inTransaction) this.transaction.loseSnapshot();
    this.status ??= status;
    if (!this.isInTransaction) this.transaction.end();
    else if (!this.hasOpenTransaction) this.transaction.noteNotOpen();
  }

  /** Takes in a statement that the client has had a reply to. `mayHaveWritten` may be true even of a SELECT. */
  note(statement: ClientStatement, { failed, status }: Reply, mayHaveWritten: boolean): void {
    const wasOpen = this.status === undefined || this.hasOpenTransaction;
    this.status = failed ? undefined : (status ?? this.status);
    if (status !== undefined) this.#backslashEscapes = !(status & Status.noBackslashEscapes);
    const isOpen = this.status === undefined ? undefined : this.hasOpenTransaction;
    this.transaction.note(statement, { wasOpen, isOpen, autocommits: this.#autocommits, mayHaveWritten });
    this.#noteEffect(statement, failed);
    const { kind } = statement;
    if (kind !== "command") this.hasJustEndedTransaction = kind === "commit" || kind === "rollback";
  }

  #noteEffect(statement: ClientStatement, failed: boolean): void {
    const { settings } = this.period;
    switch (statement.kind) {
      case "characteristics":
        if (!settings || failed || statement.scope !== "session") return;
        settings.isolation = statement.isolation ?? settings.isolation;
        settings.readOnly = statement.readOnly ?? settings.readOnly;
        return;
      case "set":
        // The error does not say which of the SETs came before it.
        if (failed && statement.hasSeveral) return this.loseTrack();
        if (statement.changesSettings && !statement.isInert) this.#forgetSettings();
        if (statement.changesSettings && (failed || !statement.constants)) this.doubtVariables();
        else for (const name of statement.constants ?? []) this.#setBy.set(name, statement.gist);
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
        this.#lost = "temporary-table";
        return;
      case "opaque":
        this.doubtVariables();
        this.skipsBinlog ||= statement.binlog === "off" || (statement.binlog === "off-meanwhile" && failed);
        if (statement.keeps === "nothing") this.database = undefined;
        if (statement.keeps === "session") this.#forgetSettings();
        // After any other, the session's counters are read before it next uses the cache.
        else if (statement.keeps === "nothing") this.loseTrack();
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
