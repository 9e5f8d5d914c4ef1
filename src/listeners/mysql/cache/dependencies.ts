import type { ServedDefinition } from "../../../plan/definition.ts";
import type { RuleUse } from "../../../plan/shapes/shape-guards.ts";
import type { SharedRule } from "../../../plan/shapes/shared-rule.ts";
import type { Marked } from "../../../read/marks/marks.ts";
import { tableId } from "../../../schema/table.ts";
import { ACCOUNTS } from "./privileges.ts";

/** All that the entries of one shape depend on. */
export interface Dependencies {
  readonly uses: readonly RuleUse[];
  readonly rules: readonly SharedRule[];
  /** The caches whose generations go into an entry's stamp. */
  readonly definitions: readonly ServedDefinition[];
  /** The tables that a write can reach it through: its own, and the parents of those that cascade. */
  readonly tables: Marked;
  readonly usesTimeColumn: boolean;
}

export function dependenciesOf(uses: readonly RuleUse[], rules: readonly SharedRule[]): Dependencies {
  const definitions = [...new Map(uses.map(({ definition }) => [definition.id, definition])).values()];
  const tables = new Set(definitions.flatMap(({ names }) => names.map(tableId)));
  const columns = definitions.flatMap(({ rules }) => rules.flatMap((rule) => rule.columns ?? rule.table.columns));
  const usesTimeColumn = columns.some(({ dataType }) => dataType === "time");
  return { uses, rules, definitions: [ACCOUNTS, ...definitions], tables: [...tables], usesTimeColumn };
}
