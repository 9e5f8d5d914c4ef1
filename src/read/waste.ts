import { LRUCache } from "lru-cache";
import type { Clock } from "../runtime/clock.ts";
import type { Metrics } from "../runtime/metrics.ts";
import type { Body } from "../store/body.ts";
import type { Read, Refill } from "./read.ts";

/** Past this much memory, the requests that were seen longest ago are forgotten, and their refills are not counted. */
const MAX_BYTES = 8 * 1024 * 1024;
/** Roughly what one remembered request takes, apart from its id. */
const OVERHEAD_BYTES = 160;

/** The value that a request's entry had when this process last saw it. */
interface Seen {
  readonly fingerprint: number;
  /** When the entry expires, on this process's clock. It is never later than the expiry in Redis. */
  readonly until: number;
}

/**
 * Counts the refills that an invalidation caused in vain. An entry that needs a fill before its expiry has been
 * invalidated, and if the fill brings the value that the entry had, the invalidation was not needed.
 */
export class WasteCounter {
  readonly #clock: Clock;
  readonly #metrics: Metrics;
  readonly #seen = new LRUCache<string, Seen>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_seen, id) => OVERHEAD_BYTES + 2 * id.length,
  });

  constructor(clock: Clock, metrics: Metrics) {
    this.#clock = clock;
    this.#metrics = metrics;
  }

  /** Notes a value that was found in Redis, which another process may have filled. */
  noteHit({ id, fill }: Read, body: Body, until: number): void {
    this.#seen.set(id, { fingerprint: fill.fingerprintOf(body), until });
  }

  /** Notes a value that this process has filled, and counts it if it only replaced itself. Gives undefined for no refill. */
  noteFill({ id, fill }: Read, body: Body, until: number): Refill | undefined {
    const earlier = this.#seen.peek(id);
    const fingerprint = fill.fingerprintOf(body);
    this.#seen.set(id, { fingerprint, until });
    if (!earlier || earlier.until <= this.#clock.now()) return undefined;
    if (earlier.fingerprint !== fingerprint) return "changed";
    this.#metrics.countUnchangedRefill(fill.cache);
    return "unchanged";
  }
}
