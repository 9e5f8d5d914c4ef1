// A definition's id and layout are part of the stored format. So all that goes into them is spelled out here, in a
// fixed order, and a change to this file empties the caches whose hashes it moves.

import { createHash } from "node:crypto";
import type { CacheConfig, OriginConfig } from "../../config/config.ts";
import { settingsThatMatter } from "../../schema/session-settings.ts";
import type { Catalog, Column, TableName, ValueType } from "../../schema/table.ts";
import { tableId, tablePattern } from "../../schema/table.ts";
import type { Definition, Rule } from "../definition.ts";
import type { Guarding } from "../guards/guards.ts";
import type { Param } from "../param.ts";
import type { Analysis } from "../query/analyse.ts";
import type { ParamUse } from "../query/facts.ts";
import { CASCADE_FLUSH } from "./cascades.ts";
import { kafkaSuffix, triggerSuffix } from "./released-suffixes.ts";

const TYPE_FIELDS =
  "kind bits unsigned precision scale zerofill fraction utcOffsetSeconds charset collation labels fixedLength why".split(
    " ",
  );

export interface Identified {
  readonly cache: CacheConfig;
  readonly params: readonly Param[];
  readonly rules: readonly Rule[];
  /** The rules of the cache's own tables, before any of them was narrowed to a collection's member. */
  readonly direct: readonly Rule[];
  /** The rules of the tables from which a foreign key cascades to the cache's own. */
  readonly cascades: readonly Rule[];
  readonly guarding: Guarding | undefined;
  readonly analysis: Analysis | undefined;
  readonly fields: readonly string[];
  readonly names: readonly TableName[];
  /**
   * Whether the cache has a Bloom filter. This is part of the id because a filter is complete only if every tailer that
   * covered the definition has added keys to it.
   */
  readonly filtered: boolean;
  /**
   * Whether the query's result can change with no write, and no `ttl` accepts that. Version 0.2 stored such results as
   * any others. The new id drops those entries, and has the keys of an app-owned cache swept.
   */
  readonly volatileWithoutTtl: boolean;
}

type OfColumn = (column: Column) => object;

export async function identify(identified: Identified, catalog: Catalog): Promise<Pick<Definition, "id" | "layout">> {
  const { rules, direct, cascades, fields, names } = identified;
  const withoutPlace: OfColumn = (column) => ({ ...ofColumn(column), index: undefined });
  const meanings = rules.map((rule) => ({ ...ofRule(rule, withoutPlace), table: undefined }));
  // Where a cascade leads is in the id. The layout only needs the columns of the table in which the cascade starts.
  const layouts = [...direct, ...cascades.map((rule) => ({ ...rule, target: CASCADE_FLUSH }))].map((rule) =>
    ofRule(rule, ofColumn),
  );
  return {
    id: hashOf([
      ...ofCache(identified, meanings, catalog),
      fields,
      [...new Set(names.map(tableId))].sort(),
      unlikeShards(names, rules),
    ]),
    layout: hashOf([...ofCache(identified, layouts, catalog), ...(await triggerSuffix(rules, catalog))]),
  };
}

/**
 * The layout does not say which shard has which columns. That is harmless while the binlog's rows tell them apart, so
 * shards are listed only if two that differ have columns of the same types.
 */
function unlikeShards(names: readonly TableName[], rules: readonly Rule[]): unknown[] {
  return names
    .filter((name) => tableId(name).includes("*"))
    .map(tablePattern)
    .flatMap((pattern) => {
      const shards = rules.map(({ table }) => table).filter((table) => pattern.test(tableId(table)));
      const count = (describe: (column: Column) => unknown): number =>
        new Set(shards.map(({ columns }) => JSON.stringify(columns.map(describe)))).size;
      const confusable = count(({ dataType }) => dataType) < count(ofColumn);
      return confusable ? shards.map((table) => [tableId(table), table.columns.map(ofColumn)]) : [];
    });
}

function hashOf(all: readonly unknown[]): string {
  return createHash("sha256").update(JSON.stringify(all)).digest("hex").slice(0, 16);
}

function ofCache(
  { cache, params, direct, guarding, analysis, filtered, volatileWithoutTtl }: Identified,
  ofRules: object[],
  catalog: Catalog,
): unknown[] {
  return [
    cache.name,
    cache.key.text,
    cache.query && ofQuery(cache, cache.query, analysis, catalog),
    cache.owner === "app"
      ? [cache.field?.text, cache.action, cache.envelope && pick(cache.envelope, ["data", "expiry"])]
      : [filtered, cache.origin && ofOrigin(cache.origin)],
    cache.watch.map(({ database, table, match }) => ({ database, name: table, match })),
    params.map(({ name, type, selects, list }) => ({ name, type: ofType(type), selects, list })),
    // Sharded tables that are alike count once, so that adding a shard changes neither hash.
    [...new Set(ofRules.map((rule) => JSON.stringify(rule)))].sort(),
    ...kafkaSuffix(cache, direct),
    ...(guarding ? [ofGuarding(guarding)] : []),
    ...(cache.owner === "app" && cache.type !== "string" ? [cache.type] : []),
    ...(volatileWithoutTtl ? ["volatile"] : []),
  ];
}

function ofQuery(cache: CacheConfig, query: string, analysis: Analysis | undefined, catalog: Catalog): unknown[] {
  const relations = analysis?.relations.map((relation) => (relation.kind === "view" ? relation.sql : relation.name));
  const style = pick(cache.style, ["names", "dates", "bigint"]);
  const opaque = analysis?.obscurity !== undefined;
  const views = analysis?.relations.flatMap((relation) => (relation.kind === "view" ? [relation.sql] : [])) ?? [];
  return [
    query,
    cache.result,
    style,
    catalog.database,
    catalog.timeZone,
    relations,
    // The remaining items are added only where they apply, so that they do not change the ids of other caches.
    ...settingsThatMatter(catalog.settings, opaque ? undefined : [query, ...views].join("\n")),
    ...(/\/\*M?!/.test(query) ? [`version ${catalog.dialect.server?.id}`] : []),
    ...(opaque ? ["flushed by any view"] : []),
  ];
}

function ofGuarding({ kinds, dependencies }: Guarding): unknown[] {
  const ofUse = (use: ParamUse | undefined): unknown => use && [use.name, use.encoding];
  return [
    kinds.map(({ parts, ranged }) => [ranged, parts.map(({ label, type, byDate }) => [label, ofType(type), byDate])]),
    dependencies.map(({ kind, equals, from, to }) => [kind, equals.map(ofUse), ofUse(from), ofUse(to)]),
  ];
}

function ofOrigin({ url, headers, emptyStatuses, emptyBody, errorBody }: OriginConfig): object {
  return {
    url: pick(url, ["text", "literals", "slots", "params"]),
    headers: Object.keys(headers),
    emptyStatuses,
    emptyBody,
    errorBody,
  };
}

function ofRule({ table, target, operations, columns, when }: Rule, describe: OfColumn): object {
  const start = { table: table.columns.map(describe), target: ofTarget(target, describe) };
  const used = columns?.map(describe);
  const conditions = when.map(({ column, values }) => ({ column: describe(column), values }));
  return operations
    ? { ...start, operations, columns: used, when: conditions }
    : { ...start, when: conditions, columns: used };
}

function ofTarget(target: Rule["target"], describe: OfColumn): object {
  switch (target.kind) {
    case "exact":
      return { kind: "exact", columns: target.columns.map(describe), guard: target.guard };
    case "lookup": {
      const { sql, inputs, carried, via, guard } = target;
      return { kind: "lookup", sql, inputs: inputs.map(describe), carried, via: via.map(ofTableName), guard };
    }
    case "flush":
      return { kind: "flush", reason: target.reason };
  }
}

function ofTableName({ database, name }: TableName): object {
  return { database, name };
}

function ofColumn({ name, index, dataType, columnType, type, generated }: Column): object {
  return { name, index, dataType, columnType, type: ofType(type), generated };
}

function ofType(type: ValueType): object {
  return pick(type, TYPE_FIELDS);
}

/**
 * Copies the fields in the given order, which fixes their order in JSON. JSON leaves out those that the object lacks.
 */
function pick(object: object, fields: readonly string[]): object {
  return Object.fromEntries(fields.map((field) => [field, Reflect.get(object, field)]));
}
