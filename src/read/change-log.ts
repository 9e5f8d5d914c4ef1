import { LRUCache } from "lru-cache";

const MAX_NAMES = 50_000;

/** A point in the order of this process's broadcasts and fills. A later one is larger. */
export type Moment = number;

/**
 * What the recent broadcasts have named. A transaction reads from a snapshot that is older than its SELECT, and this tells
 * whether the result has been overtaken since.
 */
export class ChangeLog {
  #now: Moment = 0;
  /** Nothing is known of the time before this. Until a transaction needs the log, nothing is written to it. */
  #beginsAt: Moment = Number.POSITIVE_INFINITY;
  readonly #changedAt = new LRUCache<string, Moment>({
    maxSize: MAX_NAMES,
    sizeCalculation: () => 1,
    dispose: (at, _, reason) => {
      if (reason === "evict") this.#beginsAt = Math.max(this.#beginsAt, at);
    },
  });

  now(): Moment {
    return ++this.#now;
  }

  /** Gives a moment that `isUnchangedSince` can be asked about. */
  watch(): Moment {
    this.#beginsAt = Math.min(this.#beginsAt, this.#now);
    return this.now();
  }

  /** Takes the name of an entry, of a guard, or of a cache whose generation or definition has changed. */
  note(name: string): void {
    if (this.#beginsAt < Number.POSITIVE_INFINITY) this.#changedAt.set(name, this.now());
  }

  /** Call this when broadcasts may have been missed. */
  clear(): void {
    this.#changedAt.clear();
    this.#beginsAt = Math.max(this.#beginsAt, this.now());
  }

  isUnchangedSince(moment: Moment, names: readonly string[]): boolean {
    return moment > this.#beginsAt && names.every((name) => (this.#changedAt.peek(name) ?? 0) < moment);
  }
}
