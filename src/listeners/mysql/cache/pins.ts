// A read that pins a table to some values of a key need not mind a write to rows with other values.

import type { RuleUse } from "../../../plan/shapes/shape-guards.ts";
import { tableId } from "../../../schema/table.ts";
import { indexOfParam, type Literal, withoutPadding } from "../../../sql/literals.ts";
import { integersOf } from "../../../sql/written-rows.ts";

/** For each way in which a shape reads a table, the integer columns that it pins, each with the parameter that does. */
export type Pins = readonly ReadonlyMap<string, number>[];

const ANY_ROWS: ReadonlyMap<string, number> = new Map();

/** By `tableId`. */
export function pinsOf(uses: readonly RuleUse[]): Map<string, Pins> {
  const pins = new Map<string, Pins>();
  for (const use of uses) {
    // The rules after the first are those of parents that cascade, any row of which may reach the result.
    for (const [at, { table }] of use.definition.rules.entries())
      pins.set(tableId(table), [...(pins.get(tableId(table)) ?? []), at === 0 ? pinnedBy(use) : ANY_ROWS]);
  }
  return pins;
}

/** All values of the column in the rows that one read can depend on. Undefined if those can be any. */
export function pinnedValues(
  pins: Pins | undefined,
  column: string,
  params: () => readonly (readonly Literal[])[],
): string[] | undefined {
  const indexes = pins?.map((pinned) => pinned.get(column));
  if (!indexes?.every((index) => index !== undefined)) return undefined;
  const literals = params();
  return integersOf(indexes.flatMap((index) => withoutPadding(literals[index] ?? [])));
}

function pinnedBy({ chosen }: RuleUse): ReadonlyMap<string, number> {
  if (chosen?.target.kind !== "exact") return ANY_ROWS;
  const { columns } = chosen.target;
  return new Map(
    chosen.equals.flatMap(({ on, param, byDate }, at) => {
      const column = columns[at];
      const isPlain = on.column.type.kind === "integer" && !byDate && !param.encoding;
      return isPlain && column?.type.kind === "integer" ? [[column.name.toLowerCase(), indexOfParam(param.name)]] : [];
    }),
  );
}
