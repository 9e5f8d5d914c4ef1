import { type Coverable, isShared, type Lookup, type Rule } from "../plan/definition.ts";
import type { MayEqual, TextType } from "../plan/filter.ts";
import { messageWithoutValues } from "../runtime/problem.ts";
import type { Change, FlushReason, Transaction } from "../schema/change.ts";
import type { TableName } from "../schema/table.ts";
import { type Effect, type KeyValues, strategyOf } from "./strategy.ts";

/** A statement, as it concerns one cache. */
export interface StatementCause {
  readonly kind: "statement-on-tables";
  readonly operation: string | undefined;
  /** Those of the cache's tables that it names. */
  readonly tables: readonly string[];
  readonly transaction: Transaction | undefined;
}

/** The change that led to an invalidation. It is undefined when none did, as after a reload or a lost checkpoint. */
export type Cause = Change | StatementCause | undefined;

export interface FlushRecord {
  readonly reason: FlushReason;
  readonly detail: string;
  readonly cause: Cause;
}

export interface Tuple {
  readonly values: KeyValues;
  /** The last change that led to these values. */
  readonly cause: Cause;
}

/** A set of lists of canonical values. */
export class Tuples {
  readonly #byText = new Map<string, Tuple>();
  #lastCause: Cause;

  get size(): number {
    return this.#byText.size;
  }

  /** The change behind the values that were added last. */
  get lastCause(): Cause {
    return this.#lastCause;
  }

  /** Says whether the values were new. */
  add(values: KeyValues, cause: Cause): boolean {
    const sizeBefore = this.size;
    this.#lastCause = cause;
    const [first = ""] = values;
    const isPlain = values.length === 1 && !first.startsWith("[");
    this.#byText.set(isPlain ? first : JSON.stringify(values), { values, cause });
    return this.size > sizeBefore;
  }

  list(): KeyValues[] {
    return this.withCauses().map(({ values }) => values);
  }

  withCauses(): Tuple[] {
    return [...this.#byText.values()];
  }
}

/** A lookup that must still be run, once for each of its inputs, to find keys. */
export interface QueuedLookup {
  readonly definition: Coverable;
  /** The table whose rows have changed. */
  readonly table: TableName;
  readonly lookup: Lookup;
  readonly inputs: Tuples;
}

export interface TextPair {
  readonly type: TextType;
  readonly one: string;
  readonly other: string;
}

/** A row that concerns a cache only if some texts are equal under their collation. */
export interface Undecided {
  readonly definition: Coverable;
  readonly cause: Cause;
  readonly texts: readonly TextPair[];
  /** Adds the row's keys to the batch, if it has any. */
  decide(mayEqual: MayEqual): void;
}

/** The work that one table's rows have made for one cache, counted in keys. */
export interface Charge {
  readonly table: TableName;
  readonly definition: Coverable;
  readonly weight: number;
}

/** A batch is full at this many keys. One event can take it past. */
const MAX_KEYS = 2000;
/** A lookup counts as this many keys. */
const KEYS_PER_LOOKUP = 10;
/** A row in a range deletes a guard for each cell that it lies in, most of which it shares with other rows. */
const KEYS_PER_RANGE = 4;

/** Collects what some changes do to the caches: keys, lookups still to be made, and flushes. */
export class Batch {
  readonly #flushes = new Map<Coverable, FlushRecord>();
  readonly #keys = new Map<Coverable, Tuples>();
  readonly #lookups = new Map<Rule, QueuedLookup>();
  readonly #charges: Charge[] = [];
  readonly #undecided: Undecided[] = [];
  #oldest: Transaction | undefined;
  #weight = 0;

  get flushes(): ReadonlyMap<Coverable, FlushRecord> {
    return this.#flushes;
  }

  get keys(): ReadonlyMap<Coverable, Tuples> {
    return this.#keys;
  }

  get lookups(): ReadonlyMap<Rule, QueuedLookup> {
    return this.#lookups;
  }

  /** The first transaction that led to a key or a flush. */
  get oldest(): Transaction | undefined {
    return this.#oldest;
  }

  /** Its keys and lookups, counted in keys. */
  get weight(): number {
    return this.#weight;
  }

  get charges(): readonly Charge[] {
    return this.#charges;
  }

  get empty(): boolean {
    return this.#flushes.size === 0 && this.#weight === 0;
  }

  get full(): boolean {
    return this.#weight >= MAX_KEYS;
  }

  /** Who gains if the batch is committed at once: a cache of the config, only the MySQL listener, or nobody. */
  get concerns(): "config" | "listener" | "nobody" {
    const flushed = [...this.#flushes].flatMap(([definition, { reason }]) => (reason === "unwanted" ? [] : definition));
    const toMap = [...this.#lookups.values(), ...this.#undecided].map(({ definition }) => definition);
    const definitions = [...flushed, ...this.#keys.keys(), ...toMap];
    if (definitions.length === 0) return "nobody";
    return definitions.every(isShared) ? "listener" : "config";
  }

  /** Whether a flush has already made further keys of this cache needless. */
  settled(definition: Coverable): boolean {
    return this.#flushes.has(definition) && strategyOf(definition).flushesAtOnce;
  }

  /** Only the first reason for each definition is kept. */
  flush(definition: Coverable, reason: FlushReason, detail: string, cause: Cause): void {
    this.#oldest ??= cause?.transaction;
    if (!this.#flushes.has(definition)) this.#flushes.set(definition, { reason, detail, cause });
  }

  /**
   * Flushes a cache whose changes could not be handled. If the error ended the run instead, the next run would meet the
   * same row and fail again, and no cache would be invalidated any more.
   */
  fail(definition: Coverable, error: unknown, cause: Cause = this.#keys.get(definition)?.lastCause): void {
    this.flush(definition, "mapping-failed", messageWithoutValues(error), cause);
  }

  addKey(definition: Coverable, values: KeyValues, cause: Cause): void {
    let tuples = this.#keys.get(definition);
    if (!tuples) {
      tuples = new Tuples();
      this.#keys.set(definition, tuples);
    }
    this.#oldest ??= cause?.transaction;
    const isRanged = definition.guarding?.kinds[Number(values[0])]?.ranged;
    if (tuples.add(values, cause)) this.#weight += isRanged ? KEYS_PER_RANGE : 1;
  }

  addUndecided(row: Undecided): void {
    this.#undecided.push(row);
    this.#weight++;
  }

  /** The caller must decide each. */
  takeUndecided(): Undecided[] {
    this.#weight -= this.#undecided.length;
    return this.#undecided.splice(0);
  }

  addLookup(definition: Coverable, rule: Rule, lookup: Lookup, inputs: KeyValues, cause: Cause): void {
    const pending = this.#lookups.get(rule) ?? { definition, table: rule.table, lookup, inputs: new Tuples() };
    this.#lookups.set(rule, pending);
    if (pending.inputs.add(inputs, cause)) this.#weight += KEYS_PER_LOOKUP;
  }

  charge(table: TableName, definition: Coverable, weight: number): void {
    if (weight > 0) this.#charges.push({ table, definition, weight });
  }

  /** Moves a definition's keys and flush to a batch of their own. */
  take(definition: Coverable): Batch {
    const taken = new Batch();
    const [flush, keys] = [this.#flushes.get(definition), this.#keys.get(definition)];
    if (flush) taken.#flushes.set(definition, flush);
    if (keys) taken.#keys.set(definition, keys);
    this.#flushes.delete(definition);
    this.#keys.delete(definition);
    return taken;
  }

  /** Takes over the keys and flushes of another batch. */
  absorb(other: Batch): void {
    for (const [definition, { reason, detail, cause }] of other.flushes) this.flush(definition, reason, detail, cause);
    for (const [definition, tuples] of other.keys)
      for (const { values, cause } of tuples.withCauses()) this.addKey(definition, values, cause);
  }

  /** What must be done to the caches. The lookups must have been run. */
  effects(): Effect[] {
    const ofKeys: Effect[] = [];
    for (const [definition, tuples] of this.#keys) {
      try {
        if (!this.settled(definition)) ofKeys.push(strategyOf(definition).onKeys(tuples.list()));
      } catch (error) {
        this.fail(definition, error);
      }
    }
    const ofFlushes = [...this.#flushes.keys()].flatMap((definition) => strategyOf(definition).onFlush() ?? []);
    return [...ofKeys, ...ofFlushes];
  }

  /** The flushes by the cache's name. After DDL a cache is flushed under two definitions, and the first says why. */
  flushesByCache(): Map<string, FlushRecord> {
    const byCache = new Map<string, FlushRecord>();
    for (const [{ cache }, record] of this.#flushes) if (!byCache.has(cache.name)) byCache.set(cache.name, record);
    return byCache;
  }
}
