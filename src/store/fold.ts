import type { Weights } from "../database/weights.ts";
import type { ValueType } from "../schema/table.ts";

type Tuple = readonly string[];

/**
 * Replaces each text by its weight in its column's collation, so that `Bob` and `bob` name one entry or guard when MySQL
 * takes them as equal. `types` has the type of each place in a tuple.
 */
export async function foldTexts(
  types: readonly ValueType[],
  tuples: readonly Tuple[],
  weights: Weights,
): Promise<readonly Tuple[]> {
  let folded = tuples;
  for (const [at, type] of types.entries()) {
    if (type.kind !== "text" || tuples.length === 0) continue;
    const texts = tuples.map((tuple) => tuple[at] ?? "");
    const names = await weights.fold(type, texts);
    folded = folded.map((tuple, row) => tuple.toSpliced(at, 1, names[row] ?? ""));
  }
  return folded;
}
