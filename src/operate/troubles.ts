// Turns the reports of the processes into sentences for an operator. A cause that several of them share is told once.

import type { ProcessReport } from "../runtime/api-types.ts";
import { inOneLine } from "../runtime/problem.ts";

/** Why each broken cache does not fit the schema, by its name. */
export function brokenCaches(reports: readonly ProcessReport[]): Map<string, string> {
  return new Map(reports.flatMap(({ broken }) => broken.map(({ cache, cause }) => [cache, cause])));
}

/** What is wrong with the processes as a whole. This can be told only from the reports of all. */
export function troublesOfAll(reports: readonly ProcessReport[]): string[] {
  if (reports.length === 0) return ["No process is running."];
  const supervisors = new Map(
    reports.flatMap(({ supervisor }) => (supervisor ? [[supervisor.name, supervisor.workers]] : [])),
  );
  const silent = [...supervisors].flatMap(([name, workers]) => {
    const heard = reports.filter(({ supervisor }) => supervisor?.name === name).length;
    return heard < workers
      ? `Only ${heard} of the ${workers} workers of ${name} report. The rest are stuck or starting.`
      : [];
  });
  return [...(reports.some(({ leader }) => leader) ? [] : ["No process is the tailer."]), ...silent];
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
