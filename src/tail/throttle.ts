import { Batch } from "../mapping/batch.ts";
import type { Coverable } from "../plan/definition.ts";
import { isServed } from "../plan/definition.ts";
import type { Plan } from "../plan/plan.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Pending, Postponer } from "./sink.ts";

/** A cache that collects more keys than this between two invalidations is flushed instead. */
const MAX_HELD_KEYS = 10_000;

interface Held {
  readonly batch: Batch;
  /** The count of the commit that first went ahead without it. */
  readonly count: number;
}

/**
 * Lets a cache with `invalidateEvery` take its invalidations at most that often. The first after a quiet time passes at
 * once. The cache is pending while later ones are held, so strong reads bypass, and a new leader flushes it.
 */
export class Throttle implements Postponer {
  readonly #clock: Clock;
  readonly #held = new Map<string, Held>();
  /** When each cache was last invalidated. */
  readonly #releasedAt = new Map<string, number>();
  /** The lookups that were put off at the last commit. */
  #lateLookups: Pending = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  get pending(): Pending {
    return [...this.#held].map(([cache, { count }]) => [cache, count]);
  }

  /**
   * Takes out of the batch what must wait, and puts in what has waited enough. `count` is that of the batch's commit.
   * `lateLookups` are the lookups that this commit goes ahead without.
   */
  pass(batch: Batch, count: number, lateLookups: Pending, plan: Pick<Plan<Coverable>, "resolved">): void {
    const now = this.#clock.now();
    for (const definition of new Set([...batch.keys.keys(), ...batch.flushes.keys()])) {
      const flush = batch.flushes.get(definition);
      // Only rows are held. After a flush for DDL or for a new definition, there is nothing left to wait for.
      if (flush && flush.cause?.kind !== "rows") this.#releasedAt.delete(definition.cache.name);
      else if (everyMsOf(definition) > 0) this.#hold(definition, batch.take(definition), count);
    }
    for (const [cache, held] of this.#held) {
      // The interval is the present plan's, since a reload may have shortened it, and the proxies go by the new one.
      const definition = plan.resolved(cache)?.definition;
      const dueAt =
        (this.#releasedAt.get(cache) ?? Number.NEGATIVE_INFINITY) + (definition ? everyMsOf(definition) : 0);
      if (now < dueAt) continue;
      this.#releasedAt.set(cache, now);
      this.#held.delete(cache);
      batch.absorb(held.batch);
    }
    this.#lateLookups = lateLookups;
  }

  #hold(definition: Coverable, work: Batch, count: number): void {
    const { name } = definition.cache;
    // The keys of a late lookup belong to an earlier commit.
    const earlier = this.#lateLookups.filter(([cache]) => cache === name).map(([, since]) => since);
    const before = this.#held.get(name);
    const batch = before?.batch ?? new Batch();
    this.#held.set(name, { batch, count: Math.min(before?.count ?? count, ...earlier) });
    if (batch.settled(definition)) return;
    batch.absorb(work);
    if (before && batch.weight > MAX_HELD_KEYS)
      batch.flush(definition, "fan-out", "too many keys changed between two invalidations", undefined);
  }
}

function everyMsOf(definition: Coverable): number {
  return isServed(definition) ? definition.cache.invalidateEveryMs : 0;
}
