import type { CacheConfig } from "../config/config.ts";
import { hasErrors, type Problem } from "../runtime/problem.ts";
import { type Catalog, type TableName, tableId, tablePattern } from "../schema/table.ts";
import {
  type AppDefinition,
  type Coverable,
  type Definition,
  isAppOwned,
  isServed,
  isShared,
  type Rule,
  type ServedDefinition,
} from "./definition.ts";
import { type Resolved, resolve } from "./resolve.ts";
import { TableIndex } from "./table-index.ts";

/** A cache that depends on a table. It has no rules if the table was not there when the plan was made. */
export interface Watcher<Kind extends Coverable = Definition> {
  readonly definition: Kind;
  readonly rules: readonly Rule[];
}

/** Which caches a statement can concern. */
export type Reach =
  | { readonly kind: "tables"; readonly tables: readonly TableName[] }
  | { readonly kind: "database"; readonly database: string }
  /** Those that may read more than they name. */
  | { readonly kind: "opaque" }
  | { readonly kind: "all" };

/**
 * All caches of a config, resolved against the schema. A plan never changes. The tailer's own plan is a `Plan<Coverable>`,
 * which also has what it covers for the MySQL listener.
 */
export class Plan<Kind extends Coverable = Definition> {
  readonly caches: readonly Resolved<Kind>[];
  /** The definitions that a tailer can cover. */
  readonly definitions: readonly Kind[];
  /** Those, and the last definition of each cache that no longer fits the schema, under which its reads bypass. */
  readonly all: readonly Kind[];
  /** The served caches among `all`. */
  readonly served: readonly ServedDefinition[];
  /** Those of them that have a Bloom filter. */
  readonly withBloom: readonly ServedDefinition[];
  /** The caches that have an error. */
  readonly broken: readonly Resolved<Kind>[];
  readonly #byName: ReadonlyMap<string, Resolved<Kind>>;
  readonly #watchers = new WeakMap<TableName, readonly Watcher<Kind>[]>();
  #byTable: TableIndex<Resolved<Kind>> | undefined;
  #databases: readonly string[] | undefined;

  constructor(caches: readonly Resolved<Kind>[]) {
    this.caches = caches;
    this.definitions = caches.map(({ definition }) => definition).filter((each) => each !== undefined);
    this.all = caches.map(({ usable }) => usable).filter((each) => each !== undefined);
    this.served = this.all.flatMap((definition) => (isServed(definition) ? [definition] : []));
    this.withBloom = this.served.filter(({ cache }) => cache.bloom);
    this.broken = caches.filter(({ problems }) => hasErrors(problems));
    this.#byName = new Map(caches.map((resolved) => [resolved.cache.name, resolved]));
  }

  /** `earlier` is the plan that the caches had before the schema or the config changed. */
  static async derive(caches: readonly CacheConfig[], catalog: Catalog, earlier?: Plan): Promise<Plan> {
    const resolved: Resolved[] = [];
    for (const cache of caches) resolved.push(await resolve(cache, catalog, earlier?.resolved(cache.name)));
    return new Plan(resolved);
  }

  get problems(): Problem[] {
    return this.caches.flatMap(({ problems }) => problems);
  }

  /** The databases of all the tables that the caches depend on, and the patterns for them. */
  get databases(): readonly string[] {
    const tablesOf = ({ names, rules }: Kind): TableName[] => [...names, ...rules.map(({ table }) => table)];
    this.#databases ??= [...new Set(this.all.flatMap(tablesOf).map(({ database }) => database))];
    return this.#databases;
  }

  /** A plan in which these take the place of the caches of their names. */
  with(changed: readonly Resolved<Kind>[]): Plan<Kind> {
    if (changed.length === 0) return this;
    const byName = new Map(changed.map((resolved) => [resolved.cache.name, resolved]));
    return new Plan(this.caches.map((resolved) => byName.get(resolved.cache.name) ?? resolved));
  }

  resolved(cache: string): Resolved<Kind> | undefined {
    return this.#byName.get(cache);
  }

  servedNamed(cache: string): ServedDefinition | undefined {
    const definition = this.resolved(cache)?.usable;
    return definition && isServed(definition) ? definition : undefined;
  }

  appOwnedNamed(cache: string): AppDefinition | undefined {
    const definition = this.resolved(cache)?.usable;
    return definition && isAppOwned(definition) ? definition : undefined;
  }

  /** The caches that a row of this table can concern. */
  watchers(table: TableName): readonly Watcher<Kind>[] {
    let watchers = this.#watchers.get(table);
    if (!watchers) {
      const id = tableId(table);
      watchers = this.reachedBy({ kind: "tables", tables: [table] }).flatMap(({ definition }) => {
        const rules = definition?.rules.filter((rule) => tableId(rule.table) === id) ?? [];
        // A shared rule also names the tables that its lookup reads. Their rows have rules of their own.
        return definition && (rules.length > 0 || !isShared(definition)) ? { definition, rules } : [];
      });
      this.#watchers.set(table, watchers);
    }
    return watchers;
  }

  reachedBy(reach: Reach): readonly Resolved<Kind>[] {
    switch (reach.kind) {
      case "tables":
        this.#byTable ??= indexByTable(this.caches);
        return this.#byTable.find(reach.tables);
      case "database": {
        const id = tableId({ database: reach.database, name: "" });
        return this.caches.filter(({ names }) =>
          names.some((name) => tablePattern({ database: name.database, name: "" }).test(id)),
        );
      }
      case "opaque":
        // What a broken cache would read is not known either.
        return this.caches.filter(({ definition }) => !definition || (!isShared(definition) && definition.opaque));
      case "all":
        return this.caches;
    }
  }
}

function indexByTable<Kind extends Coverable>(caches: readonly Resolved<Kind>[]): TableIndex<Resolved<Kind>> {
  const index = new TableIndex<Resolved<Kind>>();
  for (const resolved of caches) for (const name of resolved.names) index.add(name, resolved);
  return index;
}
