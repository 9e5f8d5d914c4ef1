// Tells a batch in an operator's terms.

import { type Definition, isShared } from "../plan/definition.ts";
import { labelOf, SCHEMA_CACHE } from "../plan/shapes/shared-rule.ts";
import type { CauseSummary, Invalidation } from "../runtime/api-types.ts";
import { displayName } from "../schema/table.ts";
import type { Batch, Cause, FlushRecord, Tuples } from "./batch.ts";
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

/** The flushes of which operators are told, by cache. */
export function reportedFlushes(batch: Batch): [cache: string, flush: FlushRecord][] {
  return [...batch.flushesByCache()].filter(([cache, { reason }]) => cache !== SCHEMA_CACHE && reason !== "unwanted");
}

export function recordOf(batch: Batch, at: number): BatchRecord {
  const flushes = reportedFlushes(batch).map(([cache, { reason, detail, cause }]): Invalidation => {
    return { at, cache: labelOf(cache), key: null, flush: { reason, detail }, ...summaryOf(cause) };
  });
  const keys = [...batch.keys].flatMap(([definition, tuples]): KeyRecords[] => {
    // The guards of the MySQL listener are named for the literals of its statements, which are never shown.
    if (isShared(definition) || batch.settled(definition)) return [];
    const each = keysOf(definition, tuples, at);
    return [{ cache: definition.cache.name, count: tuples.size, last: summaryOf(tuples.lastCause), each }];
  });
  return { at, flushes, keys };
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

export function invalidationLine({ at, cache, key, flush, table, operation, transaction }: Invalidation): string {
  const effect = flush ? `flush ${cache} (${flush.reason}: ${flush.detail})` : key;
  return [new Date(at).toISOString(), operation, table, "->", effect, transaction && `[${transaction}]`]
    .filter(Boolean)
    .join(" ");
}
