// Turns the reports of the processes into sentences for an operator. A cause that several of them share is told once.

import { SQL_CACHE } from "../config/sql.ts";
import type { ProcessReport, Traffic } from "../runtime/api-types.ts";
import { inOneLine } from "../runtime/problem.ts";

/** From here on, Redis costs a miss more than most queries do, and the MySQL listeners stop trusting each other's marks. */
const SLOW_REDIS_MS = 50;

/** Why each broken cache does not fit the schema, by its name. */
export function brokenCaches(reports: readonly ProcessReport[]): Map<string, string> {
  return new Map(reports.flatMap(({ broken }) => broken.map(({ cache, cause }) => [cache, cause])));
}

/** What is wrong with the processes as a whole. This can be told only from the reports of all. */
export function troublesOfAll(reports: readonly ProcessReport[], silent: readonly ProcessReport[]): string[] {
  const supervisors = new Map(
    reports.flatMap(({ supervisor }) => (supervisor ? [[supervisor.name, supervisor.workers]] : [])),
  );
  const ofWorkers = [...supervisors].flatMap(([name, workers]) => {
    const heard = reports.filter(({ supervisor }) => supervisor?.name === name).length;
    return heard < workers
      ? `Only ${heard} of the ${workers} workers of ${name} report. The rest are stuck or starting.`
      : [];
  });
  const ofOthers = silent
    .filter(({ supervisor }) => !supervisors.has(supervisor?.name ?? ""))
    .map(({ name }) => `${name} has stopped reporting. It is stuck, cut off from Redis, or was killed.`);
  if (reports.length === 0) return ["No process is running.", ...ofOthers];
  return [...(reports.some(({ leader }) => leader) ? [] : ["No process is the tailer."]), ...ofWorkers, ...ofOthers];
}

/** What is wrong with the reads, although every process may be ready. */
export function troublesOfReads(reports: readonly ProcessReport[]): string[] {
  const slow = reports.filter(({ redisMs = 0 }) => redisMs >= SLOW_REDIS_MS);
  const slowestMs = Math.max(...slow.map(({ redisMs = 0 }) => redisMs));
  const ofRedis = `Redis takes ${slowestMs} ms to answer ${namesOf(slow)}, which costs hits and delays writes. Fix: Run cachetail nearer to Redis, or look for slow commands there.`;
  const droughts = new Map<string, Traffic>();
  for (const { cache, reads, hits } of reports.flatMap((report) => report.droughts ?? [])) {
    const sum = droughts.get(cache) ?? { reads: 0, hits: 0 };
    droughts.set(cache, { reads: sum.reads + reads, hits: sum.hits + hits });
  }
  const hasStale = reports.some(({ listener }) => listener?.wasStale);
  const ofAudit = `The audit has found stale hits of the MySQL listener. Fix: Look for writes that skip the binlog, and purge the cache ${SQL_CACHE}. cachetail queries --sort stale names the statements.`;
  return [
    ...(slow.length > 0 ? [ofRedis] : []),
    ...[...droughts].map(([cache, { reads, hits }]) => {
      const fix =
        cache === SQL_CACHE
          ? "cachetail queries says why."
          : "See whether its keys repeat, and what cachetail explain says invalidates them.";
      return `The cache ${cache} had ${hits} hits in its last ${reads} reads, so it costs more than it saves. Fix: ${fix}`;
    }),
    ...(hasStale ? [ofAudit] : []),
  ];
}

/** What the operator has asked for, and should keep in mind. */
export function noticesOf(reports: readonly ProcessReport[]): string[] {
  const observing = reports.filter(({ listener }) => listener?.observe);
  const stopping = reports.filter((report) => report.stopping);
  const ofObserving = `sql.observe is on in ${namesOf(observing)}, so MySQL runs every statement, and the hits of ${SQL_CACHE} are those that there would be.`;
  return [
    ...(observing.length > 0 ? [ofObserving] : []),
    ...(stopping.length > 0 ? [`Stopping: ${namesOf(stopping)}.`] : []),
  ];
}

function namesOf(reports: readonly ProcessReport[]): string {
  return reports.map(({ name }) => name).join(", ");
}

/** What the processes say of themselves. */
export function troublesOfEach(reports: readonly ProcessReport[]): string[] {
  const broken = brokenCaches(reports);
  const tell = (find: (report: ProcessReport) => string[], say: (found: string, names: string) => string): string[] => {
    const namesByFinding = new Map<string, string[]>();
    for (const report of reports)
      for (const found of find(report)) namesByFinding.set(found, [...(namesByFinding.get(found) ?? []), report.name]);
    return [...namesByFinding].map(([found, names]) => say(found, names.join(", ")));
  };
  // A process that is not ready bypasses every cache, for a reason that is told by itself.
  const uncovered = (
    report: ProcessReport,
    isWanted: (isPending: boolean, isAppOwned: boolean) => boolean,
  ): string[] => {
    const pending = new Set(report.pending);
    const caches = report.uncovered.filter(
      (cache) => !broken.has(cache) && isWanted(pending.has(cache), report.unwatched?.includes(cache) ?? false),
    );
    return report.ready && caches.length > 0 ? [caches.join(", ")] : [];
  };

  return [
    ...tell(
      ({ mysqlProblem, obstacle }) =>
        mysqlProblem && mysqlProblem.message !== obstacle?.message ? [inOneLine(mysqlProblem)] : [],
      (problem, names) => `${problem} Seen by ${names}.`,
    ),
    ...tell(
      ({ ready, obstacle }) => (ready ? [] : [obstacle ? inOneLine(obstacle) : "maxStaleness cannot be proved."]),
      (obstacle, names) => `${obstacle} Not ready: ${names}.`,
    ),
    ...[...broken].map(([cache, cause]) => `The cache ${cache} is broken. ${cause}`),
    ...reports
      .flatMap(({ failingSweeps }) => failingSweeps)
      .map(
        ({ cache, cause }) =>
          `Keys of ${cache} may be stale, because its sweep fails and is being tried again: ${cause}`,
      ),
    ...reports.flatMap(({ keyTroubles = [] }) => keyTroubles).map(({ cache, cause }) => `The cache ${cache}: ${cause}`),
    ...tell(
      (report) => uncovered(report, (isPending, isAppOwned) => !isPending && !report.leader && isAppOwned),
      (caches, names) =>
        `Keys of ${caches} may be stale, because the tailer has another config for them than ${names}. Fix: Give all processes the same file.`,
    ),
    ...tell(
      (report) => uncovered(report, (isPending) => isPending || report.leader),
      (caches) =>
        `The tailer is reading the schema for ${caches}, perhaps behind a lock. Until it has, nothing is cached there.`,
    ),
    ...tell(
      (report) => uncovered(report, (isPending, isAppOwned) => !isPending && !report.leader && !isAppOwned),
      (caches, names) =>
        `The tailer has another config for ${caches}, so nothing is cached there by ${names}. Fix: Give all processes the same file.`,
    ),
    ...tell(
      ({ config }) => config.problems.map((problem) => `${problem.where}: ${inOneLine(problem)}`),
      (problem, names) => `${names} refused the config file, and kept the last good one. ${problem}`,
    ),
    ...tell(
      ({ config }) => (config.needsRestart.length > 0 ? [config.needsRestart.join(", ")] : []),
      (settings, names) => `The config of ${names} needs a restart for ${settings}.`,
    ),
  ];
}
