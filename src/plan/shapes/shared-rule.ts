// The MySQL listener finds its queries at run time, and there can be thousands. So the tailer does not cover them, but
// the rules that they need, each as a cache of its own that has guards and no entries. Shapes with the same rule share it.

import { createHash } from "node:crypto";
import { crc32 } from "node:zlib";
import { z } from "zod";
import { SQL_CACHE } from "../../config/sql.ts";
import { isOrdered } from "../../schema/order.ts";
import type { Catalog, Column, Relation, TableName } from "../../schema/table.ts";
import { comparesAlike, findColumn, tableId } from "../../schema/table.ts";
import type { Rule, SharedCache, SharedDefinition } from "../definition.ts";
import { findCascades } from "../derive/cascades.ts";
import type { GuardKind } from "../guards/guards.ts";

/** These two have no entries either. One is flushed by each statement about accounts, and the other by all DDL. */
export const ACCOUNTS_CACHE = "sql/accounts";
export const SCHEMA_CACHE = "sql/schema";
/**
 * A statement about accounts also flushes the caches of the user names that it changes, or `ALL_USERS_CACHE` if it does
 * not name them. Names share a fixed number of caches, so that the tailer need not know who logs in.
 */
export const USER_CACHES = Array.from({ length: 32 }, (_, group) => `sql/users-${group}`);
export const ALL_USERS_CACHE = "sql/users";
export const FIXED_CACHES = [SQL_CACHE, ACCOUNTS_CACHE, SCHEMA_CACHE, ALL_USERS_CACHE, ...USER_CACHES];

export function cacheOfUser(user: string): string {
  return USER_CACHES[crc32(user) % USER_CACHES.length] as string;
}

const tableName = z.object({ database: z.string(), name: z.string() });

/** It is stored in Redis as JSON, so it names its tables and columns, and takes their types from the schema. */
export const sharedRuleFormat = z.object({
  format: z.literal(1),
  /** A view has no rows, so only DDL concerns its rule. */
  relation: tableName,
  /** An update that changes none of these does nothing. Without them, any update counts. */
  columns: z.array(z.string()).optional(),
  /** What its guards are named for. With none, it has one guard for the whole table. */
  parts: z.array(z.object({ table: tableName, column: z.string(), byDate: z.boolean() })),
  ranged: z.boolean(),
  /** Set if the parts are not in the row. `joins` has all the tables that it reads. */
  lookup: z
    .object({
      sql: z.string(),
      inputs: z.array(z.string()),
      carried: z.array(z.string()),
      joins: z.array(tableName),
      via: z.array(tableName),
    })
    .optional(),
});

export type SharedRule = z.infer<typeof sharedRuleFormat>;

export function wholeRelation({ database, name }: TableName): SharedRule {
  return { format: 1, relation: { database, name }, parts: [], ranged: false };
}

/** The same text for equal rules, whatever the order of their fields. */
export function textOfRule(rule: SharedRule): string {
  return JSON.stringify(sharedRuleFormat.parse(rule));
}

export function cacheNameOf(rule: SharedRule): string {
  return `${SQL_CACHE}/${hashOf(textOfRule(rule))}`;
}

/** No cache of a config can have such a name. */
export function isSharedCache(name: string): boolean {
  return name.startsWith(`${SQL_CACHE}/`);
}

/** The name under which operators see a cache. All shared rules count as the listener's one cache. */
export function labelOf(name: string): string {
  return isSharedCache(name) ? SQL_CACHE : name;
}

export function tablesOfRule({ relation, parts, lookup }: SharedRule): TableName[] {
  return [relation, ...parts.map(({ table }) => table), ...(lookup?.joins ?? [])];
}

export function sharedCache(name: string): SharedCache {
  return { owner: "listener", name };
}

/** The definition of one of `FIXED_CACHES`. It depends on no table, so every process has the same. */
export function fixedDefinition(name: string): SharedDefinition {
  const id = hashOf(name);
  return { cache: sharedCache(name), id, layout: id, rules: [], names: [] };
}

/**
 * Resolves a rule against the schema, or gives undefined if it does not fit. The id is a hash of all the tables that it
 * involves. So a proxy whose own reading gives the tailer's id has analysed its shape against the tailer's schema.
 */
export async function defineShared(rule: SharedRule, catalog: Catalog): Promise<SharedDefinition | undefined> {
  const relations = new Map<string, Relation>();
  for (const name of tablesOfRule(rule)) {
    const relation = await catalog.relation(name);
    if (!relation) return undefined;
    relations.set(JSON.stringify([name.database, name.name]), relation);
  }
  const relationOf = ({ database, name }: TableName): Relation =>
    relations.get(JSON.stringify([database, name])) as Relation;
  const table = relationOf(rule.relation);
  const parts = allFound(rule.parts.map((part) => findColumn(relationOf(part.table), part.column)));
  const [columns, inputs] = [rule.columns, rule.lookup?.inputs].map((names = []) =>
    allFound(names.map((name) => findColumn(table, name))),
  );
  if (!parts || !columns || !inputs) return undefined;
  const kind: GuardKind = {
    ranged: rule.ranged,
    parts: parts.map(({ name, type }, at) => ({ label: name, type, byDate: rule.parts[at]?.byDate === true })),
  };
  if (!canNameGuards(kind)) return undefined;

  const target: Rule["target"] = rule.lookup
    ? { kind: "lookup", ...rule.lookup, inputs, guard: 0 }
    : { kind: "exact", columns: parts, guard: 0 };
  const direct = table.kind === "table" ? [{ table, target, why: "", when: [], columns: rule.columns && columns }] : [];
  const cascades = await findCascades(
    direct,
    catalog,
    (child, parent) => !parent.perSession && comparesAlike(child.type, parent.type),
  );
  if (cascades.unreadable.length > 0) return undefined;
  const involved = [...relations.values(), ...cascades.rules.map((each) => each.table)];
  const id = hashOf(JSON.stringify([textOfRule(rule), involved]));
  return {
    cache: sharedCache(cacheNameOf(rule)),
    id,
    layout: id,
    rules: [...direct, ...cascades.rules],
    names: [...new Map(involved.map((each) => [tableId(each), each])).values()],
    settings: catalog.settings,
    guarding: { kinds: [kind], dependencies: [] },
  };
}

/**
 * A stored rule outlives the schema under which it was made, so its columns may have other types by now:
 *   listener  registers "ranges of a" for `a > 5`, while `a` is an INT
 *   DDL       makes `a` a VARCHAR
 *   tailer    reads the rule again, and would have to find the range that holds 'abc'
 */
function canNameGuards({ parts, ranged }: GuardKind): boolean {
  return parts.every(({ type, byDate }, at) => {
    if (byDate) return type.kind === "date" || type.kind === "datetime";
    const isRange = ranged && at === parts.length - 1;
    return isRange ? isOrdered(type) : type.kind !== "opaque";
  });
}

function allFound(columns: readonly (Column | undefined)[]): Column[] | undefined {
  return columns.every((column) => column !== undefined) ? [...columns] : undefined;
}

function hashOf(text: string): string {
  return createHash("sha256").update(text).digest("hex").slice(0, 16);
}
