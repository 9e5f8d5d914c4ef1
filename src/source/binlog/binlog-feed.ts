import type { BinlogStream } from "../../drivers/mysql/binlog-stream.ts";
import type { Connector } from "../../drivers/mysql/connector.ts";
import type { Session } from "../../drivers/mysql/session.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Signal } from "../../runtime/signal.ts";
import type { Change } from "../../schema/change.ts";
import { barrier } from "../barrier.ts";
import { type Checkpoint, contains, isPast, type Place } from "../checkpoint.ts";
import { type Feed, HistoryGap } from "../feed.ts";
import { type Head, readHead, writable } from "../head.ts";
import { waitForXaCommits } from "../mariadb-barrier.ts";
import { Transactions } from "./transactions.ts";

/** The changes after a checkpoint, in order. Nothing is read ahead of the caller but a bounded queue of raw events. */
export class BinlogFeed implements Feed {
  readonly #session: Session;
  readonly #stream: BinlogStream;
  readonly #transactions: Transactions;
  readonly #clock: Clock;
  readonly #news: Signal;
  /** How many changes of the current event `next` has given. */
  #taken = 0;
  #durable: boolean;
  /** The count of transactions begun when the last barrier ended. */
  #visibleCount = 0;
  /** An earlier head. Once the stream is past its offset, the stream must have had all its GTIDs. */
  #awaited: Head | undefined;

  constructor(mysql: Connector, session: Session, start: Checkpoint, clock: Clock) {
    this.#clock = clock;
    this.#news = new Signal(clock);
    this.#session = session;
    this.#durable = start.durable;
    this.#transactions = new Transactions(start);
    this.#stream = mysql.openBinlog(start, () => this.#news.notify());
  }

  next(): Change | undefined {
    const { changes } = this.#transactions;
    while (changes.length === 0) {
      const event = this.#stream.shift();
      if (!event) return undefined;
      this.#transactions.read(event);
    }
    const change = changes[this.#taken++];
    if (this.#taken === changes.length) {
      changes.length = 0;
      this.#taken = 0;
    }
    return change;
  }

  get checkpoint(): Checkpoint | undefined {
    return this.#taken > 0 ? undefined : { ...this.#transactions.checkpoint, durable: this.#durable };
  }

  get visible(): string | undefined {
    return this.#transactions.gtidsBegun;
  }

  wait(atMostMs: number): Promise<void> {
    return this.#news.wait(atMostMs);
  }

  wake(): void {
    this.#news.notify();
  }

  async barrier(needed: boolean): Promise<void> {
    const { count, gtidsBegun } = this.#transactions;
    const mustWait = gtidsBegun === undefined ? needed : count !== this.#visibleCount;
    const xaCommits = this.#transactions.xaCommits.splice(0);
    if (!mustWait) return;
    await barrier(this.#session, gtidsBegun, this.#clock, (place) => this.#transactions.isPastRotation(place));
    if (this.#session.mariadb) await waitForXaCommits(this.#session, xaCommits, this.#clock);
    this.#visibleCount = count;
  }

  head(): Promise<Head> {
    return readHead(this.#session, true);
  }

  async vet(committed: Place): Promise<void> {
    const head = writable(await readHead(this.#session, true));
    this.#durable = head.durable;
    if (!contains(head, committed)) throw new HistoryGap("MySQL's binlog no longer holds the checkpoint");
    const read = this.#transactions.checkpoint;
    if (this.#awaited && !isPast(read, this.#awaited)) return;
    // SET gtid_purged adds transactions that are in no file.
    if (this.#awaited && !contains(read, this.#awaited))
      throw new HistoryGap("MySQL has GTIDs that are not in its binlog");
    this.#awaited = head;
  }

  close(): void {
    this.#stream.close();
  }
}
