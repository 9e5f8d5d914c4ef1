import type { BypassReason } from "./bypass.ts";

/** A shape is judged each time that this many of its entries have had to be filled again. */
const REFILLS_PER_VERDICT = 200;
/** With fewer hits than this in the meantime, its fills cost more than they save. */
const LEAST_HITS_PER_VERDICT = 20;
const REST_MS = 60_000;

/** What became of one shape's reads in this process. */
export class ShapeCounts {
  reads = 0;
  hits = 0;
  /** Why its last read that could not use the cache could not. A hit or a fill clears it. */
  lastBypass: BypassReason | undefined;
  /** Until then it is not cached, because its entries were invalidated before they were read again. */
  restsUntil = Number.NEGATIVE_INFINITY;
  readonly #mysql = { reads: 0, ms: 0 };
  #sinceVerdict = { hits: 0, refills: 0 };

  /** An estimate: its hits, at the mean time that MySQL took for its other reads. */
  get savedMs(): number {
    return this.#mysql.reads === 0 ? 0 : (this.hits * this.#mysql.ms) / this.#mysql.reads;
  }

  noteHit(): void {
    this.hits++;
    this.lastBypass = undefined;
    this.#sinceVerdict.hits++;
  }

  noteMysqlTime(ms: number): void {
    this.#mysql.reads++;
    this.#mysql.ms += ms;
  }

  noteRefill(now: number): void {
    if (++this.#sinceVerdict.refills < REFILLS_PER_VERDICT) return;
    if (this.#sinceVerdict.hits < LEAST_HITS_PER_VERDICT) this.restsUntil = now + REST_MS;
    this.#sinceVerdict = { hits: 0, refills: 0 };
  }
}
