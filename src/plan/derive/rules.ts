import type { CacheConfig } from "../../config/config.ts";
import { listsOf } from "../../config/config.ts";
import { type Column, comparesAlike, type ValueType } from "../../schema/table.ts";
import type { Binding } from "../binding.ts";
import type { Rule } from "../definition.ts";
import type { Param } from "../param.ts";
import { mayDifferFromBinlog } from "../query/analyse.ts";

export const UNTYPED: ValueType = { kind: "opaque", why: "is not known" };

/**
 * Decides each parameter's type, and whether it selects the entry or only a variant within it. `types` holds the types
 * that the query itself implies; any other comes from the first column that holds the parameter. While that column is
 * missing, the type from the `earlier` definition is kept, so that a sweep of `user:{id}` does not delete `user:1:cart`
 * too.
 */
export function settleParams(
  cache: CacheConfig,
  bindings: readonly Binding[],
  types: ReadonlyMap<string, ValueType>,
  earlier: readonly Param[],
): Param[] {
  const typed = cache.key.params.map((name) => {
    const [column] = bindings.flatMap((binding) => binding.params.get(name) ?? []);
    return {
      name,
      type: types.get(name) ?? column?.type ?? earlier.find((param) => param.name === name)?.type ?? UNTYPED,
      ...(listsOf(cache).includes(name) && { list: true as const }),
    };
  });
  // For each table that leads to any parameters, these are the ones that its rows lead to.
  const reached = bindings
    .map((binding) =>
      typed.filter(({ name, type }) => {
        const column = binding.params.get(name);
        return column ? comparesAlike(column.type, type) : type.kind !== "opaque" && binding.lookup?.([name]);
      }),
    )
    .filter((some) => some.length > 0);
  // A parameter that some table cannot lead to becomes a variant, because otherwise each write to that table would flush.
  const reachedByAll = typed.filter((param) => reached.every((some) => some.includes(param)));
  const servedSelecting = reachedByAll.length > 0 ? reachedByAll : reached.flat();
  const selecting = cache.owner === "app" ? typed : servedSelecting;
  return typed.map((param) => ({ ...param, selects: selecting.includes(param) }));
}

/**
 * Decides what a change to the binding's table invalidates: exact keys if the row holds them, or else the keys that a
 * lookup finds, or else the whole cache.
 */
export function toRule(cache: CacheConfig, params: readonly Param[], binding: Binding): Rule {
  const { table } = binding;
  // An app-owned cache without sweeps cannot be flushed. For it, a key that may be wrong is better than none.
  const canFlush = cache.owner === "cachetail" || cache.sweep;
  const when = binding.when.filter(({ column }) => !column.perSession);
  const rule = (target: Rule["target"], why: string, keyColumns: readonly Column[]): Rule => {
    const doubtful = canFlush ? keyColumns.find((column) => mayDifferFromBinlog(cache.query ?? "", column)) : undefined;
    if (doubtful)
      return flush(`The column ${doubtful.name} may read otherwise than the binlog has it, as in another time zone.`);
    const used =
      binding.columns && new Set([...binding.columns, ...keyColumns, ...binding.when.map(({ column }) => column)]);
    return { table, target, why, when, filter: binding.filter, columns: used && [...used] };
  };
  const flush = (why: string): Rule => rule({ kind: "flush", reason: "inexact" }, why, []);
  if (binding.flushes) return flush(binding.why ?? "");

  const selecting = params.filter((param) => param.selects);
  const obstacles = selecting.flatMap((param) => obstacle(cache, param, binding.params.get(param.name)) ?? []);
  if (obstacles.length === 0) {
    const columns = selecting.flatMap((param) => binding.params.get(param.name) ?? []);
    const pairs = selecting.map((param, index) => `{${param.name}} is ${columns[index]?.name}`);
    return rule(
      { kind: "exact", columns },
      pairs.length > 0 ? `${pairs.join(", ")}.` : "The cache has one key.",
      columns,
    );
  }
  const lookup = binding.lookup?.(selecting.map((param) => param.name));
  if (!lookup) return flush(binding.why ?? obstacles.join(" "));
  const untyped = cache.owner === "app" ? undefined : selecting.find((param) => param.type.kind === "opaque");
  if (untyped) return flush(`No column gives {${untyped.name}} a type, so looked-up keys could not be matched.`);
  return rule(lookup, `The keys are found with: ${lookup.sql}`, lookup.inputs);
}

/** Says in a sentence why the column cannot give the parameter's value. Returns undefined if it can. */
function obstacle(cache: CacheConfig, param: Param, column: Column | undefined): string | undefined {
  if (!column) return `No column is certain to equal {${param.name}}.`;
  if (column.type.kind === "opaque") return `The column ${column.name} ${column.type.why}.`;
  if (cache.owner === "app" || comparesAlike(column.type, param.type)) return undefined;
  return `The column ${column.name} has another type or collation than {${param.name}}.`;
}
