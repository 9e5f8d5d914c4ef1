import { isDeepStrictEqual } from "node:util";
import type { Rule } from "../definition.ts";
import { allOf } from "../filter.ts";
import { chooseGuard, dependencyOf } from "../guards/choice.ts";
import type { Dependency, Guarding, GuardKind, GuardPart } from "../guards/guards.ts";
import type { Param } from "../param.ts";
import type { Analysis } from "../query/analyse.ts";
import type { ParamFact } from "../query/facts.ts";
import type { Way } from "../query/relevance.ts";

/** The rules of a cache whose entries depend on guards. */
export interface Guarded {
  /** All of them name the entry, since no change has to. */
  readonly params: readonly Param[];
  readonly rules: readonly Rule[];
  readonly guarding: Guarding;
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
      const chosen = chooseGuard(way, appearance, "as-written");
      if (!chosen)
        return { ...common, target: { kind: "flush", reason: "inexact" }, why: whyNoGuard(plain[index], way) };
      const kind = indexIn(kinds, { parts: chosen.parts.map(partOf), ranged: chosen.ranged });
      indexIn(dependencies, dependencyOf(chosen, kind));
      const target = { ...chosen.target, guard: kind };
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
