import type { Bracket } from "../../../read/brackets.ts";
import type { Moment } from "../../../read/change-log.ts";
import type { Characteristics, ClientStatement } from "../statements/kinds.ts";

/** The snapshot of a transaction in which MySQL has run only plain reads. */
export interface Snapshot {
  /** From before the first of them was sent. */
  readonly since: Moment;
  /** Whether MySQL has certainly opened it. */
  isOpen: boolean;
  bracket: Bracket | undefined;
  /** How many of the transaction's reads have found a value in memory. */
  offers: number;
}

/** What the statements of the open transaction have done. Each stage includes the ones before it. */
const Stage = { untouched: 0, hasRead: 1, uncacheable: 2 } as const;

/** What a statement left behind. `isOpen` is undefined after an error, which has no status flags. */
export interface Outcome {
  readonly wasOpen: boolean;
  readonly isOpen: boolean | undefined;
  readonly autocommits: boolean;
  /** It may be true even of a SELECT. */
  readonly mayHaveWritten: boolean;
}

/** What is known of a session's open transaction, or of its next one. */
export class Transaction {
  /** Undefined before its first read, and after any statement but a plain read. */
  snapshot: Snapshot | undefined;
  /** What `SET TRANSACTION` has set for this transaction alone. No variable shows that. */
  own: Characteristics | "unknown" | undefined;
  /** Who has sent the START of the open transaction. Undefined if it has had none. */
  startedBy: "client" | "listener" | undefined;
  /** The `offers` of the last transaction that had any. */
  usualOffers = 1;
  /** What made it uncacheable, if it is. */
  uncacheableAfter: "write" | "lock" | "other" = "other";
  #stage: number = Stage.untouched;

  /** Whether MySQL has no snapshot, lock or savepoint for it. */
  get isUntouched(): boolean {
    return this.#stage === Stage.untouched;
  }

  get hasOnlyRead(): boolean {
    return this.isUntouched || this.snapshot !== undefined;
  }

  get isUncacheable(): boolean {
    return this.#stage === Stage.uncacheable;
  }

  /** Call this just before the first statement that reads a table is sent. */
  beginReading(since: Moment): Snapshot {
    this.#stage = Stage.hasRead;
    this.snapshot = { since, isOpen: false, bracket: undefined, offers: 0 };
    return this.snapshot;
  }

  note(statement: ClientStatement, outcome: Outcome): void {
    this.own = ownAfter(this.own, statement, outcome);
    const { isOpen, autocommits, mayHaveWritten } = outcome;
    const { kind } = statement;
    const hasEnded = isOpen === false && (autocommits || kind === "commit" || kind === "rollback");
    const isFresh = hasEnded || (isOpen && kind === "begin");
    if (isFresh) this.end();
    if (isOpen && /^(begin|snapshot|commit|rollback)$/.test(kind)) this.startedBy = "client";
    else if (isOpen === false) this.startedBy = undefined;
    if (isFresh) return;
    if (isOpen === false && (kind === "set" || kind === "characteristics")) return this.noteNotOpen();
    const stage = mayHaveWritten ? Stage.uncacheable : stageAfter(statement);
    if (!this.isUncacheable) this.uncacheableAfter = hindranceOf(statement);
    this.#stage = Math.max(this.#stage, stage, isOpen === undefined ? Stage.hasRead : Stage.untouched);
    if (isOpen === false) this.noteNotOpen();
    // A deadlock, like a chained COMMIT, leads to another snapshot with no flag to show it.
    const isPlain = stage === Stage.untouched || (stage === Stage.hasRead && isPlainRead(statement));
    if (isOpen === undefined || !isPlain) this.snapshot = undefined;
  }

  /**
   * Call this if autocommit is off, and the flags show no transaction. MySQL then has no write to InnoDB and no snapshot, but
   * it may still have a savepoint, or a lock on a view or on a table of another engine.
   */
  noteNotOpen(): void {
    this.#stage = Math.min(this.#stage, Stage.hasRead);
    if (this.snapshot?.isOpen) this.snapshot = undefined;
  }

  /** Call this when MySQL may have read or run anything in it. */
  loseSnapshot(): void {
    this.#stage = Math.max(this.#stage, Stage.hasRead);
    this.snapshot = undefined;
  }

  end(): void {
    this.usualOffers = this.snapshot?.offers || this.usualOffers;
    this.#stage = Stage.untouched;
    this.snapshot = undefined;
    this.startedBy = undefined;
  }
}

/** Whether the statement may open a snapshot, and does nothing else to a transaction. */
export function isPlainRead(statement: ClientStatement): boolean {
  const { kind } = statement;
  return (kind === "select" || kind === "inspect" || kind === "snapshot") && stageAfter(statement) === Stage.hasRead;
}

function hindranceOf(statement: ClientStatement): Transaction["uncacheableAfter"] {
  if (statement.kind === "write") return "write";
  return statement.kind === "select" && statement.locks ? "lock" : "other";
}

function stageAfter(statement: ClientStatement): number {
  switch (statement.kind) {
    case "command":
    case "use":
    case "typo":
      return Stage.untouched;
    case "begin":
    case "snapshot":
    case "commit":
    case "rollback":
    case "savepoint":
      return Stage.hasRead;
    case "inspect":
      return statement.calls.length > 0 ? Stage.uncacheable : Stage.hasRead;
    case "select":
      if (statement.locks || statement.calls.length > 0) return Stage.uncacheable;
      return statement.sources.length > 0 ? Stage.hasRead : Stage.untouched;
    case "set":
      return statement.changesSettings ? Stage.uncacheable : Stage.untouched;
    default:
      return Stage.uncacheable;
  }
}

/**
 * Only COMMIT and ROLLBACK are certain to bring the session's level back. Other ends of a transaction may keep the level
 * that it had, as may a statement in autocommit that meets no InnoDB table.
 */
function ownAfter(
  own: Transaction["own"],
  statement: ClientStatement,
  { wasOpen, isOpen }: Outcome,
): Transaction["own"] {
  const { kind } = statement;
  if ((kind === "commit" || kind === "rollback") && isOpen === false) return undefined;
  if (kind === "characteristics" && statement.scope !== "global" && isOpen !== undefined) {
    if (own || isOpen) return "unknown";
    return statement.scope === "next" ? statement : undefined;
  }
  if (
    kind === "set" &&
    isOpen !== undefined &&
    (statement.setsLevel === "next" || (statement.setsLevel && (isOpen || own)))
  )
    return "unknown";
  const isIdle = stageAfter(statement) === Stage.untouched && !(kind === "set" && statement.setsAutocommit);
  if (!own || (isIdle && isOpen === wasOpen)) return own;
  const beginsAnother = wasOpen && (kind === "begin" || kind === "snapshot");
  return isOpen && !beginsAnother ? own : "unknown";
}
