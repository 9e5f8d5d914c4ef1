import type { CurrentSnapshot } from "../database/planner.ts";
import type { Batch } from "../mapping/batch.ts";
import { strategyOf } from "../mapping/strategy.ts";
import { type Coverable, isAppOwned } from "../plan/definition.ts";
import type { Clock } from "../runtime/clock.ts";
import { type TableName, tableId } from "../schema/table.ts";
import { contains, type Place } from "../source/checkpoint.ts";
import type { Feed } from "../source/feed.ts";

/** Only a batch of this many keys shows that the tailer is short of time. After a smaller one, it was held up. */
const HEAVY_WEIGHT = 1000;
const SAMPLE_EVERY_MS = 100;
/** Shedding starts at a lag of this share of `maxStaleness`, and ends at a quarter of that. */
const LAG_SHARE = 1 / 5;

/** A head that the tailer has yet to reach, and where its time has gone since it asked for it. */
interface Sample {
  readonly head: Place;
  readonly at: number;
  readonly costsMs: Map<string, number>;
}

export interface ShedderParts {
  readonly planner: CurrentSnapshot;
  readonly feed: Feed;
  readonly clock: Clock;
}

/**
 * Keeps the tailer within `maxStaleness` when changes come faster than it can map them. The rows of the table that
 * costs most then flush its caches, which takes no time, until the tailer has caught up.
 */
export class Shedder {
  readonly #parts: ShedderParts;
  readonly #headAtStart: Place;
  readonly #shed = new Set<string>();
  /** Oldest first. */
  #samples: Sample[] = [];
  #sampledAt = Number.NEGATIVE_INFINITY;

  constructor(parts: ShedderParts, headAtStart: Place) {
    this.#parts = parts;
    this.#headAtStart = headAtStart;
  }

  isShed(table: TableName, definition: Coverable): boolean {
    return this.#shed.size > 0 && strategyOf(definition).canFlush && this.#shed.has(accountOf(table, definition));
  }

  /** Takes note of a committed batch, which held all changes up to `reached`. */
  async observe(batch: Batch, tookMs: number, reached: Place): Promise<void> {
    const { planner, clock } = this.#parts;
    const heavy = batch.weight >= HEAVY_WEIGHT;
    if (heavy) this.#charge(batch, tookMs);
    if ((heavy || this.#shed.size > 0) && clock.now() - this.#sampledAt >= SAMPLE_EVERY_MS) await this.#sample();
    this.#samples = this.#samples.filter(({ head }) => !contains(reached, head));

    const lagMs = clock.now() - (this.#samples[0]?.at ?? clock.now());
    const limitMs = planner.current.config.maxStalenessMs * LAG_SHARE;
    if (lagMs > limitMs) this.#shedCostliest(limitMs / 2);
    else if (lagMs < limitMs / 4) this.#shed.clear();
  }

  async #sample(): Promise<void> {
    const at = this.#parts.clock.now();
    const head = await this.#parts.feed.head();
    const last = this.#samples.at(-1);
    this.#sampledAt = at;
    if (!last || !contains(last.head, head)) this.#samples.push({ head, at, costsMs: new Map() });
  }

  #charge(batch: Batch, tookMs: number): void {
    const last = this.#samples.at(-1);
    if (!last) return;
    // A sweep costs an application all its keys. That is worth it only to keep served caches in time, and not for the
    // backlog at a start if no writes have come since. The served caches are then late already, and the backlog will
    // end by itself.
    const { plan, config } = this.#parts.planner.current;
    const maySweep = (plan.served.length > 0 || config.sql !== undefined) && !contains(this.#headAtStart, last.head);
    for (const { table, definition, weight } of batch.charges) {
      const { flushesAtOnce, canFlush } = strategyOf(definition);
      if (!flushesAtOnce && !(canFlush && maySweep)) continue;
      const account = accountOf(table, definition);
      last.costsMs.set(account, (last.costsMs.get(account) ?? 0) + (tookMs * weight) / batch.weight);
    }
  }

  /** Sheds the costliest tables, until the others together have taken less than `affordableMs` of the lag. */
  #shedCostliest(affordableMs: number): void {
    const costsMs = new Map<string, number>();
    for (const [account, ms] of this.#samples.flatMap((sample) => [...sample.costsMs]))
      if (!this.#shed.has(account)) costsMs.set(account, (costsMs.get(account) ?? 0) + ms);
    let leftMs = [...costsMs.values()].reduce((sum, ms) => sum + ms, 0);
    for (const [account, ms] of [...costsMs].sort((a, b) => b[1] - a[1])) {
      if (leftMs < affordableMs) return;
      this.#shed.add(account);
      leftMs -= ms;
    }
  }
}

/** A table's served caches and its app-owned ones are shed apart, since a sweep costs far more than a flush. */
function accountOf(table: TableName, definition: Coverable): string {
  return `${isAppOwned(definition) ? "app-owned" : "served"} ${tableId(table)}`;
}
