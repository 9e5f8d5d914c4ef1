import { type KeyPattern, patternOf } from "../../mapping/keys.ts";
import { type AppDefinition, isAppOwned } from "../../plan/definition.ts";
import type { Plan } from "../../plan/plan.ts";
import type { AnyKeyRef } from "../../store/app-keys.ts";
import { hasSpellings } from "./folded-names.ts";

interface Rival {
  readonly key: KeyPattern;
  readonly field: KeyPattern | undefined;
}

const rivalsByPlan = new WeakMap<Plan, Map<AppDefinition, readonly Rival[]>>();

/**
 * A text parameter takes any text, so `user:bob:profile` fits `user:{name}` too, where it has no row and would be removed.
 * Such a value belongs to the cache whose templates have more literal text.
 */
export function belongsToAnother(plan: Plan, definition: AppDefinition, [key, field]: AnyKeyRef): boolean {
  if (!hasSpellings(definition)) return false;
  const known = rivalsByPlan.get(plan) ?? new Map<AppDefinition, readonly Rival[]>();
  const rivals = known.get(definition) ?? rivalsOf(plan, definition);
  rivalsByPlan.set(plan, known.set(definition, rivals));
  return rivals.some(
    (rival) => rival.key.exact.test(String(key)) && (rival.field?.exact.test(String(field ?? "")) ?? true),
  );
}

function rivalsOf(plan: Plan, definition: AppDefinition): Rival[] {
  return plan.all
    .filter(isAppOwned)
    .filter((other) => literalLengthOf(other) > literalLengthOf(definition))
    .map((other) => ({
      key: patternOf(other, other.cache.key, other.cache.prefix),
      field: other.cache.field && patternOf(other, other.cache.field),
    }));
}

function literalLengthOf({ cache: { key, field } }: AppDefinition): number {
  return [...key.literals, ...(field?.literals ?? [])].join("").length;
}
