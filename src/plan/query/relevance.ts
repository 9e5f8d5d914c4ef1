import type { Column, ValueType } from "../../schema/table.ts";
import type { Filter } from "../filter.ts";
import { allOf, anyOf } from "../filter.ts";
import { constantOf, mayCompareOtherwise, paramFits } from "./conversions.ts";
import type { ConstantFact, Fact, Nest, ParamFact, TableUse } from "./facts.ts";
import type { Paths } from "./paths.ts";
import { nestsOf } from "./paths.ts";

// Works out which rows of one table can affect a result, from the facts that hold whenever a row does.

/** Past this many ways for a row to matter, a further OR is ignored. That only lets more rows count. */
const MAX_WAYS = 32;
/** One OR with more ways than this is ignored too, since each way costs every fill a guard of its own. */
const MAX_WAYS_OF_OR = 500;
/** The further comparisons of one way are ignored. A guard is named for only a few. */
const MAX_BOUNDS = 100;

/** One way in which a row can matter to a result: it passes `filter`, and all of `bounds` hold. */
export interface Way {
  readonly filter: Filter | undefined;
  /** Each is on a column of the row, or on one that a lookup can reach from it. */
  readonly bounds: readonly ParamFact[];
}

export interface Relevance {
  /** A row that fails it affects no result. */
  readonly filter: Filter | undefined;
  /** A row affects only the results for whose parameters one of these holds. */
  readonly ways: readonly Way[];
}

export interface RelevanceParts {
  readonly source: TableUse;
  readonly paths: Paths;
  readonly types: ReadonlyMap<string, ValueType>;
  /** Whether a query may see another value in the column than the binlog has. */
  readonly mayDiffer: (column: Column) => boolean;
}

/** The way of a row about which nothing is known. */
export const UNBOUNDED: Way = { filter: undefined, bounds: [] };

export function relevanceOf(parts: RelevanceParts): Relevance {
  const facts = nestsOf(parts.source).flatMap((nest) => nest.facts.map((fact) => ({ fact, nest })));
  return {
    filter: allOf(facts.map(({ fact, nest }) => filterOf(fact, nest, parts))),
    ways: bothWays(facts.map(({ fact, nest }) => waysOf(fact, nest, parts))),
  };
}

function filterOf(fact: Fact, nest: Nest, parts: RelevanceParts): Filter | undefined {
  if (fact.kind === "param") return undefined;
  if (fact.kind === "constant") return testOf(fact, nest, parts);
  if (mayCompareOtherwise(fact, parts.types)) return undefined;
  const filters = fact.facts.map((each) => filterOf(each, nest, parts));
  return fact.kind === "and" ? allOf(filters) : anyOf(filters);
}

function waysOf(fact: Fact, nest: Nest, parts: RelevanceParts): Way[] {
  if (fact.kind === "constant") return [UNBOUNDED];
  if (fact.kind === "param") return [isUsable(fact, parts) ? { filter: undefined, bounds: [fact] } : UNBOUNDED];
  if (mayCompareOtherwise(fact, parts.types)) return [UNBOUNDED];
  const branches = fact.facts.map((each) => waysOf(each, nest, parts));
  if (fact.kind === "and") return bothWays(branches);
  const bounded = branches.flat().filter(({ bounds }) => bounds.length > 0).length;
  if (bounded === 0 || bounded > MAX_WAYS_OF_OR) return [UNBOUNDED];
  // In `author = :a OR pinned`, only a pinned row concerns every result.
  const ways = fact.facts.flatMap((each, index) => {
    const own = filterOf(each, nest, parts);
    return (branches[index] ?? []).map(({ filter, bounds }) => ({ filter: allOf([own, filter]), bounds }));
  });
  return ways.some(({ filter, bounds }) => !filter && bounds.length === 0) ? [UNBOUNDED] : ways;
}

/** The ways in which all of several facts hold, each of which has ways of its own. */
function bothWays(ofFacts: readonly Way[][]): Way[] {
  return ofFacts.reduce(
    (ways, more) => {
      if (ways.length > 1 && more.length > 1 && ways.length * more.length > MAX_WAYS) return ways;
      return ways.flatMap((one) =>
        more.map((other) => ({
          filter: allOf([one.filter, other.filter]),
          bounds: [...one.bounds, ...other.bounds].slice(0, MAX_BOUNDS),
        })),
      );
    },
    [UNBOUNDED],
  );
}

function isUsable(fact: ParamFact, { paths, types, mayDiffer }: RelevanceParts): boolean {
  if (!paths.providerOf(fact.on) || !paramFits(fact, types)) return false;
  const target = paths.reach([fact.on]);
  return ![fact.on.column, ...(target.kind === "exact" ? target.columns : target.inputs)].some(mayDiffer);
}

function testOf(fact: ConstantFact, nest: Nest, parts: RelevanceParts): Filter | undefined {
  const { on, operator, literal } = fact;
  const { source, column } = on;
  if (source !== parts.source || parts.mayDiffer(column)) return undefined;
  // Outside its own nest, a column is also NULL where an outer join found no row. Any row can change that.
  if (operator === "null" && nest !== source.nest) return undefined;
  const value = literal ? constantOf(fact) : "";
  return value === undefined ? undefined : { kind: "test", column, operator, value };
}
