import type { Definition, Rule } from "../plan/definition.ts";
import { describeFilter } from "../plan/filter.ts";
import { decodedColumns, forcedFlushOf } from "../plan/forced-flushes.ts";
import type { CacheMapping, TableMapping } from "../runtime/api-types.ts";
import { canonicalValue, expectation } from "../schema/canonical.ts";
import type { Cell, Row, RowsChange } from "../schema/change.ts";
import { isReadable } from "../schema/charsets.ts";
import { displayName, findColumn, type Table } from "../schema/table.ts";
import { Batch } from "./batch.ts";
import { mapRows } from "./rows.ts";

/** A definition in an operator's terms. */
export function describeMapping({ cache, rules }: Definition): CacheMapping {
  const tables = rules.map((rule): TableMapping => {
    const forced = forcedFlushOf(cache, rule);
    const columns = forced?.on === "any-write" || rule.table.logging?.versioned ? undefined : rule.columns;
    return {
      table: displayName(rule.table),
      how: forced ? "flush" : rule.target.kind,
      why: forced?.why ?? whyWithFilter(rule),
      columns: columns?.map(({ name }) => name) ?? null,
    };
  });
  return { cache: cache.name, key: cache.key.text, tables };
}

function whyWithFilter({ why, filter }: Rule): string {
  return filter ? `${why} Only rows with ${describeFilter(filter)} count.` : why;
}

/** A made-up update of a row that has the given columns, the others unknown. Returns what is wrong as a string. */
export function changeOf(table: Table, given: ReadonlyMap<string, string>): RowsChange | string {
  const cells = new Map<string, Cell>();
  for (const [name, text] of given) {
    const column = findColumn(table, name);
    if (!column) {
      return `${displayName(table)} has no column "${name}". It has ${table.columns.map((known) => known.name).join(", ")}.`;
    }
    const value = text === "NULL" ? null : canonicalValue(column.type, text);
    if (value === undefined) return `${name} must be ${expectation(column.type)}.`;
    cells.set(column.name, value);
  }
  const row: Row = { images: [(column) => cells.get(column.name)], changed: () => true };
  const transaction = { id: "" };
  return { kind: "rows", table, operation: "update", transaction, selfDescribing: true, read: () => [row] };
}

/** Says why the tailer would flush the cache for a change from `changeOf`, although the rule leads to single keys. */
export function whyForcedToFlush(definition: Definition, rule: Rule, change: RowsChange): string | undefined {
  const forced = forcedFlushOf(definition.cache, rule);
  if (forced?.on === "any-write") return forced.why;
  const batch = new Batch();
  const isRelevant = mapRows(change, definition, rule, batch) > 0;
  if (!isRelevant || batch.flushes.size > 0) return undefined;
  // A row with NULL in its key leads nowhere, and then nothing is flushed either.
  if (forced?.on === "relevant-write") return batch.weight > 0 ? forced.why : undefined;
  if (definition.cache.cdcFormat) return undefined;

  const rows = change.read(rule.table);
  const images = typeof rows === "string" ? [] : rows.flatMap((row) => row.images);
  for (const column of decodedColumns(rule.target)) {
    const { type } = column;
    if (type.kind !== "text" || type.labels) continue;
    if (images.some((image) => !isReadable(image(column) ?? "", type.charset))) {
      return `This value of ${column.name} cannot be read from the binlog in ${type.charset}.`;
    }
  }
  return undefined;
}
