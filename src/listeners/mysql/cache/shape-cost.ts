/** A result is worth a trip to Redis if MySQL takes this long for it, and this much longer for each byte. */
const SLOW_MS = 10;
const SLOW_MS_PER_BYTE = 100 / (1 << 20);
/** A shape's usual time is the least of this many, so that a pause or a wait for a lock does not make it slow. */
const SAMPLES = 3;
/** With each sample, the slowest time is remembered a little less. */
const SLOWEST_FADES_TO = 0.9;
/** Each read counts for this much of the mean, and as no more than this many times the mean. */
const MEAN_WEIGHT = 1 / 8;
const MOST_GROWTH = 4;
const MOST_TYPICAL_PER_USUAL = 2;

/** How many results a shape may keep before any of them is read again. Each hit earns one more. */
const MOST_CREDIT = 64;
/** A result takes one credit, and one more for each time that it has this size. */
const BYTES_PER_CREDIT = 16 << 10;

/** What a shape's reads cost MySQL, and so what its results are worth. */
export class ShapeCost {
  /** The longest of its recent reads. */
  slowestMs = 0;
  /** The mean of its recent reads, with all their waits in MySQL. */
  meanMs = 0;
  /** The times of its last reads that did not overlap. Reads that run side by side are all slow for the same reason. */
  #samplesMs: number[] = [];
  #sampledUntil = Number.NEGATIVE_INFINITY;
  #bytes = 0;
  #credit = MOST_CREDIT;

  get usualMs(): number {
    return this.#samplesMs.length > 0 ? Math.min(...this.#samplesMs) : 0;
  }

  /** What a hit saves. It is the mean, unless a few slow reads have made that. */
  get typicalMs(): number {
    return Math.min(this.meanMs, MOST_TYPICAL_PER_USUAL * this.usualMs);
  }

  /** The size of its last result. */
  get bytes(): number {
    return this.#bytes;
  }

  get isSlow(): boolean {
    return this.usualMs >= SLOW_MS + this.#bytes * SLOW_MS_PER_BYTE;
  }

  noteMysqlRead(startedAt: number, endedAt: number, bytes: number): void {
    const ms = endedAt - startedAt;
    this.slowestMs = Math.max(ms, this.slowestMs * SLOWEST_FADES_TO);
    this.meanMs =
      this.meanMs === 0 ? ms : this.meanMs + (Math.min(ms, this.meanMs * MOST_GROWTH) - this.meanMs) * MEAN_WEIGHT;
    this.#bytes = bytes;
    if (startedAt < this.#sampledUntil) return;
    this.#sampledUntil = endedAt;
    if (this.#samplesMs.push(ms) > SAMPLES) this.#samplesMs.shift();
  }

  /** Says whether a result may be kept the first time that it is asked for. Otherwise it has to come a second time. */
  takeCredit(): boolean {
    if (this.#credit <= 0) return false;
    this.#credit -= 1 + this.#bytes / BYTES_PER_CREDIT;
    return true;
  }

  noteHit(): void {
    this.#credit = Math.min(this.#credit + 1, MOST_CREDIT);
  }
}
