// Adds up, searches and sorts the reports of shapes, for `cachetail queries` and the status page alike.

import type { BypassCount, Queries, ShapeReport } from "../runtime/api-types.ts";
import type { QueryReport } from "../store/reports.ts";

/** What each order puts first: the shapes for which this is greatest. */
const ORDERS = {
  reads: ({ reads }) => reads,
  hits: ({ hits }) => hits,
  uncached: ({ reads, hits }) => reads - hits,
  saving: ({ savedMs }) => savedMs,
  loss: ({ savedMs }) => -savedMs,
  stale: ({ stale }) => stale,
} satisfies Record<string, (shape: ShapeReport) => number>;

export type QueryOrder = keyof typeof ORDERS;
export const QUERY_ORDERS = Object.keys(ORDERS) as QueryOrder[];

export interface QuerySearch {
  readonly sort: QueryOrder;
  /** A text to find in a shape, its database, its tables or its causes, in any case. */
  readonly filter: string;
  readonly limit: number;
}

export function searchShapes(
  all: readonly ShapeReport[],
  { sort, filter, limit }: QuerySearch,
): Omit<Queries, "observe"> {
  const wanted = filter.trim().toLowerCase();
  const textsOf = ({ shape, database, tables, bypasses }: ShapeReport): string[] => [
    shape,
    database,
    ...tables.map(({ table }) => table),
    ...bypasses.map(({ why }) => why),
  ];
  const found = all.filter((shape) => textsOf(shape).some((text) => text.toLowerCase().includes(wanted)));
  found.sort((one, other) => ORDERS[sort](other) - ORDERS[sort](one) || other.reads - one.reads);
  return { total: found.length, queries: found.slice(0, limit) };
}

const SUMMED = [
  "reads",
  "hits",
  "misses",
  "refills",
  "unchangedRefills",
  "audited",
  "stale",
  "savedMs",
  "spentMs",
] as const;

/** Adds up the counts of each shape. */
export function sumShapes(reports: readonly QueryReport[]): ShapeReport[] {
  const sums = new Map<string, ShapeReport>();
  for (const shape of reports.flatMap(({ shapes }) => shapes)) {
    const sum = sums.get(shape.id);
    sums.set(shape.id, sum ? sumOf(sum, shape) : shape);
  }
  return [...sums.values()];
}

function sumOf(one: ShapeReport, other: ShapeReport): ShapeReport {
  const bypasses = new Map<string, BypassCount>();
  for (const each of [...one.bypasses, ...other.bypasses])
    bypasses.set(each.why, { ...each, count: each.count + (bypasses.get(each.why)?.count ?? 0) });
  return {
    ...one,
    ...Object.fromEntries(SUMMED.map((field) => [field, one[field] + other[field]])),
    notCached: one.notCached && other.notCached,
    bypasses: [...bypasses.values()].sort((a, b) => b.count - a.count),
    tables: one.tables.length > 0 ? one.tables : other.tables,
  };
}
