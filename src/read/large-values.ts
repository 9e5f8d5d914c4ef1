import type { Clock } from "../runtime/clock.ts";
import { Semaphore } from "../runtime/semaphore.ts";
import type { EntryStore, Found, StampedKey } from "../store/entries.ts";
import type { Position } from "../store/position.ts";
import type { RedisUse } from "./read.ts";

/** A value up to this size comes with the first reply from Redis. Of a larger one, only its size comes. */
const SMALL_VALUE_BYTES = 32 << 10;
const SLOT_BYTES = 64 << 10;
/** The large values that may be on their way from Redis at once. It must be more than the largest value. */
const IN_FLIGHT_BYTES = 24 << 20;
/** As many as there can be reads. */
const MAX_WAITING = 50_000;

/**
 * Reads entries, and fetches the large ones a few at a time. Asked for all at once, they would fill the memory of Redis
 * and of this process, and every other command would time out behind them.
 */
export class LargeValues {
  readonly #entries: EntryStore;
  readonly #slots: Semaphore;

  constructor(entries: EntryStore, waitMs: number, clock: Clock) {
    const limits = { poolSize: IN_FLIGHT_BYTES / SLOT_BYTES, queueLimit: MAX_WAITING, queryTimeoutMs: waitMs };
    this.#entries = entries;
    this.#slots = new Semaphore(limits, "Redis for large values", clock);
  }

  async read(key: StampedKey, min: Position, use: RedisUse): Promise<Found> {
    const found = await this.#entries.readUpTo(key, min, SMALL_VALUE_BYTES);
    if (found.outcome !== "large") return found;
    const tenant = use.expectLarge(found.bytes);
    const fetch = (): Promise<Found> => {
      // The room may have been taken during the wait.
      use.expectLarge(found.bytes);
      return this.#entries.read(key, min);
    };
    return this.#slots.run(fetch, tenant, Math.ceil(found.bytes / SLOT_BYTES));
  }
}
