import type { Drought, ReadCounts, Traffic } from "../runtime/api-types.ts";

/** A cache has a drought once it has had this many reads with fewer than this many hits. */
const LEAST_READS = 5000;
const ENOUGH_HITS = 50;
/** A drought also ends when the cache has had no read for this long. */
const IDLE_MS = 300_000;

/** Finds the caches that are read often and hardly ever hit. */
export class Droughts {
  list: readonly Drought[] = [];
  /** For each cache, its totals when it last had enough hits, and its last read. */
  #marks = new Map<string, { readonly from: Traffic; readonly reads: number; readonly readAt: number }>();

  /** Call this every second, with the counts since the start. */
  look(caches: Readonly<Record<string, ReadCounts>>, now: number): void {
    const [before, list] = [this.#marks, [] as Drought[]];
    this.#marks = new Map();
    for (const [cache, { hit, miss, bypass }] of Object.entries(caches)) {
      const total = { reads: hit + miss + bypass, hits: hit };
      const mark = before.get(cache) ?? { from: { reads: 0, hits: 0 }, reads: 0, readAt: now };
      const readAt = total.reads > mark.reads ? now : mark.readAt;
      const [reads, hits] = [total.reads - mark.from.reads, total.hits - mark.from.hits];
      const isOver = hits >= ENOUGH_HITS || now - readAt > IDLE_MS;
      this.#marks.set(cache, { from: isOver ? total : mark.from, reads: total.reads, readAt });
      if (!isOver && reads >= LEAST_READS) list.push({ cache, reads, hits });
    }
    this.list = list;
  }
}
