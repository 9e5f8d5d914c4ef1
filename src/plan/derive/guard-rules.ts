import { isDeepStrictEqual } from "node:util";
import type { Param, Rule } from "../definition.ts";
import { allOf } from "../filter.ts";
import type { Dependency, Guarding, GuardKind, GuardPart } from "../guards/guards.ts";
import type { Analysis, Appearance } from "../query/analyse.ts";
import type { ParamFact } from "../query/facts.ts";
import type { Way } from "../query/relevance.ts";

/** The rules of a cache whose entries depend on guards. */
export interface Guarded {
  /** All of them name the entry, since no change has to. */
  readonly params: readonly Param[];
  readonly rules: readonly Rule[];
  readonly guarding: Guarding;
}

/** The facts of one way from which a guard is named. */
export interface Chosen {
  readonly equals: readonly ParamFact[];
  readonly from?: ParamFact;
  readonly to?: ParamFact;
}

/**
 * Gives rules with guards where they invalidate less than `plain`, which has the rule of each appearance that names
 * entries. A cache that those already map stays as it is, since a hit on it costs less.
 */
export function deriveGuards(
  params: readonly Param[],
  plain: readonly Rule[],
  analysis: Analysis,
): Guarded | undefined {
  const kinds: GuardKind[] = [];
  const dependencies: Dependency[] = [];
  const byAppearance = analysis.bindings.map((appearance, index) => {
    const rules = appearance.ways.map((way): Rule => {
      const { table, columns, when } = appearance;
      const common = { table, columns, when, filter: allOf([appearance.filter, way.filter]) };
      const chosen = choose(way, appearance);
      if (!chosen)
        return { ...common, target: { kind: "flush", reason: "inexact" }, why: whyNoGuard(plain[index], way) };
      const facts = [...chosen.equals, ...[chosen.from ?? chosen.to].filter((fact) => fact !== undefined)];
      const kind = indexIn(kinds, { parts: facts.map(partOf), ranged: facts.length > chosen.equals.length });
      const equals = chosen.equals.map(({ param }) => param);
      indexIn(dependencies, { kind, equals, from: chosen.from?.param, to: chosen.to?.param });
      const target = { ...appearance.reach(facts.map(({ on }) => on)), guard: kind };
      const found = target.kind === "lookup" ? ` The values are found with: ${target.sql}` : "";
      return { ...common, target, why: `Entries depend on ${describeKind(kinds[kind] as GuardKind)}.${found}` };
    });
    // In `id IN (:a, :b)` both ways give the same rule.
    return rules.filter((rule, at) => rules.findIndex((other) => isDeepStrictEqual(other, rule)) === at);
  });

  const namesEntries = params.some(({ selects }) => selects);
  const improves = byAppearance.some(
    (rules, index) =>
      (!namesEntries || plain[index]?.target.kind === "flush") && rules.some(({ target }) => target.kind !== "flush"),
  );
  if (!improves && !params.some(({ list }) => list)) return undefined;
  return {
    params: params.map((param) => ({ ...param, selects: true })),
    rules: byAppearance.flat(),
    guarding: { kinds, dependencies },
  };
}

/** Takes all equalities and one range, and of those only the ones that need no lookup, if there are any. */
export function choose({ bounds }: Way, appearance: Appearance): Chosen | undefined {
  const inRow = bounds.filter(({ on }) => appearance.reach([on]).kind === "exact");
  const usable = inRow.length > 0 ? inRow : bounds;
  const alike = (one: ParamFact, other: ParamFact): boolean => one.on === other.on && one.byDate === other.byDate;
  const allEquals = usable.filter(({ relation }) => relation === "equals");
  const equals = allEquals.filter((fact, at) => allEquals.findIndex((other) => alike(other, fact)) === at);

  const ends = usable.filter((fact) => !equals.some((other) => alike(other, fact)));
  const ranges = ends.map((end) => ({
    from: ends.find((other) => alike(other, end) && other.relation === "from"),
    to: ends.find((other) => alike(other, end) && other.relation === "to"),
  }));
  const range = ranges.find(({ from, to }) => from && to) ?? ranges[0];
  return equals.length > 0 || range ? { equals, ...range } : undefined;
}

function partOf({ on: { source, column }, byDate }: ParamFact): GuardPart {
  return { label: `${source.table.name}.${column.name}`, type: column.type, byDate };
}

/** Adds the item unless the list has one like it, and gives its index. */
function indexIn<Item>(list: Item[], item: Item): number {
  const index = list.findIndex((other) => isDeepStrictEqual(other, item));
  return index < 0 ? list.push(item) - 1 : index;
}

function describeKind({ parts, ranged }: GuardKind): string {
  const labels = parts.map(({ label, byDate }) => (byDate ? `DATE(${label})` : label));
  return labels
    .map((label, at) => `${ranged && at === parts.length - 1 ? "ranges" : "values"} of ${label}`)
    .join(" and ");
}

function whyNoGuard(plain: Rule | undefined, { filter }: Way): string {
  if (filter) return "One side of an OR has no parameter.";
  return plain?.target.kind === "flush" ? plain.why : "No parameter bounds its rows.";
}
