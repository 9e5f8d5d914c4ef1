import type { CacheConfig, WatchConfig } from "../../config/config.ts";
import { failure, type Problem, warning } from "../../runtime/problem.ts";
import { canonicalValue, expectation } from "../../schema/canonical.ts";
import {
  type Catalog,
  type Column,
  displayName,
  findColumn,
  type NamePattern,
  type Table,
  type TableName,
} from "../../schema/table.ts";
import { quoteName } from "../../sql/tokens.ts";
import type { Binding } from "../binding.ts";
import type { Lookup } from "../definition.ts";
import { prepareLookup, type WatchLookup } from "./watch-lookup.ts";

export function watchedName({ database, table, match }: WatchConfig): NamePattern {
  return { database, name: table, ...(match !== undefined && { match }) };
}

/** Stands for the account in a GRANT. `check` puts the real one in its place. */
export const THE_USER = "the user of mysql.url";

export function missingTable(where: string, name: TableName): Problem {
  return failure(
    "mysql-table-missing",
    where,
    `The table ${displayName(name)} does not exist, or this user may not read all of it.`,
    `Correct the name, or GRANT SELECT ON ${quoteName(name.database, name.name)} TO ${THE_USER};`,
  );
}

/**
 * Resolves a `watch` entry to one binding for each table that it names. An entry that does not fit its table still gives
 * a binding, one that flushes: a column dropped under a running tailer must not end invalidation. A `loose` parameter
 * is never taken from the column of its name: in `score > :score` that would name the wrong key.
 */
export async function bindWatch(
  cache: CacheConfig,
  watch: WatchConfig,
  loose: ReadonlySet<string>,
  catalog: Catalog,
  problems: Problem[],
): Promise<Binding[]> {
  const tables = await findTables(watch, catalog, problems);
  const prepared = watch.lookup === undefined ? [] : await prepareLookup(cache, watch, watch.lookup, loose, catalog);
  const lookup = Array.isArray(prepared) ? undefined : prepared;
  const lookupProblems = Array.isArray(prepared) ? prepared : [];
  return tables.map((table) => {
    const tableProblems = [...lookupProblems];
    const binding = bindTable(cache, watch, table, loose, lookup, tableProblems);
    problems.push(...tableProblems);
    const [firstProblem] = tableProblems;
    return firstProblem ? { table, params: new Map(), flushes: true, why: firstProblem.message, when: [] } : binding;
  });
}

async function findTables(watch: WatchConfig, catalog: Catalog, problems: Problem[]): Promise<Table[]> {
  const name = watchedName(watch);
  if (displayName(name).includes("*")) {
    const tables = await catalog.matching(name);
    if (tables.length === 0) {
      const message = `No table that this user may read matches ${name.match ?? displayName(name)}. One created later will be watched.`;
      problems.push(warning("watch-pattern-empty", watch.where, message, "Check the pattern and the SELECT grant."));
    }
    return tables;
  }
  const relation = await catalog.relation(name);
  if (relation?.kind === "table") return [relation];
  const message = `${displayName(name)} is a view, and the binlog has no rows for a view.`;
  problems.push(
    relation
      ? failure("watch-view", watch.where, message, "Watch the tables that it reads.")
      : missingTable(watch.where, name),
  );
  return [];
}

function bindTable(
  cache: CacheConfig,
  watch: WatchConfig,
  table: Table,
  loose: ReadonlySet<string>,
  prepared: WatchLookup | undefined,
  problems: Problem[],
): Binding {
  const columnsOf = (names: readonly string[], hint = ""): Column[] =>
    names.flatMap((name) => {
      const column = findColumn(table, name);
      if (column) return [column];
      const fix = `${hint}Its columns are ${table.columns.map((known) => known.name).join(", ")}.`;
      problems.push(
        failure("mysql-column-missing", watch.where, `${displayName(table)} has no column "${name}".`, fix),
      );
      return [];
    });

  const when = Object.entries(watch.when).flatMap(([name, texts]) =>
    columnsOf([name]).map((column) => ({ column, values: conditionValues(watch, column, texts, problems) })),
  );
  const common = { table, columns: watch.columns && columnsOf(watch.columns), when };
  const params = new Map<string, Column>();
  if (watch.flush) return { ...common, params, flushes: true, why: "Its watch entry says flush: true." };
  if (watch.lookup !== undefined) {
    if (!prepared) return { ...common, params };
    const { select, via } = prepared;
    const lookup: Lookup = { kind: "lookup", sql: select.sql, inputs: columnsOf(select.slots), carried: [], via };
    return { ...common, params, lookup: (wanted) => (wanted.some((param) => loose.has(param)) ? undefined : lookup) };
  }
  for (const param of cache.key.params) {
    const name = Object.hasOwn(watch.params, param) ? watch.params[param] : undefined;
    if (name === undefined && loose.has(param)) continue;
    const [column] = columnsOf(
      [name ?? param],
      `Name the column with params: { ${param}: COLUMN }, or say flush: true. ${cache.owner === "cachetail" && cache.origin ? `If it only pages, write variants: [${param}]. ` : ""}`,
    );
    if (column) params.set(param, column);
  }
  return { ...common, params };
}

function conditionValues(
  watch: WatchConfig,
  column: Column,
  texts: readonly (string | null)[],
  problems: Problem[],
): (string | null)[] {
  return texts.map((text) => {
    const value = text === null ? null : canonicalValue(column.type, text);
    if (value !== undefined) return value;
    problems.push(
      failure(
        "watch-when",
        watch.where,
        `"${text}" is no value of ${column.name}.`,
        `Give ${expectation(column.type)}.`,
      ),
    );
    return null;
  });
}
