// MySQL's rules for the transactions of one session: when they begin, take their snapshot, lock and commit.
import { Status } from "../../src/listeners/mysql/protocol.ts";
import { ABSENT_BALANCE, BALANCES, COUNT_OF_NOTHING, NO_ROWS } from "./bank.ts";
import { SELECTS, type Select } from "./shop.ts";

export const FOR_UPDATE = " FOR UPDATE";

const SELECT_BY_SQL = new Map(
  [...SELECTS, ...BALANCES, ABSENT_BALANCE, NO_ROWS, COUNT_OF_NOTHING].map((select) => [select.sql, select]),
);

/** The SELECT that a statement is, with or without a lock. */
export function selectIn(sql: string): Select | undefined {
  return SELECT_BY_SQL.get(sql.replace(FOR_UPDATE, ""));
}

interface Modes {
  readonly level: string;
  readonly isReadOnly: boolean;
}

interface Transaction<View> {
  readonly modes: Modes;
  /** They are carried out when it commits. */
  readonly writes: string[];
  snapshot: View | undefined;
  hasLocks: boolean;
}

/** What one statement does. */
export interface Effect<View> {
  readonly fails?: boolean;
  readonly warns?: boolean;
  /** The writes that it commits. */
  readonly commits?: readonly string[];
  /** What a SELECT reads. Undefined for a plain read that needs no more than recent commits. */
  readonly view?: View;
}

/** `View` stands for the database as it was at the moment when `openView` was called. */
export class SqlSession<View> {
  autocommit = true;
  modes: Modes = { level: "REPEATABLE READ", isReadOnly: false };
  readonly #openView: () => View;
  /** What `SET TRANSACTION` has set for the next transaction alone. */
  #nextModes: Partial<Modes> = {};
  #transaction: Transaction<View> | undefined;
  /** With autocommit off, a savepoint can exist before the status flags show a transaction. */
  #writesAtSavepoint: number | undefined;

  constructor(openView: () => View) {
    this.#openView = openView;
  }

  get status(): number {
    const transaction = this.#transaction;
    return (
      (this.autocommit ? Status.autocommit : 0) |
      (transaction ? Status.inTransaction : 0) |
      (transaction?.modes.isReadOnly ? Status.inReadOnlyTransaction : 0)
    );
  }

  get snapshot(): View | undefined {
    return this.#transaction?.snapshot;
  }

  get hasLocks(): boolean {
    return this.#transaction?.hasLocks ?? false;
  }

  get uncommitted(): readonly string[] {
    return this.#transaction?.writes ?? [];
  }

  run(sql: string): Effect<View> {
    const select = selectIn(sql);
    if (select) return this.#read(select, sql.endsWith(FOR_UPDATE));
    if (/^(INSERT|REPLACE|UPDATE|DELETE) /.test(sql)) return this.#write(sql);
    if (/^(BEGIN|START TRANSACTION)/.test(sql)) return this.#start(sql);
    if (/^SET autocommit ?= ?[01]$/.test(sql)) return this.#setAutocommit(sql.endsWith("1"));
    if (sql.startsWith("SET SESSION TRANSACTION ")) {
      this.modes = { ...this.modes, ...modesIn(sql) };
      return {};
    }
    if (sql.startsWith("SET TRANSACTION ")) {
      if (this.#transaction) return { fails: true };
      this.#nextModes = { ...this.#nextModes, ...modesIn(sql) };
      return {};
    }
    switch (sql) {
      case "COMMIT":
      case "COMMIT AND NO CHAIN NO RELEASE":
        return { commits: this.#end() };
      case "COMMIT AND CHAIN": {
        const modes = this.#modesInForce;
        const commits = this.#end();
        this.#begin(modes);
        return { commits };
      }
      case "ROLLBACK":
        this.#end();
        return {};
      case "SAVEPOINT here":
        if (this.#transaction || !this.autocommit) this.#writesAtSavepoint = this.uncommitted.length;
        return {};
      case "ROLLBACK TO here":
        if (this.#writesAtSavepoint === undefined) return { fails: true };
        this.#transaction?.writes.splice(this.#writesAtSavepoint);
        return {};
      default:
        throw new Error(`The model of MySQL does not know this statement of a client: ${sql}`);
    }
  }

  get #modesInForce(): Modes {
    return this.#transaction?.modes ?? { ...this.modes, ...this.#nextModes };
  }

  #read(select: Select, isForUpdate: boolean): Effect<View> {
    if (isForUpdate && this.#modesInForce.isReadOnly) return { fails: true };
    const transaction = this.#touchTable();
    if (!transaction || select === NO_ROWS || select === COUNT_OF_NOTHING) return {};
    const { level } = transaction.modes;
    if (isForUpdate || level === "SERIALIZABLE") {
      transaction.hasLocks = true;
      return { view: this.#openView() };
    }
    if (level === "READ COMMITTED") return transaction.writes.length > 0 ? { view: this.#openView() } : {};
    transaction.snapshot ??= this.#openView();
    return { view: transaction.snapshot };
  }

  #write(sql: string): Effect<View> {
    if (this.#modesInForce.isReadOnly) return { fails: true };
    const transaction = this.#touchTable();
    if (!transaction) return { commits: [sql] };
    transaction.writes.push(sql);
    transaction.hasLocks = true;
    return {};
  }

  /** Gives the transaction of a statement on a table, or undefined if the statement commits by itself. */
  #touchTable(): Transaction<View> | undefined {
    if (!this.#transaction && !this.autocommit) this.#begin(this.#modesInForce);
    this.#nextModes = {};
    return this.#transaction;
  }

  #start(sql: string): Effect<View> {
    const modes = { ...this.modes, ...this.#nextModes, ...modesIn(sql) };
    const commits = this.#end();
    const transaction = this.#begin(modes);
    if (!sql.includes("WITH CONSISTENT SNAPSHOT")) return { commits };
    if (modes.level !== "REPEATABLE READ") return { commits, warns: true };
    transaction.snapshot = this.#openView();
    return { commits };
  }

  #setAutocommit(isOn: boolean): Effect<View> {
    const commits = isOn && !this.autocommit ? this.#end() : [];
    this.autocommit = isOn;
    return { commits };
  }

  #begin(modes: Modes): Transaction<View> {
    this.#transaction = { modes, writes: [], snapshot: undefined, hasLocks: false };
    return this.#transaction;
  }

  /** Gives the writes that were not committed yet. */
  #end(): readonly string[] {
    const writes = this.uncommitted;
    this.#transaction = undefined;
    this.#nextModes = {};
    this.#writesAtSavepoint = undefined;
    return writes;
  }
}

function modesIn(sql: string): Partial<Modes> {
  const level = /REPEATABLE READ|READ COMMITTED|SERIALIZABLE/.exec(sql)?.[0];
  const access = /READ (ONLY|WRITE)/.exec(sql)?.[1];
  return { ...(level && { level }), ...(access && { isReadOnly: access === "ONLY" }) };
}
