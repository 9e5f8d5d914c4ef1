import { createHash } from "node:crypto";
import type { CacheConfig, ServedCache } from "../config/config.ts";
import { failure, hasErrors, type Problem } from "../report/problem.ts";
import type { Catalog, TableName } from "../schema/table.ts";
import { parseSelect, type Select } from "../sql/select.ts";
import { findCascades } from "./cascades.ts";
import type { Definition, Param, Rule } from "./definition.ts";
import { settleParams, toRule } from "./rules.ts";
import { type Binding, bindWatch, missingTable, watchedName } from "./watch.ts";

export interface Derived {
  /** An app-owned cache always has one. A served cache with an error has none, and is read from MySQL. */
  readonly definition: Definition | undefined;
  readonly problems: readonly Problem[];
}

export async function derive(cache: CacheConfig, catalog: Catalog): Promise<Derived> {
  const problems: Problem[] = [];
  const select = cache.owner === "cachetail" ? await prepare(cache, catalog, problems) : undefined;
  const bindings: Binding[] = [];
  for (const watch of cache.watch) bindings.push(...(await bindWatch(cache, watch, new Set(), catalog, problems)));
  if (cache.watch.length === 0) problems.push(failure("watch-missing", cache.where, "The cache has no watch."));

  const params = settleParams(cache, bindings, new Map());
  const direct = bindings.map((binding) => toRule(cache, params, binding));
  const cascades = await findCascades(direct, catalog);
  problems.push(...cascades.unreadable.map((name) => missingTable(cache.where, name)));
  const rules = [...direct, ...cascades.rules];
  const names: TableName[] = [
    ...cache.watch.map(watchedName),
    ...cascades.rules.map((rule) => rule.table),
    ...cascades.unreadable,
  ];
  const common = { id: identify(cache, params, rules, catalog), params, rules, names };
  if (cache.owner === "app") return { definition: { ...common, cache }, problems };
  return {
    definition: select && !hasErrors(problems) ? { ...common, cache, select, opaque: true } : undefined,
    problems,
  };
}

async function prepare(cache: ServedCache, catalog: Catalog, problems: Problem[]): Promise<Select | undefined> {
  const fail = (code: string, message: string, fix: string): undefined =>
    void problems.push(failure(code, cache.where, message, fix));
  const select = parseSelect(cache.query);
  if (typeof select === "string") {
    return fail("query-not-select", `The query is not one read-only SELECT. ${select}`, "Write a single plain SELECT.");
  }
  for (const name of new Set(select.slots)) {
    if (!cache.key.params.includes(name))
      fail("query-param", `The query uses :${name}, which is not in the key.`, `Add {${name}} to the key.`);
  }
  for (const name of cache.key.params) {
    if (!select.slots.includes(name))
      fail("query-param", `The query does not use the key's {${name}}.`, `Use :${name} in the query.`);
  }
  const columns = await catalog.describe(select.sql);
  if (typeof columns === "string") {
    return fail(
      "query-refused",
      `MySQL refuses the query: ${columns}`,
      "Correct the query, or GRANT SELECT on what it reads.",
    );
  }
  const twice = columns.find((name, index) => columns.indexOf(name) !== index);
  if (twice) fail("query-column-twice", `The query gives two columns named "${twice}".`, "Rename one with AS.");
  return select;
}

/** Shards with one layout count once, so a new shard changes nothing. */
function identify(cache: CacheConfig, params: readonly Param[], rules: readonly Rule[], catalog: Catalog): string {
  const layouts = new Set(rules.map((rule) => JSON.stringify({ ...rule, table: rule.table.columns, why: undefined })));
  const watch = cache.watch.map(watchedName);
  const values = cache.owner === "cachetail" && [cache.query, cache.result, catalog.database, catalog.timeZone];
  const all = JSON.stringify([cache.name, cache.key.text, values, watch, params, [...layouts].sort()]);
  return createHash("sha256").update(all).digest("hex").slice(0, 16);
}
