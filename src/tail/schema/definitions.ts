import type { Batch, FlushRecord } from "../../mapping/batch.ts";
import { Mapper } from "../../mapping/mapper.ts";
import { strategyOf } from "../../mapping/strategy.ts";
import { confirms } from "../../mapping/survive.ts";
import { type Coverable, isShared } from "../../plan/definition.ts";
import type { Plan } from "../../plan/plan.ts";
import { isSameReading, type Resolved } from "../../plan/resolve.ts";
import { contains, type Place } from "../../source/checkpoint.ts";
import type { Covering, Pending } from "../sink.ts";

/** Why a cache starts empty. */
export type Why = Pick<FlushRecord, "reason" | "detail"> & Partial<Pick<FlushRecord, "cause">>;

export const NEW_DEFINITION: Why = { reason: "new-definition", detail: "its config or the layout of a table is new" };

interface Doubt extends Why {
  /** The count of the commit that uncovers the cache. */
  readonly count: number;
  /** The layout that the changes at hand have, as far as is known. */
  readonly layout: string | undefined;
}

/**
 * The definitions under which one run maps its changes. They go with the run's place in the binlog, and so may be older
 * than the schema.
 *
 * A cache that DDL may have changed is in doubt: it is uncovered until it has been derived again, and then starts
 * empty. That makes up for every change that was not mapped meanwhile, since all its entries are newer than those.
 */
export class Definitions {
  readonly #doubts = new Map<string, Doubt>();
  /** The caches that were derived at a place that the run has yet to reach. Rows before it may have another layout. */
  readonly #ahead = new Map<string, Place>();
  #mapper: Mapper;
  #covering: Covering | undefined;

  constructor(plan: Plan<Coverable>) {
    this.#mapper = new Mapper(plan);
  }

  get mapper(): Mapper {
    return this.#mapper;
  }

  get plan(): Plan<Coverable> {
    return this.#mapper.plan;
  }

  get covering(): Covering {
    this.#covering ??= { plan: this.plan, inDoubt: new Set(this.#doubts.keys()) };
    return this.#covering;
  }

  get pending(): Pending {
    return [...this.#doubts].map(([cache, { count }]) => [cache, count]);
  }

  isInDoubt(cache: string): boolean {
    return this.#doubts.has(cache);
  }

  isAhead(cache: string): boolean {
    return this.#ahead.has(cache);
  }

  use(plan: Plan<Coverable>): void {
    if (plan === this.plan) return;
    this.#mapper = new Mapper(plan);
    this.#covering = undefined;
    for (const cache of this.#doubts.keys()) if (!plan.resolved(cache)) this.#doubts.delete(cache);
  }

  doubt({ cache, definition }: Resolved<Coverable>, doubt: Doubt, batch: Batch): void {
    if (definition) batch.flush(definition, doubt.reason, doubt.detail, doubt.cause);
    if (this.#doubts.has(cache.name)) return;
    this.#doubts.set(cache.name, doubt);
    this.#covering = undefined;
  }

  /** Whether the cache has no entries and no rule to keep, so that any reading of it can be taken at once. */
  startsEmpty(cache: string): boolean {
    return this.#doubts.has(cache) || this.plan.resolved(cache)?.definition === undefined;
  }

  /** Takes readings of caches that start empty. `head` lies after those readings. */
  start(caches: readonly Resolved<Coverable>[], head: Place, batch: Batch): void {
    for (const { cache, definition } of caches) {
      const doubt = this.#doubts.get(cache.name);
      const wasFlushed = doubt && this.plan.resolved(cache.name)?.definition !== undefined;
      this.#doubts.delete(cache.name);
      if (!definition) continue;
      // A rule of the listener's needs no such care. If a row before `head` has another layout, DDL followed the row, so the
      // row was committed before this reading. All of the rule's entries are read later, and from the same server.
      if (definition.layout !== doubt?.layout && !isShared(definition)) this.#ahead.set(cache.name, head);
      // An application has gone on storing keys since the flush at the start of the doubt.
      const { reason, detail, cause } = doubt ?? NEW_DEFINITION;
      if (!wasFlushed || !strategyOf(definition).flushesAtOnce) batch.flush(definition, reason, detail, cause);
    }
    this.use(this.plan.with(caches));
  }

  /** Takes readings of covered caches. One that differs from what the run has comes from DDL that it did not see. */
  renew(caches: readonly Resolved<Coverable>[], batch: Batch): void {
    const changed = caches.filter((read) => !isSameReading(read, this.plan.resolved(read.cache.name)));
    for (const { cache, definition } of changed) {
      const held = this.plan.resolved(cache.name)?.definition;
      const flushed = definition ?? held;
      if (flushed && !(definition && held && confirms(definition, held)))
        batch.flush(flushed, NEW_DEFINITION.reason, NEW_DEFINITION.detail, undefined);
    }
    this.use(this.plan.with(changed));
  }

  /** Says how far the changes have been handled. */
  passed(reached: Place): void {
    for (const [cache, head] of this.#ahead) if (contains(reached, head)) this.#ahead.delete(cache);
  }
}
