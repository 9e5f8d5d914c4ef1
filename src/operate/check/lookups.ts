import { createHash } from "node:crypto";
import type { LookupIndexes } from "../../database/indexes.ts";
import type { Definition } from "../../plan/definition.ts";
import type { Scan } from "../../plan/query/access.ts";
import { type Problem, warning } from "../../runtime/problem.ts";
import { type Column, displayName, type Table } from "../../schema/table.ts";
import { quoteName } from "../../sql/tokens.ts";

/** An InnoDB key holds 3,072 bytes, which is four columns of this many characters in utf8mb4. */
const MAX_PREFIX_LENGTH = 191;
const MAX_INDEX_COLUMNS = 4;
const MAX_NAME_LENGTH = 64;

/** One missing index, with the first lookup that was found to need it. */
interface Need {
  readonly scan: Scan;
  readonly where: string;
  readonly changed: Table;
  readonly caches: Set<string>;
}

/** Warns of the lookups that read a whole table. However many caches lack the same index, there is one warning. */
export async function checkLookups(definitions: readonly Definition[], indexes: LookupIndexes): Promise<Problem[]> {
  const needs = new Map<string, Need>();
  for (const { cache, rules } of definitions) {
    for (const { table: changed, target } of rules) {
      const access = target.kind === "lookup" ? await indexes.accessOf(target) : undefined;
      for (const scan of access?.kind === "scans" ? access.scans : []) {
        // Where no index would help, the fix is in the cache itself, so each cache gets its own warning.
        const key = scan.columns.length > 0 ? createIndex(scan) : `${cache.name} ${displayName(scan.table)}`;
        const need = needs.get(key) ?? { scan, where: cache.where, changed, caches: new Set() };
        need.caches.add(cache.name);
        needs.set(key, need);
      }
    }
  }
  return [...needs.values()].map(describeNeed);
}

function describeNeed({ scan, where, changed, caches }: Need): Problem {
  const found = `The lookup for a write to ${displayName(changed)} has no index into ${displayName(scan.table)}.`;
  const effect = "It reads that whole table, and flushes the cache if that takes over a second.";
  const others = caches.size > 1 ? ` ${caches.size} caches need this index.` : "";
  const fix =
    scan.columns.length > 0
      ? createIndex(scan)
      : `Compare a bare column of ${scan.table.name} with a value of its own type, and index that column.`;
  return warning("lookup-unindexed", where, `${found} ${effect}${others}`, fix);
}

function createIndex({ table, columns }: Scan): string {
  const indexed = columns.slice(0, MAX_INDEX_COLUMNS);
  const parts = indexed.map((column) => quoteName(column.name) + (needsPrefix(column) ? `(${MAX_PREFIX_LENGTH})` : ""));
  return `CREATE INDEX ${quoteName(indexName(indexed))} ON ${quoteName(table.database, table.name)} (${parts.join(", ")});`;
}

function indexName(columns: readonly Column[]): string {
  const name = ["lookup", ...columns.map((column) => column.name)].join("_");
  return name.length <= MAX_NAME_LENGTH
    ? name
    : `lookup_${createHash("sha256").update(name).digest("hex").slice(0, 8)}`;
}

function needsPrefix({ dataType, columnType }: Column): boolean {
  const length = Number(/^(?:var)?(?:char|binary)\((\d+)\)/.exec(columnType)?.[1] ?? 0);
  return /text$|blob$/.test(dataType) || length > MAX_PREFIX_LENGTH;
}
