import type { CacheConfig, WatchConfig } from "../../config/config.ts";
import { failure, type Problem } from "../../runtime/problem.ts";
import { tableNamesIn } from "../../schema/statements/table-names.ts";
import { type Catalog, type TableName, tableId } from "../../schema/table.ts";
import { parseSelect, type Select } from "../../sql/select.ts";
import { tokenizeAs } from "../../sql/tokens.ts";
import { analyse } from "../query/analyse.ts";

/** The `lookup` of a `watch` entry, once MySQL has accepted it. */
export interface WatchLookup {
  readonly select: Select;
  /** Every table that it may read. */
  readonly via: readonly TableName[];
}

/**
 * Checks the `lookup` of a `watch` entry. Returns the problems if it cannot be run, or does not select the key's
 * parameters.
 */
export async function prepareLookup(
  cache: CacheConfig,
  { where, database }: WatchConfig,
  lookup: string,
  loose: ReadonlySet<string>,
  catalog: Catalog,
): Promise<WatchLookup | Problem[]> {
  const select = parseSelect(lookup, catalog.dialect);
  if (typeof select === "string") {
    return [failure("watch-lookup", where, `The lookup must be one read-only SELECT. ${select}`)];
  }
  const columns = await catalog.describe(select.sql);
  if (typeof columns === "string") {
    const fix = "Correct it, or GRANT SELECT on what it reads.";
    return [failure("watch-lookup", where, `MySQL refuses the lookup: ${columns}`, fix)];
  }
  const given = new Set(columns.map((name) => name.toLowerCase()));
  const missing = cache.key.params.filter((param) => !loose.has(param) && !given.has(param.toLowerCase()));
  if (missing.length > 0) {
    return missing.map((param) =>
      failure("watch-lookup", where, `The lookup gives no column "${param}".`, `Name one with AS ${param}.`),
    );
  }

  const named = tableNamesIn(
    [...tokenizeAs(catalog.dialect, select.sql)],
    database.includes("*") ? catalog.database : database,
  );
  const known = new Set(named.map(tableId));
  const hidden = (await tablesRead(cache, lookup, select, catalog)).filter((table) => !known.has(tableId(table)));
  return { select, via: [...named, ...hidden] };
}

/**
 * Lists the tables that a lookup reads, including those behind views. If a stored function or a hidden view conceals
 * some, it assumes every table that the cache watches.
 */
async function tablesRead(cache: CacheConfig, lookup: string, select: Select, catalog: Catalog): Promise<TableName[]> {
  const { bindings, obscurity } = await analyse(lookup, select.slots, [], catalog);
  if (obscurity === undefined) return bindings.map(({ table }) => table);
  const watched: TableName[] = [];
  for (const { database, table, match } of cache.watch)
    watched.push(...(await catalog.matching({ database, name: table, match })));
  return watched;
}
