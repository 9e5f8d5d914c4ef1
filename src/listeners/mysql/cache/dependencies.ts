import { hash } from "node:crypto";
import { SQL_CACHE } from "../../../config/sql.ts";
import type { RuleUse } from "../../../plan/shapes/shape-guards.ts";
import { fixedDefinition, type SharedRule } from "../../../plan/shapes/shared-rule.ts";
import type { Covered } from "../../../read/coverage.ts";
import type { Marked } from "../../../read/marks/marks.ts";
import { tableId } from "../../../schema/table.ts";
import { type Pins, pinsOf } from "./pins.ts";
import { ACCOUNTS } from "./privileges.ts";

/** The cache that owns all of the listener's entries. An operator's purge flushes it. */
export const ENTRIES: Covered = fixedDefinition(SQL_CACHE);

/** All that the entries of one shape depend on. */
export interface Dependencies {
  readonly uses: readonly RuleUse[];
  readonly rules: readonly SharedRule[];
  /** The caches whose generations go into an entry's stamp. */
  readonly definitions: readonly Covered[];
  /** A hash of their ids. It is part of each read's id, since other rules mean other guards. */
  readonly signature: string;
  /** The tables that a write can reach it through: its own, and the parents of those that cascade. */
  readonly tables: Marked;
  readonly pins: ReadonlyMap<string, Pins>;
  readonly usesTimeColumn: boolean;
  /** The uses for which some read has come to depend on all rows. It only decides what operators are told. */
  readonly widened: Set<RuleUse>;
}

export function dependenciesOf(uses: readonly RuleUse[], rules: readonly SharedRule[]): Dependencies {
  const definitions = [...new Map(uses.map(({ definition }) => [definition.id, definition])).values()];
  const tables = new Set(definitions.flatMap(({ names }) => names.map(tableId)));
  const columns = definitions.flatMap(({ rules }) => rules.flatMap((rule) => rule.columns ?? rule.table.columns));
  const usesTimeColumn = columns.some(({ dataType }) => dataType === "time");
  const signature = hash("sha256", definitions.map(({ id }) => id).join(), "base64url").slice(0, 16);
  // A view, whose rule has no rows to map, is read with the privileges of its definer, who may be anybody.
  const readsView = definitions.some(({ rules }) => rules.length === 0);
  return {
    uses,
    rules,
    definitions: [ENTRIES, ...(readsView ? [ACCOUNTS] : []), ...definitions],
    signature,
    tables: [...tables],
    pins: pinsOf(uses),
    usesTimeColumn,
    widened: new Set(),
  };
}
