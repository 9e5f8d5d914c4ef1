import { NEEDED_COLUMNS } from "../../config/collections.ts";
import type { CacheConfig } from "../../config/config.ts";
import { listsOf } from "../../config/config.ts";
import { failure, type Problem } from "../../runtime/problem.ts";
import { type Catalog, camelCase } from "../../schema/table.ts";
import { parseSelect, type Select } from "../../sql/select.ts";
import { tokenizeAs } from "../../sql/tokens.ts";
import { misplacedList } from "../lists.ts";

/**
 * Checks a cache's query against its key and has MySQL check it too, adding what is wrong to `problems`. Returns the
 * statement and the names of its result's fields, or undefined if it cannot be run.
 */
export async function prepareQuery(
  query: string,
  cache: CacheConfig,
  catalog: Catalog,
  problems: Problem[],
): Promise<{ select: Select; fields: string[] } | undefined> {
  const { where, key, style } = cache;
  const report = (code: string, message: string, fix: string): void => {
    problems.push(failure(code, where, message, fix));
  };
  const select = parseSelect(query, catalog.dialect);
  if (typeof select === "string") {
    report("query-not-select", `The query is not one read-only SELECT. ${select}`, "Write a single plain SELECT.");
    return undefined;
  }
  for (const name of new Set(select.slots)) {
    if (!key.params.includes(name))
      report("query-param", `The query uses :${name}, which is not in the key.`, `Add {${name}} to the key.`);
  }
  for (const name of key.params) {
    if (!select.slots.includes(name))
      report("query-param", `The query does not use the key's {${name}}.`, `Use :${name} in the query.`);
  }
  const misplaced = misplacedList([...tokenizeAs(catalog.dialect, query)], listsOf(cache));
  if (misplaced !== undefined)
    report(
      "query-param",
      `The list :${misplaced} stands where only one value can.`,
      `Use it as IN (:${misplaced}), or last in FIELD.`,
    );
  const columns = await catalog.describe(select.sql);
  if (typeof columns === "string") {
    report(
      "query-refused",
      `MySQL refuses the query: ${columns}`,
      "Correct the query, or GRANT SELECT on what it reads.",
    );
    return undefined;
  }
  const names = style.names === "camelCase" ? columns.map(camelCase) : columns;
  const duplicate = names.find((name, index) => names.indexOf(name) !== index);
  if (duplicate)
    report("query-column-twice", `The query gives two columns named "${duplicate}".`, "Rename one with AS.");
  const needed = cache.owner === "app" ? NEEDED_COLUMNS[cache.type] : [];
  const lacking = needed.filter((name) => !names.some((given) => given.toLowerCase() === name));
  for (const name of lacking)
    report(
      "query-column-missing",
      `The query gives no column "${name}", which its "type" needs.`,
      `Name one with AS \`${name}\`.`,
    );
  return lacking.length > 0 ? undefined : { select, fields: names };
}
