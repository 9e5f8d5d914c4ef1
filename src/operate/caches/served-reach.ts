// Finds the journal's items that removed one value of a served cache. It names things as the tailer does when it deletes them.

import type { Weights } from "../../database/weights.ts";
import { valuesAtPattern } from "../../mapping/keys.ts";
import type { KeyValues } from "../../mapping/strategy.ts";
import type { ServedDefinition } from "../../plan/definition.ts";
import { type Guarding, guardsOfRead, guardsOfRow } from "../../plan/guards/guards.ts";
import type { Invalidation } from "../../runtime/api-types.ts";
import { numberInRange } from "../../schema/order.ts";
import { guardIds } from "../../store/guard-names.ts";
import { foldSelectors } from "../../store/names.ts";
import { selecting } from "../../store/variant.ts";

export function firstToReach(
  definition: ServedDefinition,
  values: readonly string[],
  items: readonly Invalidation[],
  weights: Weights,
): Promise<Invalidation | undefined> {
  return definition.guarding
    ? firstByGuard(definition, definition.guarding, values, items, weights)
    : firstByEntry(definition, values, items, weights);
}

async function firstByEntry(
  definition: ServedDefinition,
  values: readonly string[],
  items: readonly Invalidation[],
  weights: Weights,
): Promise<Invalidation | undefined> {
  const own = selecting(definition, values);
  const candidates = items.flatMap((item) => {
    const rows = item.values
      ? [item.values]
      : valuesAtPattern(definition, item.key ?? "").map((all) => selecting(definition, all));
    return rows.filter((row) => liesInRange(definition, values, row[own.length])).map((row) => ({ item, row }));
  });
  const tuples = [own, ...candidates.map(({ row }) => row.slice(0, own.length))];
  const [wanted, ...folded] = (await foldSelectors(definition, tuples, weights)).map((tuple) => JSON.stringify(tuple));
  return candidates[folded.indexOf(wanted as string)]?.item;
}

/** An end that is open, or is no number, holds every value. */
function liesInRange(
  { narrowing, params }: ServedDefinition,
  values: readonly string[],
  value: string | undefined,
): boolean {
  if (!narrowing || value === undefined) return true;
  const asDouble = (text: string | undefined): number =>
    text === undefined ? Number.NaN : Number(numberInRange(narrowing, text));
  const endOf = (name: string | undefined): number =>
    asDouble(values[params.findIndex((param) => param.name === name)]);
  return !(asDouble(value) < endOf(narrowing.from) || asDouble(value) > endOf(narrowing.to));
}

async function firstByGuard(
  definition: ServedDefinition,
  guarding: Guarding,
  values: readonly string[],
  items: readonly Invalidation[],
  weights: Weights,
): Promise<Invalidation | undefined> {
  const guards = guardsOfRead(guarding, definition.params, values);
  const own = new Set(await guardIds(guarding, guards ?? [], weights));
  const deletesOwn = async (rows: readonly KeyValues[]): Promise<boolean> => {
    const deleted = await guardIds(
      guarding,
      rows.flatMap((row) => guardsOfRow(guarding, row)),
      weights,
    );
    // A value with too many guards depends on every row.
    return !guards || deleted.some((id) => own.has(id));
  };
  // Asking for all rows first gets the weights of their texts in few queries.
  const anyRowDoes = await deletesOwn(items.flatMap((item) => (item.values ? [item.values] : [])));
  const isOwnKey = (key: string): boolean =>
    valuesAtPattern(definition, key).some((other) => other.every((value, at) => value === values[at]));
  for (const item of items) {
    if (item.values ? anyRowDoes && (await deletesOwn([item.values])) : isOwnKey(item.key ?? "")) return item;
  }
  return undefined;
}
