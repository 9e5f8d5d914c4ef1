import type { CacheConfig } from "../../config/config.ts";
import { failure, type Problem, warning } from "../../runtime/problem.ts";
import { type Catalog, displayName, type Table, tableId } from "../../schema/table.ts";
import type { Binding } from "../binding.ts";
import type { Analysis } from "../query/analyse.ts";
import { bindWatch, missingTable } from "./watch.ts";

/**
 * Finds the tables that a cache depends on, and how their rows lead to keys. They come from its `watch`, which is
 * checked against the query, or from the query itself if there is no `watch`.
 */
export async function findBindings(
  cache: CacheConfig,
  analysis: Analysis | undefined,
  catalog: Catalog,
  problems: Problem[],
): Promise<readonly Binding[]> {
  problems.push(...(analysis?.missing ?? []).map((name) => missingTable(cache.where, name)));
  if (cache.watch.length === 0) {
    if (analysis?.obscurity && analysis.missing.length === 0) {
      const message = `The query ${analysis.obscurity}, so the tables that it depends on cannot be derived.`;
      const grant = analysis.obscurity.includes("SHOW VIEW")
        ? "GRANT SHOW VIEW on it to the user of mysql.url; or add"
        : "Add";
      problems.push(failure("watch-needed", cache.where, message, `${grant} a "watch" that lists every such table.`));
    }
    return analysis?.bindings ?? [];
  }

  const bindings: Binding[] = [];
  const loose = analysis?.loose ?? new Set(cache.owner === "cachetail" ? cache.variants : []);
  for (const watch of cache.watch) bindings.push(...(await bindWatch(cache, watch, loose, catalog, problems)));
  if (!analysis) return bindings;
  const watched = new Set(bindings.map(({ table }) => tableId(table)));
  for (const table of new Set(analysis.bindings.map((binding) => binding.table))) {
    if (watched.has(tableId(table))) continue;
    const message = `The query reads ${displayName(table)}, which "watch" leaves out. A change to it would leave stale entries.`;
    const fix = `Add it${analysis.obscurity ? "" : ', or remove "watch" to have it derived from the query'}.`;
    problems.push(failure("watch-incomplete", cache.where, message, fix));
  }
  return bindings.map((binding) => withUsedColumns(cache, binding, analysis, problems));
}

/**
 * Gives a binding with no `columns` those that the query uses. If it lists its own, warns of any that it leaves out.
 */
function withUsedColumns(cache: CacheConfig, binding: Binding, analysis: Analysis, problems: Problem[]): Binding {
  const used = usedColumns(binding.table, analysis);
  if (!binding.columns) return { ...binding, columns: used };
  const names = new Set(binding.columns.concat([...binding.params.values()]).map(({ name }) => name));
  const omitted = used?.filter(
    ({ name }) => !names.has(name) && !binding.when.some(({ column }) => column.name === name),
  );
  if (omitted?.length) {
    const message = `The query uses ${omitted.map(({ name }) => name).join(", ")} of ${displayName(binding.table)}, which "columns" leaves out. An update of only these leaves a stale entry until its ttl.`;
    problems.push(warning("watch-columns", cache.where, message, 'Remove "columns", unless that is meant.'));
  }
  return binding;
}

/** Lists the table's columns that can affect the query's result. Returns undefined if any column may. */
function usedColumns(table: Table, { bindings, obscurity }: Analysis): Binding["columns"] {
  const lists = bindings.filter((binding) => tableId(binding.table) === tableId(table)).map(({ columns }) => columns);
  if (obscurity || lists.length === 0 || lists.includes(undefined)) return undefined;
  return table.columns.filter(({ name }) => lists.some((list) => list?.some((column) => column.name === name)));
}
