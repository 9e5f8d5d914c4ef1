import type { Coverable, Definition } from "../../plan/definition.ts";
import type { Invalidation } from "../../runtime/api-types.ts";
import type { Comparison, Difference } from "../../store/compare/values.ts";

/** What Redis holds for one key. */
export interface Held {
  /** Undefined for "no such row", and for a value that must not be shown. */
  readonly value: string | undefined;
  readonly ageMs?: number;
  readonly expiresInMs?: number;
}

/** One cached value for the audit. */
export interface Subject {
  readonly key: string;
  /** Compares it with its source. Undefined when it is gone or expired, or in a form that cannot be compared. */
  compare(how: Comparison): Promise<Difference[] | undefined>;
  repair(): Promise<void>;
}

/** A key as an operator writes it, and its parameters. */
export interface NamedKey {
  readonly key: string;
  readonly values: readonly string[];
}

export type PurgeAction = "flush" | "delete" | "expire" | "rebuild";

/** What is needed to purge a cache as a whole. */
export interface Purgeable {
  readonly definition: Coverable;
  /** Whether its values are stored and served only while a tailer covers its definition. */
  readonly needsTailer: boolean;
  readonly purgeActions: { readonly ofAll: PurgeAction };
  purgeAll(): Promise<void>;
}

/**
 * What an operator can do with one cache of the config.
 * There is one implementation for each kind of cache, so that the commands need not tell them apart.
 * `values` are always those of all the key's parameters, canonical and in the key's order.
 */
export interface CacheHandle extends Purgeable {
  readonly definition: Definition;
  /** Whether an application writes its values, in a form of its own and with no stamp that tells one from the next. */
  readonly writtenByApplication: boolean;
  /** Whether there is a query or an origin to compare its values with. */
  readonly auditable: boolean;
  readonly purgeActions: { readonly ofKey: PurgeAction; readonly ofAll: PurgeAction };
  /** Stores one key's value ahead of its readers. Undefined if only the application can. */
  readonly warm: ((values: readonly string[]) => Promise<"filled" | "cached">) | undefined;

  /** Each way in which a key, as an operator types it, can be one of this cache's. */
  valuesOfKey(key: string): string[][];
  /**
   * The cached keys that a key with a star stands for, or "unlisted" if finding them would take a scan of Redis.
   * Undefined for a single key.
   */
  keysUnder(values: readonly string[]): Promise<NamedKey[] | "unlisted" | undefined>;
  /** The first of the cache's invalidations of single keys that concerns this key. */
  firstToReach(values: readonly string[], items: readonly Invalidation[]): Promise<Invalidation | undefined>;
  held(values: readonly string[]): Promise<Held | undefined>;
  /** Where the key's value differs from its source right now. Undefined as for `Subject.compare`. */
  differingFields(values: readonly string[]): Promise<string[] | undefined>;
  purgeKey(values: readonly string[]): Promise<void>;
  /** Its values in Redis, and any that must be there and are not: one list, often empty, for each step of a scan. */
  subjects(): AsyncGenerator<Subject[]>;
}
