import type { CacheConfig } from "../../config/config.ts";
import { type Problem, warning } from "../../runtime/problem.ts";
import { type Column, displayName, type Table, tableId } from "../../schema/table.ts";
import type { Rule } from "../definition.ts";
import type { Param } from "../param.ts";
import type { Analysis, Appearance } from "../query/analyse.ts";
import { toRule } from "./rules.ts";

/** One way in which the query reads a table, with the rule that the query's own text gives for it. */
interface Side {
  readonly rule: Rule;
  readonly appearance: Appearance;
}

export interface Gaps {
  /** The rules that follow from the query, and that the `watch` lacks. */
  readonly rules: Rule[];
  readonly problems: Problem[];
}

/**
 * Compares the rules of an explicit `watch` with what the query says. A table that is joined to itself needs an entry
 * for each side, and an entry that names the wrong column invalidates the wrong keys.
 */
export function findGaps(
  cache: CacheConfig,
  params: readonly Param[],
  watched: readonly Rule[],
  analysis: Analysis,
): Gaps {
  const gaps: Gaps = { rules: [], problems: [] };
  const tables = new Map(analysis.bindings.map(({ table }) => [tableId(table), table]));
  for (const [id, table] of tables) {
    const entries = watched.filter((rule) => tableId(rule.table) === id);
    if (entries.length === 0 || entries.some(({ target }) => target.kind === "flush")) continue;
    const all = analysis.bindings
      .filter((appearance) => tableId(appearance.table) === id)
      .map((appearance) => ({ appearance, rule: toRule(cache, params, appearance) }));
    for (const side of missedSides(all, entries, params)) {
      const addsRule = side.rule.target.kind !== "flush" && !entries.some(({ target }) => target.kind === "lookup");
      if (addsRule) gaps.rules.push({ ...side.rule, columns: analysis.obscurity ? undefined : side.rule.columns });
      gaps.problems.push(describeGap(cache, table, side.rule, { addsRule }));
    }
  }
  return gaps;
}

/** Finds the ways of reading one table that its `watch` entries do not seem to cover. */
function missedSides(all: readonly Side[], entries: readonly Rule[], params: readonly Param[]): Side[] {
  const sides = [...new Map(all.map((side) => [targetSignature(side.rule), side])).values()];
  const unmatched = sides.filter(
    ({ rule }) => !entries.some((entry) => targetSignature(entry) === targetSignature(rule)),
  );
  // An entry that matches no side may still cover one, in a way that only the operator knows, such as a lookup or a
  // copied column. So each spare entry may excuse one unmatched side.
  const spare = entries.filter((entry) => !sides.some(({ rule }) => targetSignature(entry) === targetSignature(rule)));
  if (unmatched.length > spare.length) return unmatched;
  if (entries.some(({ target }) => target.kind === "lookup")) return [];
  const keyColumns = entries.flatMap(({ target }) => (target.kind === "exact" ? target.columns : []));
  return unmatched.filter(
    ({ rule, appearance }) =>
      rule.target.kind === "exact" ||
      (rule.target.kind === "flush" &&
        equatedColumns(appearance, params).some((column) => !keyColumns.includes(column))),
  );
}

/**
 * Lists the columns that may hold a parameter of the key. In `a = :id OR b = :id` neither is certain to, but each may.
 */
function equatedColumns({ equated }: Appearance, params: readonly Param[]): Column[] {
  return equated
    .filter(({ param }) => params.some(({ name, selects }) => selects && name === param))
    .map(({ column }) => column);
}

/** Returns a text that is the same for two rules if they lead from a row to the same keys. */
function targetSignature({ target }: Rule): string {
  if (target.kind === "exact") return `exact ${JSON.stringify(target.columns.map(({ name }) => name))}`;
  return target.kind === "lookup" ? `lookup ${target.sql} ${target.inputs.map(({ name }) => name).join()}` : "flush";
}

function describeGap(
  { where }: CacheConfig,
  table: Table,
  { why }: Rule,
  { addsRule }: { addsRule: boolean },
): Problem {
  const found = `The query reads ${displayName(table)} in a way that its "watch" entries may not cover. ${why}`;
  const effect = addsRule
    ? "cachetail invalidates those keys as well."
    : "A change to such a row would leave stale entries.";
  const fix = 'Give the table one entry for each way in which it is read, with "params", "lookup" or "flush: true".';
  return warning("watch-partial", where, `${found} ${effect}`, fix);
}
