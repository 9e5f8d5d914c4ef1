import type { BatchRecord } from "../mapping/record.ts";
import type { CauseSummary, Gap, Invalidation } from "../runtime/api-types.ts";
import type { Clock, Timer } from "../runtime/clock.ts";
import { firstOf } from "../runtime/iterables.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf, messageWithoutValues } from "../runtime/problem.ts";
import { isGap, type Journal, type JournalItem } from "../store/journal.ts";

const WRITE_EVERY_MS = 100;
const RETRY_MS = 1000;
const ITEMS_PER_WRITE = 100;

/**
 * Records the tailer's work in the journal, a little later, so that no commit waits for it. When there is too much, or
 * Redis refuses it, each cache still gets its last flush, and a gap in place of its keys.
 */
export class JournalWriter {
  readonly #journal: Pick<Journal, "append">;
  readonly #clock: Clock;
  readonly #log: Log;
  #items: Invalidation[] = [];
  /** By cache, what did not fit into `#items`. */
  readonly #lateFlushes = new Map<string, Invalidation>();
  readonly #gaps = new Map<string, Gap>();
  #timer: Timer | undefined;
  #writing = Promise.resolve();

  constructor(journal: Pick<Journal, "append">, clock: Clock, log: Log) {
    this.#journal = journal;
    this.#clock = clock;
    this.#log = log;
  }

  note({ at, flushes, keys }: BatchRecord): void {
    for (const flush of flushes) {
      if (this.#items.length < ITEMS_PER_WRITE) this.#items.push(flush);
      else this.#lateFlushes.set(flush.cache, flush);
    }
    // The small ones come first, so that a bulk write does not hide the single keys of other caches.
    for (const { cache, count, last, each } of keys.toSorted((a, b) => a.count - b.count)) {
      const itemsBefore = this.#items.length;
      try {
        this.#items.push(...firstOf(each, Math.min(count, ITEMS_PER_WRITE - itemsBefore)));
      } catch (error) {
        this.#log.warn("could not name keys for the journal", { cache, error: messageWithoutValues(error) });
      }
      const noted = this.#items.length - itemsBefore;
      if (noted < count) this.#noteGap(at, cache, count - noted, last);
    }
    if (flushes.length + keys.length > 0) this.#writeAfter(WRITE_EVERY_MS);
  }

  /** Writes what is left. */
  async close(): Promise<void> {
    await this.#queueWrite();
    this.#timer?.cancel();
  }

  #noteGap(at: number, cache: string, count: number, { table, operation, transaction }: Partial<CauseSummary>): void {
    const earlier = this.#gaps.get(cache);
    const newest = earlier && earlier.at > at ? earlier : { at, table, operation, transaction };
    this.#gaps.set(cache, { ...newest, skipped: true, cache, count: count + (earlier?.count ?? 0) });
  }

  #writeAfter(delayMs: number): void {
    this.#timer ??= this.#clock.after(delayMs, () => void this.#queueWrite(), { background: true });
  }

  /** One write runs at a time, so that the journal stays in order. */
  #queueWrite(): Promise<void> {
    this.#writing = this.#writing.then(() => this.#write());
    return this.#writing;
  }

  async #write(): Promise<void> {
    this.#timer?.cancel();
    this.#timer = undefined;
    const items: JournalItem[] = [...this.#items, ...this.#lateFlushes.values(), ...this.#gaps.values()];
    this.#items = [];
    this.#lateFlushes.clear();
    this.#gaps.clear();
    if (items.length === 0) return;
    try {
      await this.#journal.append(items.sort((a, b) => a.at - b.at));
    } catch (error) {
      this.#log.warn("could not write the journal", { error: messageOf(error) });
      for (const item of items) this.#keepForRetry(item);
      this.#writeAfter(RETRY_MS);
    }
  }

  #keepForRetry(item: JournalItem): void {
    if (isGap(item)) this.#noteGap(item.at, item.cache ?? "", item.count ?? 0, item);
    else if (!item.flush) this.#noteGap(item.at, item.cache, 1, item);
    else if (item.at >= (this.#lateFlushes.get(item.cache)?.at ?? 0)) this.#lateFlushes.set(item.cache, item);
  }
}
