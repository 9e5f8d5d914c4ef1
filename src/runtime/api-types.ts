// What commands and routes give as JSON. The status page shares these types, so they depend on no other folder.
import type { Problem } from "./problem.ts";

export type ReadOutcome = "hit" | "miss" | "bypass" | "stale" | "error";
export type ReadCounts = Record<ReadOutcome, number>;

/** The change behind an invalidation, as far as it is known. */
export interface CauseSummary {
  readonly table: string | null;
  /** `insert`, `update`, `delete`, `purge`, or the first word of DDL, such as `truncate`. */
  readonly operation: string | null;
  readonly transaction: string | null;
}

/** One invalidation in an operator's terms. As JSON it is what `tail --json` prints and the journal stores. */
export interface Invalidation extends CauseSummary {
  /** When it was handled, in ms since 1970. */
  readonly at: number;
  readonly cache: string;
  /** Set for a flush of only a part of the MySQL listener's cache, such as "results from shop.post". */
  readonly part?: string;
  /** Null for a flush. */
  readonly key: string | null;
  readonly flush: { readonly reason: string; readonly detail: string } | null;
  /** The changed row's values that led to the key. A purge, a very long key and an earlier release have none. */
  readonly values?: readonly string[];
  /** Set if `key` describes a guard, on which any number of keys may depend. */
  readonly byGuard?: true;
}

/**
 * Stands in the journal for keys of one cache that were invalidated but not recorded. Its origin is that of the last of
 * them. An earlier release tells only the time.
 */
export interface Gap extends Partial<CauseSummary> {
  readonly at: number;
  readonly skipped: true;
  readonly cache?: string;
  readonly count?: number;
}

/** The end of the journal, newest first. */
export interface Recent {
  readonly invalidations: readonly Invalidation[];
  readonly gaps: readonly Gap[];
}

export interface TableMapping {
  readonly table: string;
  readonly how: "exact" | "lookup" | "flush";
  readonly why: string;
  /** The columns whose update counts, or null for all. */
  readonly columns: readonly string[] | null;
}

export interface CacheMapping {
  readonly cache: string;
  readonly key: string;
  readonly tables: readonly TableMapping[];
}

export interface CacheCounts extends ReadCounts {
  flushes: number;
  invalidated: number;
  /** The values that were stored. */
  fills: number;
  /** The fills after an invalidation that brought the same value. */
  unchangedRefills: number;
}

export interface CacheStatus extends CacheCounts {
  readonly cache: string;
  readonly lastFlush: Invalidation | null;
  /** Why it does not fit the schema. */
  readonly broken: string | null;
}

export interface Traffic {
  readonly reads: number;
  readonly hits: number;
}

/** How the config file stands to what a process runs. */
export interface ConfigState {
  /** Why the file was refused. The process then runs the last good one. */
  readonly problems: readonly Problem[];
  /** The settings that have changed in the file, and wait for a restart. */
  readonly needsRestart: readonly string[];
}

export interface HotKeyReport {
  readonly key: string;
  readonly readsPerSecond: number;
}

/** What is wrong with one cache. */
export interface CacheFault {
  readonly cache: string;
  readonly cause: string;
}

/** A Redis at its `maxmemory` either evicts keys, or is full and stores nothing new. One that is `filling` will soon be full. */
export interface MemoryPressure {
  readonly kind: "evicting" | "filling" | "full";
  readonly limit: string;
  readonly policy: string;
}

/** The hits of the MySQL listener that were compared with MySQL. */
export interface AuditCounts {
  checked: number;
  /** Those that differed while a write was on its way, which is no fault. */
  raced: number;
  stale: number;
}

export interface ListenerReport {
  readonly observe: boolean;
  readonly audit: Readonly<AuditCounts>;
  /** Whether the audit has found a stale hit in the last ten minutes. */
  readonly wasStale: boolean;
}

/** The recent reads of a cache that has had next to no hits. */
export interface Drought extends Traffic {
  readonly cache: string;
}

/** What one process says of itself. Its counts are since it started. */
export interface ProcessReport {
  /** Host name and process id. */
  readonly name: string;
  readonly version: string;
  readonly leader: boolean;
  /** Whether it can prove `maxStaleness`, and so reads from the cache. */
  readonly ready: boolean;
  /** Why not, with the fix. */
  readonly obstacle: Problem | null;
  /** Why it cannot ask MySQL. It stays ready for `maxStaleness` after that, but its misses already fail. */
  readonly mysqlProblem: Problem | null;
  /** For one of several workers: the process that started them, and how many there should be. */
  readonly supervisor?: { readonly name: string; readonly workers: number };
  /** In the last five minutes. */
  readonly traffic: Traffic;
  readonly lagMs: number;
  /** The caches that the tailer defines otherwise, or not at all. */
  readonly uncovered: readonly string[];
  /** The caches that do not fit the schema. */
  readonly broken: readonly CacheFault[];
  /** The caches for which the tailer has put off a reading of the schema, a lookup or a rebuild. */
  readonly pending: readonly string[];
  /** The app-owned caches whose last sweep failed. Only the tailer has any. */
  readonly failingSweeps: readonly CacheFault[];
  /** What is amiss with its watch on other programs' writes to app-owned keys. Only the tailer has any. */
  readonly keyTroubles?: readonly CacheFault[];
  /** Those of `uncovered` that are app-owned. The application goes on reading their keys. */
  readonly unwatched?: readonly string[];
  readonly memory: MemoryPressure | null;
  /** The shortest of Redis's last few answers. */
  readonly redisMs?: number;
  readonly droughts?: readonly Drought[];
  /** Set if it has a MySQL listener. */
  readonly listener?: ListenerReport;
  readonly stopping?: boolean;
  readonly config: ConfigState;
  readonly caches: Readonly<Record<string, CacheCounts>>;
  readonly hotKeys: readonly HotKeyReport[];
}

/** All processes together. */
export interface Status {
  /** Empty when all is well. */
  readonly troubles: readonly string[];
  /** What costs hits, and may yet be as the operator wants it. */
  readonly notices: readonly string[];
  /** If set, only the answering process is known, and a null leader, checkpoint or last flush means "unknown". */
  readonly redisError: string | null;
  readonly leader: string | null;
  /** That of the process furthest behind. */
  readonly lagMs: number | null;
  readonly checkpoint: string | null;
  readonly processes: readonly Omit<ProcessReport, "caches" | "hotKeys">[];
  /** The names of those that have stopped reporting in the last ten minutes, without saying goodbye. */
  readonly silent: readonly string[];
  /** Null until a MySQL listener has audited a hit. */
  readonly audit: Readonly<AuditCounts> | null;
  /** In the last five minutes. */
  readonly traffic: Traffic;
  readonly caches: readonly CacheStatus[];
  readonly hotKeys: readonly HotKeyReport[];
}

/** One second of one process. */
export interface Sample extends Traffic {
  readonly at: number;
  readonly lagMs: number;
}

/** What `/v1/status` adds, from the process that answers. */
export interface Overview extends Status, Recent {
  readonly answeredBy: string;
  readonly maxStalenessMs: number;
  readonly mappings: readonly CacheMapping[];
  readonly history: readonly Sample[];
  /** Whether the config has an admin token, without which nothing can be purged over HTTP. */
  readonly canPurge: boolean;
}

/** How a cached value stands to its query's result, or its origin's, at this moment. */
export type Verdict =
  | { readonly outcome: "same" }
  | { readonly outcome: "differs"; readonly fields: readonly string[] }
  | { readonly outcome: "unknown"; readonly why: string };

export interface Inspection {
  readonly cache: string;
  readonly key: string;
  readonly cached: boolean;
  /** The start of the value. Null for "no such row", and for an app-owned key. */
  readonly value: string | null;
  /** The length of the whole value, in characters. */
  readonly valueLength: number | null;
  /** Not known for an app-owned key. */
  readonly ageMs: number | null;
  readonly expiresInMs: number | null;
  /** The last one that the journal still holds. */
  readonly invalidation: Invalidation | null;
  /** The last gap in the journal since then. The key may be among those that it stands for. */
  readonly gap: Gap | null;
  /** For a key with a star, which stands for many: what this answer leaves out. */
  readonly note: string | null;
  /** Null unless it was asked for and the key is cached. */
  readonly comparison: Verdict | null;
}

/** Two sentences for an operator. */
export interface Advice {
  readonly why: string;
  readonly fix: string;
}

/** The reads of a shape that bypassed the cache for one cause. */
export interface BypassCount extends Advice {
  /** As in the metric's label. */
  readonly reason: string;
  readonly count: number;
}

export interface ShapeCounts {
  reads: number;
  /** Under `sql.observe`, the reads that would have been hits. */
  hits: number;
  misses: number;
  /** The misses whose result had been removed by a write, and those of them that brought the same result again. */
  refills: number;
  unchangedRefills: number;
  /** The hits that were compared with MySQL, and those of them that were stale. */
  audited: number;
  stale: number;
}

/** One shape of statement that has come through the MySQL listener. It holds none of the statement's literals. */
export interface ShapeReport extends Readonly<ShapeCounts> {
  /** The same in every process. */
  readonly id: string;
  readonly database: string;
  /** A long one lacks its middle. */
  readonly shape: string;
  /** An estimate of the time that MySQL would have spent on its hits, less `spentMs`. It is negative for a loss. */
  readonly savedMs: number;
  /** An estimate of MySQL's time for the lookups, probes, snapshots and audits that caching it has caused. */
  readonly spentMs: number;
  /** Set if it rests, or if none of its reads has used the cache. It then has the main cause. */
  readonly notCached: string | null;
  /** The most frequent first. */
  readonly bypasses: readonly BypassCount[];
  /** The tables whose writes remove its results. */
  readonly tables: readonly TableMapping[];
}

/** The shapes of all processes. */
export interface Queries {
  /** Whether `sql.observe` is on. */
  readonly observe: boolean;
  /** How many the filter has found. A limit may leave some of them out. */
  readonly total: number;
  readonly queries: readonly ShapeReport[];
}
