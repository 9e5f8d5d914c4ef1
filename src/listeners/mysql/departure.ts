// The protocol has no way to ask a client to leave, so a listener that stops must close its connections. Whether the
// application notices depends on the moment.

import type { Clock } from "../../runtime/clock.ts";
import type { TransactionHints } from "./conversation.ts";
import { Com, Status } from "./protocol.ts";

/** A pool checks a connection before it lends it out, if it has been idle for long. For HikariCP that is half a second. */
const UNUSED_MS = 1000;
/** A client that connects for each request leaves by itself within this time. A pool's first check falls into it too. */
const NEW_MS = 1000;

/**
 * Which moments will do. None lies inside a transaction.
 * - `unnoticed`: the connection is unused, or its pool is checking it, so the pool replaces it in silence.
 * - `after-transaction`: also right after a COMMIT. Frameworks then reset the connection, and ignore an error in that.
 * - `now`: any other. The client's next statement may fail.
 */
export type Urgency = "unnoticed" | "after-transaction" | "now";

/** A connection that has no command in hand. */
export interface Lull extends Partial<TransactionHints> {
  readonly status: number;
  /** The code of the client's next command, if that has come. */
  readonly nextCommand: number | undefined;
}

/** Picks the moment at which to close one connection. */
export class Departure {
  urgency: Urgency = "unnoticed";
  readonly #clock: Clock;
  readonly #beganAt: number;
  #idleSince: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#beganAt = clock.now();
  }

  noteCommand(): void {
    this.#idleSince = undefined;
  }

  isDue({ status, hasJustEndedTransaction = false, hasHadWrongFlag, nextCommand }: Lull): boolean {
    if (status & Status.inTransaction) return false;
    const now = this.#clock.now();
    this.#idleSince ??= now;
    const isNew = now - this.#beganAt < NEW_MS;
    const isUnused = nextCommand === undefined ? now - this.#idleSince >= UNUSED_MS : nextCommand === Com.ping;
    // For a JDBC client, turning autocommit off begins a transaction, although no flag shows one yet.
    const isBetweenTransactions = ((status & Status.autocommit) !== 0 && !hasHadWrongFlag) || hasJustEndedTransaction;
    if (this.urgency === "now") return isBetweenTransactions || isUnused;
    if (isNew || !isBetweenTransactions) return false;
    return isUnused || (this.urgency === "after-transaction" && hasJustEndedTransaction);
  }
}
