import type { Cache } from "./shop.ts";

/** A SELECT may wait this long for the cache, or twice as long as its shape's slowest recent read. Then it must go to MySQL. */
const LEAST_WAIT_MS = 100;
const WAIT_PER_SLOWEST = 2;
/** With each later read of its shape, a slow read counts for this share of what it did. */
const FADES_TO = 0.9;
/** No timer is shorter than a millisecond, and a read may meet two such in a row. */
const TIMERS_MS = 2;

/** How long one process may hold a SELECT. It goes by the times that the clients saw, and asks the process nothing. */
export class HoldLimits {
  readonly #slowestMs = new Map<Cache, number>();

  noteMysqlRead(shape: Cache, ms: number): void {
    this.#slowestMs.set(shape, Math.max(ms, (this.#slowestMs.get(shape) ?? 0) * FADES_TO));
  }

  /** For a read that begins to wait now. */
  limitMs(shape: Cache): number {
    const slowestMs = this.#slowestMs.get(shape) ?? 0;
    return Math.max(LEAST_WAIT_MS, WAIT_PER_SLOWEST * slowestMs) + TIMERS_MS;
  }
}
