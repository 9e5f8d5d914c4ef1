import type { CacheConfig } from "../../config/config.ts";
import { SQL_CACHE } from "../../config/sql.ts";
import type { CurrentSnapshot } from "../../database/planner.ts";
import { type AppDefinition, isServed } from "../../plan/definition.ts";
import { ReadError } from "../../read/read-error.ts";
import type { Problem } from "../../runtime/problem.ts";
import type { TableName } from "../../schema/table.ts";
import { AppHandle, type AppHandleParts } from "./app-owned.ts";
import type { CacheHandle, NamedKey, Purgeable } from "./handle.ts";
import { listenerHandle } from "./listener.ts";
import { ServedHandle, type ServedHandleParts } from "./served.ts";

/** So many patterns are listed when a key matches none. */
const MAX_LISTED_PATTERNS = 10;

/** One key of one cache. */
export interface CacheKey extends NamedKey {
  readonly cache: CacheHandle;
}

/** Finds the caches of the current plan, by name or by key. */
export class CacheDirectory {
  readonly #planner: CurrentSnapshot;
  readonly #servedParts: ServedHandleParts;
  readonly #appParts: AppHandleParts;

  constructor(planner: CurrentSnapshot, servedParts: ServedHandleParts, appParts: AppHandleParts) {
    this.#planner = planner;
    this.#servedParts = servedParts;
    this.#appParts = appParts;
  }

  /** The caches of the config. */
  get all(): CacheHandle[] {
    return this.#planner.current.plan.all.map((definition) =>
      isServed(definition) ? new ServedHandle(definition, this.#servedParts) : this.appOwned(definition),
    );
  }

  /** The caches of the config, and that of the MySQL listener if there is one. */
  get purgeable(): Purgeable[] {
    return this.#planner.current.config.sql ? [...this.all, listenerHandle(this.#servedParts.state)] : this.all;
  }

  get names(): string[] {
    return this.all.map(({ definition }) => definition.cache.name);
  }

  appOwned(definition: AppDefinition): AppHandle {
    return new AppHandle(definition, this.#appParts);
  }

  named(name: string): CacheHandle | undefined {
    return this.all.find(({ definition }) => definition.cache.name === name);
  }

  /** The caches that a write to the table can concern. Any query of the MySQL listener may read it. */
  onTable(table: TableName): Purgeable[] {
    const { plan, config } = this.#planner.current;
    const names = new Set(plan.reachedBy({ kind: "tables", tables: [table] }).map(({ cache }) => cache.name));
    if (config.sql) names.add(SQL_CACHE);
    return this.purgeable.filter(({ definition }) => names.has(definition.cache.name));
  }

  /** That of `mysql.url`. */
  get database(): string {
    return this.#planner.current.config.mysql.database;
  }

  /** Undefined if the config has no cache of this name. */
  problemsOf(name: string): readonly Problem[] | undefined {
    return this.#planner.current.plan.resolved(name)?.problems;
  }

  /**
   * Every cache and reading that fits a key as its template spells it. White space around the key may be part of a text
   * parameter, or may have been pasted along with it, so the key is read both with it and without. Throws if nothing fits.
   */
  atKey(typed: string): CacheKey[] {
    const found = [...new Set([typed, typed.trim()])].flatMap((key) =>
      this.all.flatMap((cache) => cache.valuesOfKey(key).map((values) => ({ cache, key, values }))),
    );
    if (found.length > 0) return found;
    const message = "The key matches no cache, or a parameter in it does not fit its column.";
    throw new ReadError("no-such-cache", `${message} ${this.#describePatterns(typed.trim())}`);
  }

  /** Those that start as the key does come first. */
  #describePatterns(key: string): string {
    const { caches } = this.#planner.current.config;
    if (caches.length === 0) return "No cache of this config has keys.";
    const isNear = ({ key: { literals } }: CacheConfig): number => Number(key.startsWith(literals[0] ?? ""));
    const patterns = caches
      .toSorted((a, b) => isNear(b) - isNear(a))
      .slice(0, MAX_LISTED_PATTERNS)
      .map((cache) =>
        cache.owner === "app" && cache.field ? `${cache.key.text} ${cache.field.text}` : cache.key.text,
      );
    const more = caches.length - patterns.length;
    return `The patterns are ${patterns.join(", ")}${more > 0 ? `, and ${more} more` : ""}.`;
  }
}
