import type { Weights } from "../database/weights.ts";
import type { Guard, Guarding } from "../plan/guards/guards.ts";
import { foldTexts } from "./fold.ts";

/** What follows the space in the name of each guard, without repeats. Text is folded as it is in an entry's name. */
export async function guardIds({ kinds }: Guarding, guards: readonly Guard[], weights: Weights): Promise<string[]> {
  const values = guards.map((guard) => guard.values);
  for (const [kind, { parts }] of kinds.entries()) {
    const indexes = [...guards.keys()].filter((index) => guards[index]?.kind === kind);
    const [types, tuples] = [parts.map(({ type }) => type), indexes.map((index) => values[index] ?? [])];
    const folded = await foldTexts(types, tuples, weights);
    indexes.forEach((index, row) => values.splice(index, 1, folded[row] ?? []));
  }
  return [
    ...new Set(
      guards.map(({ kind, cell }, index) => [kind, ...(values[index] ?? []).map(encodeURIComponent), cell].join(":")),
    ),
  ];
}
