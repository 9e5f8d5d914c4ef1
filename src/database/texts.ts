import { isOutage } from "../drivers/mysql/errors.ts";
import type { Batch } from "../mapping/batch.ts";
import type { MayEqual, TextType } from "../plan/filter.ts";
import type { Weights } from "./weights.ts";

/** Maps the rows of a batch that wait to hear whether their texts equal a constant under the column's collation. */
export async function decideByCollation(batch: Batch, weights: Weights): Promise<void> {
  const rows = batch.takeUndecided();
  const byCollation = new Map<string, { type: TextType; texts: Set<string> }>();
  for (const { type, one, other } of rows.flatMap(({ texts }) => texts)) {
    const group = byCollation.get(type.collation) ?? { type, texts: new Set<string>() };
    group.texts.add(one).add(other);
    byCollation.set(type.collation, group);
  }
  const folds = new Map<string, Map<string, string | undefined>>();
  for (const [collation, { type, texts }] of byCollation) {
    // Texts that MySQL refuses to weigh may be equal to any other.
    const folded = await weights.fold(type, [...texts]).catch((error: unknown): string[] => {
      if (isOutage(error)) throw error;
      return [];
    });
    folds.set(collation, new Map([...texts].map((text, index) => [text, folded[index]])));
  }
  const mayEqual: MayEqual = ({ collation }, one, other) => {
    const [first, second] = [one, other].map((text) => folds.get(collation)?.get(text));
    return first === undefined || second === undefined || first === second;
  };
  for (const row of rows) {
    try {
      row.decide(mayEqual);
    } catch (error) {
      batch.fail(row.definition, error, row.cause);
    }
  }
}
