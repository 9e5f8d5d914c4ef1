import type { Change } from "../../schema/change.ts";

const MAX_HELD_BYTES = 32 << 20;
const MAX_TRANSACTIONS = 10_000;

interface Held {
  /** The transaction's changes, or undefined if they were dropped for taking too much memory. */
  changes: Change[] | undefined;
  bytes: number;
}

/** An XA transaction's rows are logged when it is prepared, but nobody sees them until it commits. They wait here. */
export class PreparedTransactions {
  readonly #byXid = new Map<string, Held>();
  #current: Held = { changes: [], bytes: 0 };
  #bytes = 0;

  /** Keeps a change of the transaction being read. Past the memory limit, that transaction's commit flushes instead. */
  hold(change: Change, bytes: number): void {
    const held = this.#current;
    if (!held.changes) return;
    held.changes.push(change);
    held.bytes += bytes;
    this.#bytes += bytes;
    if (this.#bytes <= MAX_HELD_BYTES) return;
    this.#bytes -= held.bytes;
    this.#current = { changes: undefined, bytes: 0 };
  }

  /** Ends the transaction being read, and keeps its changes under its id until it commits or rolls back. */
  prepare(xid: string): void {
    this.release(xid);
    if (this.#byXid.size < MAX_TRANSACTIONS) this.#byXid.set(xid, this.#current);
    else this.#bytes -= this.#current.bytes;
    this.#current = { changes: [], bytes: 0 };
  }

  /** Forgets a transaction and returns its changes. If they were not kept, it returns one change that flushes. */
  release(xid: string): Change[] {
    const held = this.#byXid.get(xid);
    this.#byXid.delete(xid);
    this.#bytes -= held?.bytes ?? 0;
    const detail = held ? "an XA transaction was too large to hold" : "an XA transaction was prepared earlier";
    return held?.changes ?? [{ kind: "unknown", reason: "xa", detail }];
  }
}
