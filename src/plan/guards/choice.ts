// Chooses the comparisons that name a table's guards, for configured caches and for the listener's shapes alike.

import type { Exact, Lookup } from "../definition.ts";
import type { Appearance } from "../query/analyse.ts";
import type { ParamFact } from "../query/facts.ts";
import type { Way } from "../query/relevance.ts";
import type { Dependency } from "./guards.ts";

/** What a guard is named for, and how a changed row leads to that name. */
export interface GuardChoice {
  readonly equals: readonly ParamFact[];
  /** The ends of the range, if there is a range. An undefined end is open. */
  readonly from: ParamFact | undefined;
  readonly to: ParamFact | undefined;
  /** One comparison for each part of the guard's name: the equalities, and then an end of the range. */
  readonly parts: readonly ParamFact[];
  readonly ranged: boolean;
  /** How a changed row leads to the values of `parts`. */
  readonly target: Exact | Lookup;
}

/**
 * The order of the equalities, which is part of the stored names of guards. Shapes sort by column, so that
 * `a = 1 AND b = 2` shares a rule with `b = 2 AND a = 1`.
 */
export type PartOrder = "as-written" | "by-column";

/**
 * Takes all equalities and one range. If the row itself holds any of the compared columns, only those columns count, so
 * that no lookup is needed. Gives undefined if no parameter bounds the rows.
 */
export function chooseGuard({ bounds }: Way, { reach }: Appearance, order: PartOrder): GuardChoice | undefined {
  const inRow = bounds.filter(({ on }) => reach([on]).kind === "exact");
  const usable = inRow.length > 0 ? inRow : bounds;
  const allEquals = usable.filter(({ relation }) => relation === "equals");
  const equals = allEquals.filter((fact, at) => allEquals.findIndex((other) => isOnSameValue(other, fact)) === at);
  if (order === "by-column") equals.sort((one, other) => (one.on.column.name < other.on.column.name ? -1 : 1));

  const { from, to } = chooseRange(usable.filter((fact) => !equals.some((other) => isOnSameValue(other, fact))));
  const end = from ?? to;
  const parts = end ? [...equals, end] : equals;
  if (parts.length === 0) return undefined;
  return { equals, from, to, parts, ranged: end !== undefined, target: reach(parts.map(({ on }) => on)) };
}

/** Prefers a range that has both ends. */
function chooseRange(ends: readonly ParamFact[]): Pick<GuardChoice, "from" | "to"> {
  const ranges = ends.map((end) => ({
    from: ends.find((other) => isOnSameValue(other, end) && other.relation === "from"),
    to: ends.find((other) => isOnSameValue(other, end) && other.relation === "to"),
  }));
  return ranges.find(({ from, to }) => from && to) ?? ranges[0] ?? { from: undefined, to: undefined };
}

function isOnSameValue(one: ParamFact, other: ParamFact): boolean {
  return one.on === other.on && one.byDate === other.byDate;
}

/** How a read's parameters name the chosen guards, whose kind has the index `kind`. */
export function dependencyOf({ equals, from, to }: GuardChoice, kind: number): Dependency {
  return { kind, equals: equals.map(({ param }) => param), from: from?.param, to: to?.param };
}
