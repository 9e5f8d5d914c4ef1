// Frameworks wrap each read in statements that change nothing which anyone else can see. The listener answers those itself,
// so the client's session runs ahead of MySQL's. Before MySQL must see a command, it is sent the difference.

import type { Reply } from "../conversation.ts";
import { Status } from "../protocol.ts";
import type { ClientStatement } from "../statements/kinds.ts";
import type { SessionState } from "./session-state.ts";

const NOTHING: readonly string[] = [];

interface Modes {
  readonly autocommit: boolean;
  readonly isolation: string | undefined;
  readonly readOnly: boolean | undefined;
}

/** What a client has been told of its session, and MySQL has not. */
export class HeldBack {
  readonly #state: SessionState;
  /** MySQL's modes, if the client's may have moved on. */
  #modesOnMysql: Modes | undefined;
  #owesCharacteristics = false;
  #owesBegin = false;

  constructor(state: SessionState) {
    this.#state = state;
  }

  get mysqlHasTransaction(): boolean {
    return this.#state.hasOpenTransaction && !this.#owesBegin;
  }

  /** Whether the client may get `reply`, which MySQL gave to the same statement in the same state, without waiting. */
  allows(statement: ClientStatement, reply: Reply): boolean {
    const { transaction, hasOpenTransaction, status } = this.#state;
    switch (statement.kind) {
      case "select":
        return true;
      case "set":
        if (!statement.setsAutocommit) return true;
        // In a transaction, turning autocommit on commits.
        return reply.status === status
          ? !transaction.own || hasOpenTransaction
          : !hasOpenTransaction && !transaction.own;
      case "characteristics":
        return !hasOpenTransaction && !transaction.own;
      case "begin":
        return !hasOpenTransaction;
      case "commit":
      case "rollback":
        if (!this.mysqlHasTransaction) return !transaction.own || this.#owesCharacteristics;
        return transaction.hasOnlyRead && this.#state.isolation !== "SERIALIZABLE";
      default:
        return false;
    }
  }

  /** Call this before the state takes the statement in. Gives what MySQL must be sent at once even so. */
  hold(statement: ClientStatement): string | undefined {
    if (statement.kind === "commit" || statement.kind === "rollback") {
      // No read view may stay open, and no table locked.
      const owed = this.mysqlHasTransaction ? statement.kind.toUpperCase() : undefined;
      this.#owesBegin = false;
      this.#owesCharacteristics = false;
      return owed;
    }
    if (statement.kind === "begin") this.oweBegin();
    else if (statement.kind === "characteristics" && statement.scope === "next") this.#owesCharacteristics = true;
    else this.#modesOnMysql ??= this.#modes();
    return undefined;
  }

  oweBegin(): void {
    this.#owesBegin = true;
  }

  /** The statements that bring MySQL's session level with the client's. */
  takeOwed(): readonly string[] {
    if (!this.#modesOnMysql && !this.#owesCharacteristics && !this.#owesBegin) return NOTHING;
    const [onMysql, modes, { own }] = [this.#modesOnMysql, this.#modes(), this.#state.transaction];
    const owed: string[] = [];
    if (onMysql && onMysql.autocommit !== modes.autocommit) owed.push(`SET autocommit = ${Number(modes.autocommit)}`);
    if (onMysql && (onMysql.isolation !== modes.isolation || onMysql.readOnly !== modes.readOnly))
      owed.push(`SET SESSION TRANSACTION ${characteristicsSql(modes)}`);
    if (this.#owesCharacteristics && typeof own === "object") owed.push(`SET TRANSACTION ${characteristicsSql(own)}`);
    if (this.#owesBegin) owed.push(this.#startSql([]));
    [this.#modesOnMysql, this.#owesCharacteristics, this.#owesBegin] = [undefined, false, false];
    return owed;
  }

  /** The same for a transaction that has read nothing yet. The last of the statements opens its snapshot. */
  takeOwedWithSnapshot(): readonly string[] {
    // A new START would end MySQL's empty transaction too, but might not take over its characteristics.
    const mustEnd = this.mysqlHasTransaction && this.#state.transaction.own !== undefined;
    this.#owesCharacteristics ||= mustEnd;
    this.#owesBegin = false;
    return [
      ...(mustEnd ? ["COMMIT AND NO CHAIN NO RELEASE"] : []),
      ...this.takeOwed(),
      this.#startSql(["WITH CONSISTENT SNAPSHOT"]),
    ];
  }

  #modes(): Modes {
    const { status = 0, period } = this.#state;
    const { isolation, readOnly } = period.settings ?? {};
    return { autocommit: (status & Status.autocommit) !== 0, isolation, readOnly };
  }

  /** A read-only server refuses READ WRITE, so that is said only where it is needed. */
  #startSql(options: readonly string[]): string {
    const { status = 0, isReadOnlyByDefault, transaction } = this.#state;
    transaction.startedBy ??= "listener";
    const access = status & Status.inReadOnlyTransaction ? ["READ ONLY"] : isReadOnlyByDefault ? ["READ WRITE"] : [];
    return `START TRANSACTION ${[...options, ...access].join(", ")}`.trimEnd();
  }
}

function characteristicsSql({ isolation, readOnly }: Omit<Modes, "autocommit">): string {
  const level = isolation === undefined ? [] : [`ISOLATION LEVEL ${isolation.replace("-", " ")}`];
  return [...level, ...(readOnly === undefined ? [] : [readOnly ? "READ ONLY" : "READ WRITE"])].join(", ");
}
