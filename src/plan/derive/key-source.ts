import { comparesAlike } from "../../schema/table.ts";
import { isAggregate } from "../../sql/functions.ts";
import type { From } from "../../sql/syntax.ts";
import { clausesOf, descend } from "../../sql/walk.ts";
import type { KeySource } from "../definition.ts";
import type { Param } from "../param.ts";
import type { Analysis } from "../query/analyse.ts";

/** The types whose sort order agrees with `>`, so that a scan in pages skips no value. ENUM is not one of them. */
const PAGEABLE = /^((tiny|small|medium|big)?int|decimal|date|datetime|(var)?(char|binary))$/;

export type KeySourceSearch =
  | { readonly kind: "found"; readonly source: KeySource }
  /** The first table holds the key, but the query may have a result for a key that a scan of that table misses. */
  | { readonly kind: "incomplete"; readonly why: string }
  | { readonly kind: "unfit"; readonly why: string };

/**
 * Finds the table that a Bloom filter can be built from. That is the query's first table, provided that a key with no
 * row in it can have no result.
 */
export function findKeySource(params: readonly Param[], analysis: Analysis): KeySourceSearch {
  const { onlyBlock: block, obscurity, bindings } = analysis;
  if (!block || obscurity || block.rollup || hasRightJoin(block.from)) {
    return unfit("The query has a subquery, a UNION, a ROLLUP, a RIGHT JOIN, a view or a stored function.");
  }
  if (block.groupBy.length === 0 && [...descend(clausesOf(block))].some(isAggregate)) {
    return unfit("The query aggregates without GROUP BY, so every key has a row.");
  }
  const [first] = bindings;
  const selecting = params.filter((param) => param.selects);
  const columns = selecting.flatMap(({ name, type }) => {
    const column = first?.params.get(name);
    const fits = column && comparesAlike(column.type, type) && PAGEABLE.test(column.dataType);
    return fits ? [column] : [];
  });
  if (!first || columns.length === 0 || columns.length < selecting.length) {
    return unfit("The query's first table does not hold the key in columns of numbers, dates, CHAR or BINARY.");
  }
  if (first.optional)
    return { kind: "incomplete", why: "The query's first table is on the optional side of a LEFT JOIN." };
  if (columns.some(({ perSession }) => perSession)) {
    return { kind: "incomplete", why: "The key is in a virtual column that each connection computes for itself." };
  }
  return { kind: "found", source: { table: first.table, columns } };
}

function unfit(why: string): KeySourceSearch {
  return { kind: "unfit", why };
}

function hasRightJoin(from: From | undefined): boolean {
  return from?.kind === "join" && (from.keeps === "right" || hasRightJoin(from.left) || hasRightJoin(from.right));
}
