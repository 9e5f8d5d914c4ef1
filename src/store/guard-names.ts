import type { Weights } from "../database/weights.ts";
import { ANY_ROW, type Guard, type Guarding, MAX_GUARDS } from "../plan/guards/guards.ts";
import { foldTexts } from "./fold.ts";
import type { Names } from "./names.ts";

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

/** The guards of one cache or rule on which an entry depends. */
export interface GuardsInSpace {
  readonly space: string;
  readonly guarding: Guarding;
  /** Undefined if they are too many, or cannot be told. */
  readonly guards: readonly Guard[] | undefined;
}

/** The names of all of an entry's guards. Where those of one space are not known or do not fit, it depends on any row. */
export async function guardNames(
  bucket: number,
  spaces: readonly GuardsInSpace[],
  { names, weights }: { readonly names: Names; readonly weights: Weights },
): Promise<string[]> {
  const all = new Set<string>();
  for (const { space, guarding, guards } of spaces) {
    const fitting = guards && all.size + guards.length <= MAX_GUARDS ? guards : [ANY_ROW];
    for (const id of await guardIds(guarding, fitting, weights)) all.add(names.guard(bucket, space, id));
  }
  return [...all];
}
