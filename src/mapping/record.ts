// Tells a batch in an operator's terms.

import { type Coverable, type Definition, isShared } from "../plan/definition.ts";
import { ALL_USERS_CACHE, isSharedCache, labelOf, SCHEMA_CACHE } from "../plan/shapes/shared-rule.ts";
import type { CauseSummary, Invalidation } from "../runtime/api-types.ts";
import { displayName } from "../schema/table.ts";
import type { Batch, Cause, Tuples } from "./batch.ts";
import { readableKeys } from "./strategy.ts";

/** The single keys that a batch invalidates in one cache. */
export interface KeyRecords {
  readonly cache: string;
  readonly count: number;
  /** The change behind the last of them. */
  readonly last: CauseSummary;
  /** It is lazy, so a caller that wants a few pays for no more. */
  readonly each: Iterable<Invalidation>;
}

export interface BatchRecord {
  readonly at: number;
  readonly flushes: readonly Invalidation[];
  readonly keys: readonly KeyRecords[];
}

export function recordOf(batch: Batch, at: number): BatchRecord {
  const keys = [...batch.keys].flatMap(([definition, tuples]): KeyRecords[] => {
    // The guards of the MySQL listener are named for the literals of its statements, which are never shown.
    if (isShared(definition) || batch.settled(definition)) return [];
    const each = keysOf(definition, tuples, at);
    return [{ cache: definition.cache.name, count: tuples.size, last: summaryOf(tuples.lastCause), each }];
  });
  return { at, flushes: flushesOf(batch, at), keys };
}

/** The listener's rules are flushed one by one. Operators are told once of each part of its cache, or once of the whole. */
function flushesOf(batch: Batch, at: number): Invalidation[] {
  const flushes = new Map<string, Invalidation>();
  for (const [definition, { reason, detail, cause }] of batch.flushes) {
    const { name } = definition.cache;
    if (name === SCHEMA_CACHE || reason === "unwanted" || reason === "new-rule") continue;
    const [cache, part] = [labelOf(name), partOf(definition, cause)];
    const key = `${cache} ${part ?? ""}`;
    // After DDL a cache is flushed under two definitions, and the first says why.
    if (!flushes.has(key))
      flushes.set(key, { at, cache, ...(part && { part }), key: null, flush: { reason, detail }, ...summaryOf(cause) });
  }
  return [...flushes.values()].filter(({ cache, part }) => !(part && flushes.has(`${cache} `)));
}

/** Which of the listener's results a flush removes. Undefined for all of a cache. */
function partOf({ cache: { name }, names }: Coverable, cause: Cause): string | undefined {
  if (!isSharedCache(name) || name === ALL_USERS_CACHE) return undefined;
  const [own] = names;
  if (!own) return "results of some accounts";
  const named = cause?.kind === "statement-on-tables" ? cause.tables : [];
  return `results from ${named.join(", ") || displayName(cause?.kind === "rows" ? cause.table : own)}`;
}

function* keysOf(definition: Definition, tuples: Tuples, at: number): Generator<Invalidation> {
  const byGuard = definition.guarding && ({ byGuard: true } as const);
  for (const { values, cause } of tuples.withCauses()) {
    const [key = ""] = readableKeys(definition, values);
    yield { at, cache: definition.cache.name, key, flush: null, ...summaryOf(cause), values, ...byGuard };
  }
}

function summaryOf(cause: Cause): CauseSummary {
  const transaction = cause?.transaction?.id ?? null;
  if (cause?.kind === "rows") return { table: displayName(cause.table), operation: cause.operation, transaction };
  if (cause?.kind !== "statement-on-tables") return { table: null, operation: null, transaction };
  const [table = null, another] = cause.tables;
  return { table: another ? null : table, operation: cause.operation ?? null, transaction };
}

export function invalidationLine({ at, cache, part, key, flush, table, operation, transaction }: Invalidation): string {
  const effect = flush ? `flush ${cache}${part ? `, ${part}` : ""} (${flush.reason}: ${flush.detail})` : key;
  return [new Date(at).toISOString(), operation, table, "->", effect, transaction && `[${transaction}]`]
    .filter(Boolean)
    .join(" ");
}
