import type { AppCache, CacheConfig, ServedCache } from "../config/config.ts";
import type { SessionSettings } from "../drivers/mysql/settings.ts";
import type { FlushReason, Operation } from "../schema/change.ts";
import type { Column, Table, TableName, ValueType } from "../schema/table.ts";
import type { Select } from "../sql/select.ts";
import type { Filter } from "./filter.ts";
import type { Guarding } from "./guards/guards.ts";
import type { Param } from "./param.ts";

/** The key is in the row. There is one column for each selecting parameter. */
export interface Exact {
  readonly kind: "exact";
  readonly columns: readonly Column[];
  /** The kind of guard that the columns name instead, if the cache has guards. */
  readonly guard?: number;
  /**
   * The column whose value picks the variants to remove, by the definition's `narrowing`, or the one member of a collection
   * to read again. Without it, the change concerns them all.
   */
  readonly narrowedBy?: Column;
}

/** The keys are the result of a query, whose columns are named after the selecting parameters. */
export interface Lookup {
  readonly kind: "lookup";
  readonly sql: string;
  /** The column of the changed row behind each `?`, and then behind each of `carried`. */
  readonly inputs: readonly Column[];
  /** The parameters that the row holds itself, and that the query therefore does not give. */
  readonly carried: readonly string[];
  /** The tables that the query reads, without those whose rows are known to hold the whole key. */
  readonly via: readonly TableName[];
  /** The kind of guard that the results name instead, if the cache has guards. They are then named by their positions. */
  readonly guard?: number;
}

export interface Flush {
  readonly kind: "flush";
  readonly reason: FlushReason;
}

export interface Condition {
  readonly column: Column;
  readonly values: readonly (string | null)[];
}

/** What a change to a row of one table does to one cache. */
export interface Rule {
  readonly table: Table;
  readonly target: Exact | Lookup | Flush;
  /** One sentence for an operator. */
  readonly why: string;
  /** Undefined for all. */
  readonly operations?: readonly Operation[];
  /** An update that changes none of these does nothing. Undefined for all. */
  readonly columns?: readonly Column[];
  readonly when: readonly Condition[];
  /** What the query's constants say. An image of a row that fails it does nothing. */
  readonly filter?: Filter;
}

/** A range whose ends are parameters that pick a variant. An undefined end is open. */
export interface Narrowing {
  readonly from: string | undefined;
  readonly to: string | undefined;
  /** That of the column in the range. */
  readonly type: ValueType;
  readonly byDate: boolean;
}

/** The name under which a collection's member is a parameter. */
export const MEMBER = "cachetail_member";

/** How some members of a collection are read without the others. */
export interface Members {
  /** It has the key's parameters, and the list `MEMBER`. */
  readonly select: Select;
  readonly type: ValueType;
}

/** A table that has a row for every key whose result is not empty. There is one column for each selecting parameter. */
export interface KeySource {
  readonly table: Table;
  readonly columns: readonly Column[];
}

/** What the tailer needs of anything that it covers. */
interface CoverableOf<Cache> {
  /** A hash of all that decides the cache's values and keys. */
  readonly id: string;
  /** A hash of that, and of all the columns of its tables in their order, which decides how the binlog's rows are read. */
  readonly layout: string;
  readonly cache: Cache;
  readonly rules: readonly Rule[];
  /** The tables, views and patterns whose DDL concerns the cache. */
  readonly names: readonly TableName[];
  /** Set if changes delete guards, and not entries. An app-owned cache has no guards. */
  readonly guarding?: Guarding;
  /** The settings of the connection that read the schema. The cache's `select` runs under them. */
  readonly settings?: SessionSettings;
}

/** A cache of the config also has keys, and a query that readers run. */
interface DefinitionOf<Cache extends CacheConfig> extends CoverableOf<Cache> {
  /** In the key's order. */
  readonly params: readonly Param[];
  /** Undefined for a cache without a query. */
  readonly select: Select | undefined;
  /** The names of a row's fields. */
  readonly fields: readonly string[];
  /** Every word of its SQL, that of views and lookups included. Undefined if that does not tell all that it reads. */
  readonly words: ReadonlySet<string> | undefined;
  /** Whether the query may read more than it names, as through a stored function. */
  readonly opaque: boolean;
  /** Set if the query's result can change with no write, as with `NOW()`. */
  readonly volatile?: true;
  /** The offset of the zone in which queries run, if it is fixed. */
  readonly utcOffsetSeconds: number | undefined;
  readonly keySource: KeySource | undefined;
  /** Only a served cache without guards can have this. */
  readonly narrowing?: Narrowing;
  /** Set for a collection whose query can give single members. */
  readonly members?: Members;
}

export type ServedDefinition = DefinitionOf<ServedCache>;
export type AppDefinition = DefinitionOf<AppCache>;

/** A cache of the config, resolved against the schema. */
export type Definition = ServedDefinition | AppDefinition;

/** A name under which the tailer covers something for the MySQL listener. It is in no config. */
export interface SharedCache {
  readonly owner: "listener";
  readonly name: string;
}

/** A shared rule, or one of the listener's fixed caches. It has a generation and perhaps guards, but no keys and no query. */
export type SharedDefinition = CoverableOf<SharedCache>;

/** Anything that the tailer can cover. */
export type Coverable = Definition | SharedDefinition;

export function isServed(definition: Coverable): definition is ServedDefinition {
  return definition.cache.owner === "cachetail";
}

export function isAppOwned(definition: Coverable): definition is AppDefinition {
  return definition.cache.owner === "app";
}

export function isShared(definition: Coverable): definition is SharedDefinition {
  return definition.cache.owner === "listener";
}

/** What a batch holds for the values that a rule has led to. */
export function keyOfTarget({ guard }: Exact | Lookup, values: readonly string[]): readonly string[] {
  return guard === undefined ? values : [String(guard), ...values];
}
