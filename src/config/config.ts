import type { Address } from "../drivers/address.ts";
import type { KafkaLogin } from "../drivers/kafka/kafkajs.ts";
import type { MysqlLogin } from "../drivers/mysql/connect-options.ts";
import type { RedisConfig } from "../drivers/redis/client.ts";
import type { LogConfig } from "../runtime/log.ts";
import type { Template } from "./template.ts";

/** A validated config file, with defaults applied and durations in milliseconds. */
export interface Config {
  readonly mysql: MysqlConfig;
  readonly redis: RedisConfig;
  /** Starts every key that cachetail keeps for itself. */
  readonly prefix: string;
  /** The Redis that holds second deletes. The same object as `redis` unless the file names another. */
  readonly queue: RedisConfig;
  readonly kafka: KafkaConfig | undefined;
  readonly http: HttpConfig;
  readonly resp: Listener | undefined;
  readonly sql: SqlConfig | undefined;
  /** Undefined when off. */
  readonly audit: { readonly rate: number; readonly repair: boolean } | undefined;
  readonly workers: number;
  readonly log: LogConfig;
  readonly maxStalenessMs: number;
  /** 0 turns the near cache off. */
  readonly nearCacheBytes: number;
  /** Tests for the keys that nothing may touch. */
  readonly protects: (key: string) => boolean;
  /** Keys that sweeps look at in a second. */
  readonly sweepRate: number;
  readonly caches: readonly CacheConfig[];
}

export interface MysqlConfig extends MysqlLogin {
  readonly replicas: readonly MysqlLogin[];
  readonly replicaWaitMs: number;
  readonly poolSize: number;
  readonly queueLimit: number;
  readonly queryTimeoutMs: number;
}

export type CdcFormat = "canal" | "debezium" | "maxwell";

export interface KafkaConfig extends KafkaLogin {
  /** The topics to publish to. `tables` are the patterns of those that go to `canal`. */
  readonly publish:
    | {
        readonly relay: string | undefined;
        readonly canal: string | undefined;
        readonly tables: readonly TablePattern[];
      }
    | undefined;
  /** Set when changes come from Kafka, and not from the binlog. */
  readonly consume: { readonly format: "relay" | CdcFormat; readonly topics: readonly string[] } | undefined;
}

export interface Listener {
  readonly listen: Address;
  readonly tls?: ListenerTls;
  /** What reads need. */
  readonly token?: string;
}

export interface HttpConfig extends Listener {
  /** What a request needs to change anything. It allows reads too. */
  readonly adminToken?: string;
}

/** A listener's certificate, followed by any intermediate ones, and its private key, as PEM text. */
export interface ListenerTls {
  readonly cert: string;
  readonly key: string;
}

/** The MySQL listener. */
export interface SqlConfig {
  readonly listen: Address;
  readonly tls: ListenerTls | undefined;
  /** Who may log in. Undefined for anyone. */
  readonly users: readonly SqlUser[] | undefined;
  /** The users for whom the client certificate of `mysql.tls` is shown to MySQL. Undefined for nobody. */
  readonly lendCertificateTo: readonly SqlUser[] | undefined;
  readonly consistency: "own-writes" | "strong" | "bounded";
  readonly ttlMs: number;
  /** The tables whose reads always go to MySQL. */
  readonly never: readonly TablePattern[];
  readonly readOnlyTransactions: boolean;
  readonly observe: boolean;
  readonly stepAside: boolean;
  /** How long a stop waits for connections to leave with no statement failing. */
  readonly drainMs: number;
  /** For each process. */
  readonly maxConnections: number;
}

export interface SqlUser {
  readonly name: string;
  /** Where the user's clients may be. Undefined for anywhere. */
  readonly networks: readonly Network[] | undefined;
}

export interface Network {
  readonly address: string;
  readonly prefixBits: number;
  readonly family: "ipv4" | "ipv6";
}

/** A database and a table, in each of which `*` stands for any run of characters. */
export interface TablePattern {
  readonly database: string;
  readonly name: string;
}

export interface WatchConfig {
  /** `file:line:column path`, for problems found against the database. */
  readonly where: string;
  /** Defaults to the database of `mysql.url`. Here and in `table`, a `*` stands for any run of characters. */
  readonly database: string;
  readonly table: string;
  /** A regular expression for the whole of `database.table`. With it, both of those are `*`. */
  readonly match?: string | undefined;
  /** Parameter to column, for those not taken from the column of their own name. */
  readonly params: Readonly<Record<string, string>>;
  readonly flush: boolean;
  /** The columns whose change matters. Undefined when the file does not say. */
  readonly columns: readonly string[] | undefined;
  /** Column to the values that it may have, as typed. A row counts when every column matches. */
  readonly when: Readonly<Record<string, readonly (string | null)[]>>;
  /** A SELECT whose `:name`s are columns of the changed row and whose result columns are the key's parameters. */
  readonly lookup: string | undefined;
}

interface CacheBase {
  /** `file:line:column path`, for problems found against the database. */
  readonly where: string;
  readonly name: string;
  readonly key: Template;
  /** Empty when the file gives none. */
  readonly watch: readonly WatchConfig[];
  /** The most keys that one row's lookup may yield before the cache is flushed instead. */
  readonly fanOut: number;
  /** The program whose messages invalidate the cache, unless the binlog or a relay does. */
  readonly cdcFormat: CdcFormat | undefined;
}

/** How rows are written as JSON. */
export interface RowStyle {
  readonly names: "column" | "camelCase";
  readonly dates: "text" | "iso" | "epochMs";
  readonly bigint: "number" | "string";
}

export type BodyPattern = Readonly<Record<string, string | boolean | null>>;

export interface OriginConfig {
  /** Its parameters are the key's, in the key's order. */
  readonly url: Template;
  readonly headers: Readonly<Record<string, string>>;
  readonly emptyStatuses: readonly number[];
  /** Dotted paths into the body, and the values, as typed, that together mean "no such row". */
  readonly emptyBody: BodyPattern | undefined;
  /** The same for a failure that comes with status 200. */
  readonly errorBody: BodyPattern | undefined;
}

interface FilledCache extends CacheBase {
  readonly query: string | undefined;
  readonly result: "row" | "rows";
  readonly style: RowStyle;
  /** Undefined when turned off. */
  readonly secondDeleteMs: number | undefined;
}

/** It has either a query or an origin. */
export interface ServedCache extends FilledCache {
  readonly owner: "cachetail";
  readonly origin: OriginConfig | undefined;
  readonly ttlMs: number;
  readonly emptyTtlMs: number;
  /** Whether the file sets `ttl`. Its author then accepts that a volatile query's result gets that old. */
  readonly ttlIsGiven?: boolean;
  readonly emptyTtlIsGiven?: boolean;
  readonly logicalExpiry: boolean;
  readonly lock: Template | undefined;
  readonly lockWaitMs: number;
  readonly bloom: boolean;
  readonly whenBehind: "bypass" | "stale";
  /** 0 for never. */
  readonly staleIfErrorMs: number;
  /** The parameters that stand for several values. */
  readonly lists: readonly string[];
  /** The parameters of an origin that only pick a variant, and that a `watch` therefore need not bind. */
  readonly variants: readonly string[];
  /** 0 for at once. */
  readonly invalidateEveryMs: number;
}

/** The names of the two fields of an object in which an application wraps its values. */
export interface Envelope {
  readonly data: string;
  readonly expiry: string;
}

export type CollectionKind = "list" | "set" | "zset" | "geo" | "hash";
export type ValueKind = "string" | CollectionKind;

export interface AppCache extends FilledCache {
  readonly owner: "app";
  /** Set when values are fields of a hash. It has the same `params` as `key`: those of both. */
  readonly field: Template | undefined;
  /** Whether `key` stands for all keys that begin with it. */
  readonly prefix: boolean;
  readonly action: "delete" | "expire" | "rebuild";
  readonly type: ValueKind;
  readonly envelope: Envelope | undefined;
  /** For the envelope if there is one, and else for the key. 0 leaves a key the TTL that it has. */
  readonly ttlMs: number;
  readonly sweep: boolean;
  /** The channel on which its invalidations are published. */
  readonly publish?: string;
}

export type CacheConfig = ServedCache | AppCache;

export function listsOf(cache: CacheConfig): readonly string[] {
  return cache.owner === "cachetail" ? cache.lists : [];
}

/** Set when changes come from another program, which cannot vouch for how recent they are. */
export function cdcFormatOf({ kafka }: Pick<Config, "kafka">): CdcFormat | undefined {
  const format = kafka?.consume?.format;
  return format === "relay" ? undefined : format;
}

/** Whether any cache needs the queue of second deletes. */
export function hasSecondDeletes({ caches }: Config): boolean {
  return caches.some((cache) => cache.secondDeleteMs !== undefined);
}
