import type { Config } from "../config/config.ts";
import { cacheNamesOf } from "../config/sql.ts";
import type {
  AuditCounts,
  CacheCounts,
  CacheStatus,
  HotKeyReport,
  Invalidation,
  ProcessReport,
  Status,
  Traffic,
} from "../runtime/api-types.ts";
import { noCounts } from "../runtime/metrics.ts";
import { messageOf } from "../runtime/problem.ts";
import { type Checkpoint, describePlace } from "../source/checkpoint.ts";
import type { Journal } from "../store/journal.ts";
import type { ProcessReports } from "../store/reports.ts";
import type { StateStore } from "../store/state.ts";
import { describeWrongType, type WrongType, type WrongTypes } from "../store/wrong-types.ts";
import { describePressure } from "./memory-watch.ts";
import { isKnownToHaveEnded } from "./process-name.ts";
import { brokenCaches, noticesOf, troublesOfAll, troublesOfEach, troublesOfReads } from "./troubles.ts";

export const MAX_HOT_KEYS = 20;
/** For all processes together. */
const HOT_READS_PER_SECOND = 10;

export interface StatusParts {
  readonly reports: ProcessReports;
  readonly state: StateStore;
  readonly wrongTypes: WrongTypes;
  readonly journal: Journal;
}

/** What all processes keep in Redis for the status. */
export interface SharedStatus {
  readonly reports: readonly ProcessReport[];
  /** The last reports of those that have fallen silent. */
  readonly silent: readonly ProcessReport[];
  readonly checkpoint: Checkpoint | undefined;
  readonly wrongTypes: readonly WrongType[];
  readonly lastFlushes: ReadonlyMap<string, Invalidation>;
  /** If set, Redis could not be read, and the rest is empty. */
  readonly redisError?: string;
}

export async function readSharedStatus(parts: StatusParts, config: Config): Promise<SharedStatus> {
  const [{ fresh, silent }, states, wrongTypes, lastFlushes] = await Promise.all([
    parts.reports.read(),
    parts.state.read(),
    parts.wrongTypes.list(config),
    parts.journal.lastFlushes(),
  ]);
  // A report of version 0.1 is marked with the same format, but lacks `traffic` and much else that the status needs.
  const reports = fresh.filter(({ traffic }) => traffic !== undefined);
  return {
    reports,
    silent: silent.filter(({ name }) => !isKnownToHaveEnded(name)),
    checkpoint: states[0]?.checkpoint,
    wrongTypes,
    lastFlushes,
  };
}

export function unreadableStatus(error: unknown): SharedStatus {
  return {
    reports: [],
    silent: [],
    checkpoint: undefined,
    wrongTypes: [],
    lastFlushes: new Map(),
    redisError: messageOf(error),
  };
}

/**
 * Combines the reports of all processes. `own` is that of the calling process. It replaces its older copy in Redis, and
 * is all that can be shown while Redis is down.
 */
export function statusOf(shared: SharedStatus, config: Config, own?: ProcessReport): Status {
  const { checkpoint, wrongTypes, lastFlushes, redisError = null } = shared;
  const reports = [...shared.reports.filter(({ name }) => name !== own?.name), ...(own ? [own] : [])];
  reports.sort((a, b) => a.name.localeCompare(b.name));
  const silent = shared.silent.filter(({ name }) => name !== own?.name);
  const pressure = reports.find(({ memory }) => memory)?.memory;
  return {
    troubles: [
      ...(redisError === null ? troublesOfAll(reports, silent) : [`Redis cannot be read: ${redisError}.`]),
      ...(pressure && pressure.kind !== "evicting" ? [describePressure(pressure)] : []),
      ...troublesOfEach(reports),
      ...troublesOfReads(reports),
      ...wrongTypes.map(describeWrongType),
    ],
    notices: [...(pressure?.kind === "evicting" ? [describePressure(pressure)] : []), ...noticesOf(reports)],
    redisError,
    leader: reports.find((report) => report.leader)?.name ?? null,
    lagMs: reports.length > 0 ? Math.max(...reports.map(({ lagMs }) => lagMs)) : null,
    checkpoint: checkpoint ? describePlace(checkpoint) : null,
    processes: reports.map(({ caches: _caches, hotKeys: _hotKeys, ...rest }) => rest),
    silent: silent.map(({ name }) => name),
    audit: sumAudits(reports),
    traffic: sumTraffic(reports.map(({ traffic }) => traffic)),
    caches: sumCaches(config, reports, lastFlushes),
    hotKeys: sumHotKeys(reports),
  };
}

export function sumTraffic(parts: readonly Traffic[]): Traffic {
  const sum = (field: keyof Traffic): number => parts.reduce((total, part) => total + part[field], 0);
  return { reads: sum("reads"), hits: sum("hits") };
}

function sumAudits(reports: readonly ProcessReport[]): AuditCounts | null {
  const audits = reports.flatMap(({ listener }) => listener?.audit ?? []);
  const sum = (field: "checked" | "raced" | "stale"): number =>
    audits.reduce((total, audit) => total + audit[field], 0);
  return sum("checked") > 0 ? { checked: sum("checked"), raced: sum("raced"), stale: sum("stale") } : null;
}

function sumCaches(
  config: Config,
  reports: readonly ProcessReport[],
  lastFlushes: SharedStatus["lastFlushes"],
): CacheStatus[] {
  // A report leaves out the caches for which it has counted nothing.
  const sums = new Map(reports.length > 0 ? cacheNamesOf(config).map((name) => [name, noCounts()]) : []);
  for (const [cache, counts] of reports.flatMap(({ caches }) => Object.entries(caches))) {
    const sum = { ...counts };
    for (const field of Object.keys(sum) as (keyof CacheCounts)[]) sum[field] += sums.get(cache)?.[field] ?? 0;
    sums.set(cache, sum);
  }
  const broken = brokenCaches(reports);
  return [...sums].map(([cache, counts]) => ({
    cache,
    ...counts,
    lastFlush: lastFlushes.get(cache) ?? null,
    broken: broken.get(cache) ?? null,
  }));
}

function sumHotKeys(reports: readonly ProcessReport[]): HotKeyReport[] {
  const rates = new Map<string, number>();
  for (const { key, readsPerSecond } of reports.flatMap(({ hotKeys }) => hotKeys))
    rates.set(key, (rates.get(key) ?? 0) + readsPerSecond);
  return [...rates]
    .filter(([, rate]) => Math.round(rate) >= HOT_READS_PER_SECOND)
    .sort((a, b) => b[1] - a[1])
    .slice(0, MAX_HOT_KEYS)
    .map(([key, rate]) => ({ key, readsPerSecond: Math.round(rate) }));
}
