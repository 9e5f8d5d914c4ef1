import { Doubling } from "../runtime/backoff.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Metrics } from "../runtime/metrics.ts";
import { messageOf } from "../runtime/problem.ts";
import type { Random } from "../runtime/random.ts";
import type { EntryStore, Found, Lease, Saved, StampedKey } from "../store/entries.ts";
import type { TailerView } from "./gate.ts";
import { HeldLease } from "./held-lease.ts";
import { withJitter } from "./jitter.ts";
import type { LargeValues } from "./large-values.ts";
import type { Answer, Filled, Read, RedisUse } from "./read.ts";
import type { WasteCounter } from "./waste.ts";

const FIRST_POLL_MS = 2;
const LAST_POLL_MS = 50;
/** After Redis has been too slow for a fill, fills that would wait no longer leave Redis alone for this long. */
const SLOW_REDIS_REST_MS = 2000;
const BEHIND: Found = { outcome: "behind" };

export interface FillerParts {
  readonly entries: EntryStore;
  readonly largeValues: LargeValues;
  readonly waste: WasteCounter;
  /** The longest that a flight waits for another process's fill. */
  readonly waitMs: number;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  readonly metrics: Metrics;
}

/** What one flight does: read Redis if the value may be there, and fill the entry or wait for whoever does. */
export class Filler {
  readonly #parts: FillerParts;
  /** The last wait that Redis has outlasted. */
  #slowRedis = { waitMs: 0, restsUntil: Number.NEGATIVE_INFINITY };

  constructor(parts: FillerParts) {
    this.#parts = parts;
  }

  /** Gives undefined when the read must bypass. `view` is what the gate knew when it admitted the read. */
  async fly(read: Read, key: StampedKey, view: TailerView): Promise<Answer | undefined> {
    const { redis } = read.fill;
    if (redis) {
      const answer = await this.#flyThroughRedis(read, redis, key, view);
      if (answer !== "unavailable") return answer;
      if (redis.waitMs === undefined) return undefined;
    }
    const answer = await this.#run(read, undefined, view);
    return answer === "revoked" ? undefined : answer;
  }

  async #flyThroughRedis(
    read: Read,
    redis: RedisUse,
    key: StampedKey,
    view: TailerView,
  ): Promise<Answer | "unavailable" | undefined> {
    const { waste, waitMs, clock } = this.#parts;
    const deadline = Math.min(read.deadline, clock.now() + waitMs);
    const pollMs = new Doubling(FIRST_POLL_MS, LAST_POLL_MS);
    do {
      const found = await this.#readRedis(redis, key, view, deadline);
      switch (found.outcome) {
        case "hit":
          waste.noteHit(read, found.body, found.until);
          return found;
        case "absent":
          return redis.absent?.();
        case "expired":
          if (found.lease) this.#refresh(read, found.lease, view);
          return { outcome: "hit", body: found.body };
        case "leased": {
          const answer = await this.#run(read, found.lease, view);
          if (answer !== "revoked") return answer;
          break;
        }
        case "wait":
          if (!read.mayJoin) return "unavailable";
          await redis.whileLeased?.();
          await clock.pause(Math.min(pollMs.next(), Math.max(0, deadline - clock.now())));
          break;
        case "behind":
          return "unavailable";
      }
    } while (clock.now() < deadline);
    return "unavailable";
  }

  async #readRedis(redis: RedisUse, key: StampedKey, view: TailerView, deadline: number): Promise<Found> {
    const { entries, largeValues, clock } = this.#parts;
    const { waitMs } = redis;
    if (waitMs === undefined) return largeValues.read(key, view.position, redis);
    if (waitMs <= this.#slowRedis.waitMs && clock.now() < this.#slowRedis.restsUntil) return BEHIND;

    const reading = largeValues.read(key, view.position, redis).catch(() => BEHIND);
    const allowedMs = Math.min(waitMs, deadline - clock.now());
    const found = await clock.until(clock.now() + allowedMs, reading);
    if (found) return found;
    // A wait that the read's deadline has cut to a moment says nothing about Redis.
    if (allowedMs > waitMs / 2) this.#slowRedis = { waitMs, restsUntil: clock.now() + SLOW_REDIS_REST_MS };
    void reading.then((late) => late.outcome === "leased" && entries.release(late.lease));
    return BEHIND;
  }

  /** Fills an entry behind an answer that was logically expired. */
  #refresh(read: Read, lease: Lease, view: TailerView): void {
    const { metrics, log } = this.#parts;
    const { cache } = read.fill;
    metrics.refreshes.inc({ cache });
    this.#run(read, lease, view).catch((error: Error) => {
      log.warn("refresh failed", { cache, error: messageOf(error.cause ?? error) });
    });
  }

  /**
   * Runs the fill, under a lease if its value is to go to Redis. The lease exists before the query starts. Otherwise:
   *   proxy   reads price 10
   *   tailer  sees price 12, finds nothing to delete
   *   proxy   stores 10, wrong until it expires
   */
  async #run(read: Read, granted: Lease | undefined, view: TailerView): Promise<Answer | "revoked" | undefined> {
    const { entries, clock } = this.#parts;
    const lease = granted && new HeldLease(granted, entries, clock);
    try {
      return await read.fill.run({ view, lease, keep: (result) => this.#keep(read, lease, result) });
    } finally {
      lease?.release();
    }
  }

  async #keep(read: Read, lease: HeldLease | undefined, result: Filled): Promise<Answer> {
    const { waste, clock, random, metrics } = this.#parts;
    const { body, since = clock.now(), keepMs = 0 } = result;
    const lifeMs = withJitter(result.lifeMs, random);
    const saving = lease?.save(body, lifeMs, keepMs);
    // Memory needs no lease to be right, so only a fill that needs Redis waits for the save.
    const saved: Saved | undefined = saving && read.fill.redis?.waitMs === undefined ? await saving : "stored";
    if (saved) metrics.countFill(read.fill.cache, saved);
    if (saved !== "stored") return { outcome: "miss", body };
    const until = since + lifeMs;
    return { outcome: "miss", body, until, refill: waste.noteFill(read, body, until) };
  }
}
