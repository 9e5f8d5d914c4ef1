import type { Template } from "./template.ts";

/** A validated config file, with defaults applied and durations in milliseconds. */
export interface Config {
  readonly mysql: MysqlConfig;
  readonly redis: RedisConfig;
  /** Starts every key that cachetail keeps for itself. */
  readonly prefix: string;
  /** The Redis that holds second deletes. The same object as `redis` unless the file names another. */
  readonly queue: RedisConfig;
  readonly http: HttpConfig;
  readonly log: LogConfig;
  readonly maxStalenessMs: number;
  readonly caches: readonly CacheConfig[];
}

export interface Address {
  readonly host: string;
  readonly port: number;
}

/** PEM text. The server's certificate and name are always verified, against `ca` or else the system's roots. */
export interface TlsConfig {
  readonly ca?: string;
  readonly cert?: string;
  readonly key?: string;
}

export interface MysqlConfig extends Address {
  readonly user: string;
  readonly password: string;
  readonly database: string;
  readonly tls?: TlsConfig;
  /** An offset such as `+08:00`. Without it, queries run in the server's zone. */
  readonly timeZone?: string;
  readonly poolSize: number;
  readonly queueLimit: number;
  readonly queryTimeoutMs: number;
}

export interface RedisConfig extends Address {
  readonly username?: string;
  readonly password?: string;
  readonly db: number;
  readonly tls?: TlsConfig;
}

export interface HttpConfig {
  readonly listen: Address;
  /** The bearer token that reads need. */
  readonly token?: string;
}

export interface LogConfig {
  readonly level: "error" | "warn" | "info" | "debug";
  readonly format: "auto" | "json" | "text";
}

export interface WatchConfig {
  /** `file:line:column path`, for problems found against the database. */
  readonly where: string;
  /** Defaults to the database of `mysql.url`. */
  readonly database: string;
  /** A name, in which `*` stands for any run of characters. */
  readonly table: string;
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
}

export interface ServedCache extends CacheBase {
  readonly owner: "cachetail";
  readonly query: string;
  readonly result: "row" | "rows";
  readonly ttlMs: number;
  readonly emptyTtlMs: number;
}

export interface AppCache extends CacheBase {
  readonly owner: "app";
  /** Undefined when turned off. */
  readonly secondDeleteMs: number | undefined;
}

export type CacheConfig = ServedCache | AppCache;
