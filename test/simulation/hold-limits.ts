import type { Cache } from "./shop.ts";

/** A SELECT may wait this long for the cache, or twice as long as its shape's slowest recent read. Then it must go to MySQL. */
const LEAST_WAIT_MS = 100;
const WAIT_PER_SLOWEST = 2;
/** With each later read of its shape, a slow read counts for this share of what it did. */
const FADES_TO = 0.9;
/** A trip to Redis that has begun may outlast that wait. It may take this share of the time that MySQL does. */
const REDIS_SHARE = 1 / 2;
/** No timer is shorter than a millisecond, and a read may meet two such in a row. */
const TIMERS_MS = 2;

/** How long one process may hold a SELECT. It goes by the times that the clients saw, and asks the process nothing. */
export class HoldLimits {
  readonly #hasNearCache: boolean;
  readonly #slowestMs = new Map<Cache, number>();

  constructor(hasNearCache: boolean) {
    this.#hasNearCache = hasNearCache;
  }

  noteMysqlRead(shape: Cache, ms: number): void {
    this.#slowestMs.set(shape, Math.max(ms, (this.#slowestMs.get(shape) ?? 0) * FADES_TO));
  }

  /** For a read that begins to wait now. */
  limitMs(shape: Cache): number {
    const slowestMs = this.#slowestMs.get(shape) ?? 0;
    // With no near cache, Redis is the only level, and so is worth the least wait even for a cheap shape.
    const redisMs = Math.max(slowestMs * REDIS_SHARE, this.#hasNearCache ? 0 : LEAST_WAIT_MS);
    return Math.max(LEAST_WAIT_MS, WAIT_PER_SLOWEST * slowestMs) + redisMs + TIMERS_MS;
  }
}
