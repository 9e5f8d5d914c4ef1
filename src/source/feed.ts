import type { MysqlConfig } from "../config/config.ts";
import type { Session } from "../mysql/session.ts";
import { Bell } from "../time/wait.ts";
import { barrier } from "./barrier.ts";
import { Dump } from "./binlog/dump.ts";
import { Transactions } from "./binlog/transactions.ts";
import type { Change } from "./change.ts";
import { type Checkpoint, contains, isPast, type Place } from "./checkpoint.ts";
import { type Head, readHead } from "./head.ts";

const AUDIT_EVERY_MS = 1000;

/** The server has transactions that its binlog will never bring, so the checkpoint is of no use. */
export class HistoryGap extends Error {}

/** The changes after a checkpoint, in order. Nothing is read ahead of the caller but a bounded queue of raw events. */
export class Feed {
  readonly #session: Session;
  readonly #dump: Dump;
  readonly #transactions: Transactions;
  readonly #news = new Bell();
  #taken = 0;
  #durable: boolean;
  #visibleCount = 0;
  #auditedAt = performance.now();
  #awaited: Head | undefined;

  constructor(config: MysqlConfig, session: Session, start: Checkpoint) {
    this.#session = session;
    this.#durable = start.durable;
    this.#transactions = new Transactions(start);
    this.#dump = new Dump(config, start, () => this.#news.ring());
  }

  /** The next change that has arrived. Throws once the connection has failed. */
  next(): Change | undefined {
    const { changes } = this.#transactions;
    while (changes.length === 0) {
      const event = this.#dump.shift();
      if (!event) return undefined;
      this.#transactions.read(event);
    }
    const change = changes[this.#taken++];
    if (this.#taken === changes.length) changes.length = this.#taken = 0;
    return change;
  }

  /** Covers only changes that `next` has given. Undefined while it is part-way through those of one event. */
  get checkpoint(): Checkpoint | undefined {
    return this.#taken > 0 ? undefined : { ...this.#transactions.checkpoint, durable: this.#durable };
  }

  /** The GTIDs of all that was read, which after `barrier` are visible. */
  get visible(): string | undefined {
    return this.#transactions.gtidsBegun;
  }

  wait(atMostMs: number): Promise<void> {
    return this.#news.wait(atMostMs);
  }

  /**
   * Waits until all that was read is visible. `needed` is false when none of it concerns a cache: then a barrier that
   * writes is skipped, or each marker row would call for the next.
   */
  async barrier(needed: boolean): Promise<void> {
    const { count, gtidsBegun } = this.#transactions;
    if (gtidsBegun === undefined ? !needed : count === this.#visibleCount) return;
    await barrier(this.#session, gtidsBegun);
    this.#visibleCount = count;
  }

  head(): Promise<Head> {
    return readHead(this.#session);
  }

  /** Throws if the server is no longer one whose binlog continues `committed`. Looks once a second at most. */
  async audit(committed: Place): Promise<void> {
    const now = performance.now();
    if (now - this.#auditedAt < AUDIT_EVERY_MS) return;
    this.#auditedAt = now;
    const head = await readHead(this.#session, true);
    this.#durable = head.durable;
    if (!head.writable) throw new Error("MySQL became read-only");
    if (!contains(head, committed)) throw new HistoryGap("MySQL's binlog no longer holds the checkpoint");
    const read = this.#transactions.checkpoint;
    if (this.#awaited && !isPast(read, this.#awaited)) return;
    // SET gtid_purged adds transactions that are in no file.
    if (this.#awaited && !contains(read, this.#awaited))
      throw new HistoryGap("MySQL has GTIDs that are not in its binlog");
    this.#awaited = head;
  }

  close(): void {
    this.#dump.close();
  }
}
