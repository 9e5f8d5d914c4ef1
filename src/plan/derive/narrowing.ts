import { isDeepStrictEqual } from "node:util";
import { isOrdered } from "../../schema/order.ts";
import type { Column } from "../../schema/table.ts";
import type { Narrowing, Rule } from "../definition.ts";
import type { Param } from "../param.ts";
import type { Analysis, Appearance } from "../query/analyse.ts";

/**
 * Finds a range that the query has beside the equalities that name its entries, as in `shop = :shop AND at >= :since`. Its
 * ends pick a variant, so a row need only remove the variants whose range holds it. `rules` has one for each appearance.
 */
export function narrow(
  params: readonly Param[],
  rules: readonly Rule[],
  { bindings }: Analysis,
): { rules: Rule[]; narrowing: Narrowing | undefined } {
  const picksVariant = (name: string): boolean => params.some((param) => param.name === name && !param.selects);
  const ranges = bindings.map((appearance, index) =>
    rules[index]?.target.kind === "exact" ? rangeOf(appearance, picksVariant) : undefined,
  );
  const narrowing = ranges.find((range) => range)?.narrowing;
  return {
    narrowing,
    rules: rules.map((rule, index) => {
      const range = ranges[index];
      if (!range || rule.target.kind !== "exact" || !isDeepStrictEqual(range.narrowing, narrowing)) return rule;
      const why = `${rule.why} Only the ranges that hold the row's ${range.column.name} are removed.`;
      return { ...rule, why, target: { ...rule.target, narrowedBy: range.column } };
    }),
  };
}

function rangeOf(
  { ways, reach }: Appearance,
  picksVariant: (param: string) => boolean,
): { column: Column; narrowing: Narrowing } | undefined {
  const [first, ...others] = ways;
  const certain = (first?.bounds ?? []).filter(
    (fact) =>
      others.every(({ bounds }) => bounds.includes(fact)) &&
      picksVariant(fact.param.name) &&
      isOrdered(fact.on.column.type) &&
      reach([fact.on]).kind === "exact",
  );
  const [end] = certain;
  const target = end && reach([end.on]);
  if (!end || target?.kind !== "exact") return undefined;
  const paramFor = (relation: "from" | "to"): string | undefined =>
    certain.find(
      (fact) => fact.on === end.on && fact.byDate === end.byDate && [relation, "equals"].includes(fact.relation),
    )?.param.name;
  const narrowing = { from: paramFor("from"), to: paramFor("to"), type: end.on.column.type, byDate: end.byDate };
  return { column: target.columns[0] as Column, narrowing };
}
