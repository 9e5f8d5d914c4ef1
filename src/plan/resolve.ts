import { isDeepStrictEqual } from "node:util";
import type { CacheConfig } from "../config/config.ts";
import { isOutage } from "../drivers/mysql/errors.ts";
import { failure, messageWithoutValues, type Problem } from "../runtime/problem.ts";
import { type Catalog, TableLocked, type TableName, tableId } from "../schema/table.ts";
import { type Coverable, type Definition, isShared } from "./definition.ts";
import { derive } from "./derive/derive.ts";

/** One cache, as one reading of the schema found it. */
export interface Resolved<Kind extends Coverable = Definition> {
  readonly cache: Kind["cache"];
  /** What a tailer can cover. A served cache with an error has none. */
  readonly definition: Kind | undefined;
  /** That, or else the last definition that the cache had, under which its reads go to MySQL. */
  readonly usable: Kind | undefined;
  /** The tables, views and patterns whose DDL concerns the cache, also while it is broken. */
  readonly names: readonly TableName[];
  readonly problems: readonly Problem[];
  /** Whether a lock on a table, or an error, kept the schema from being read. That says nothing against an earlier reading. */
  readonly locked: boolean;
}

/** `earlier` is what the cache was before the schema changed. */
export async function resolve(cache: CacheConfig, catalog: Catalog, earlier?: Resolved): Promise<Resolved> {
  try {
    const derived = await derive(cache, catalog, earlier?.usable?.params);
    return { ...derived, cache, usable: derived.definition ?? earlier?.usable, locked: false };
  } catch (error) {
    if (isOutage(error)) throw error;
    const problems = [whyUnread(cache.where, error)];
    return {
      cache,
      definition: undefined,
      usable: earlier?.usable,
      names: earlier?.names ?? [],
      problems,
      locked: true,
    };
  }
}

/** An error in reading one cache's schema is that cache's problem. Thrown on, it would end the reading of the others. */
export function whyUnread(where: string, error: unknown): Problem {
  if (!(error instanceof TableLocked))
    return failure("schema-unread", where, `Its schema could not be read: ${messageWithoutValues(error)}`);
  const fix = "End the transaction or the DDL that holds the lock. SHOW PROCESSLIST lists who waits.";
  return failure("table-locked", where, error.message, fix);
}

/** Why the cache does not fit the schema, if it does not. It leaves out what MySQL quotes of the query, so a reader may see it. */
export function whyBroken({ problems }: Resolved): string | undefined {
  return problems.find(({ severity }) => severity === "error")?.message.replace(/ near '.*/s, ".");
}

/** The same reading for the cache as a reloaded file has it. The two must not differ in what decides values and keys. */
export function withConfig(resolved: Resolved<Coverable>, cache: CacheConfig): Resolved {
  const renew = (old: Coverable | undefined): Definition | undefined => old && ({ ...old, cache } as Definition);
  const definition = renew(resolved.definition);
  return { ...resolved, cache, definition, usable: definition ?? renew(resolved.usable) };
}

/** Whether two readings of a cache lead to the same keys, values and messages. */
export function isSameReading(one: Resolved<Coverable>, other: Resolved<Coverable> | undefined): boolean {
  const summary = ({ definition, problems }: Resolved<Coverable>): unknown => [
    definition?.id,
    definition?.layout,
    definition?.rules.map(({ table }) => [tableId(table), table.logging]),
    definition?.settings,
    definition && !isShared(definition) && definition.volatile,
    problems,
  ];
  return other !== undefined && isDeepStrictEqual(summary(one), summary(other));
}
