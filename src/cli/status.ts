import { loadConfig } from "../config/load.ts";
import { salvageConfig } from "../config/salvage.ts";
import { readSharedStatus, statusOf, unreadableStatus } from "../operate/status.ts";
import type { CacheStatus, Status } from "../runtime/api-types.ts";
import { formatProblems, warning } from "../runtime/problem.ts";
import { withStores } from "./connect.ts";
import { CommandError, Exit } from "./exit.ts";
import { type CommonOptions, printable, report, table } from "./shell.ts";

const BAD_FILE = "This config file has errors, so only its settings for Redis were used.";

export async function statusCommand(options: CommonOptions): Promise<Exit> {
  const { config: good, problems } = loadConfig(options.config, process.env);
  const config = good ?? salvageConfig(options.config, process.env);
  if (!config) {
    const message = "The status is in Redis, and the file does not say where that is.";
    const fix = 'Mend its section "redis", which is all that this command needs, or open the status page.';
    throw new CommandError(Exit.usage, [...problems, warning("status-no-redis", options.config, message, fix)]);
  }
  if (!good) process.stderr.write(formatProblems(problems));
  const found = statusOf(
    await withStores(config, (stores) => readSharedStatus(stores, config).catch(unreadableStatus)),
    config,
  );
  const status = good ? found : { ...found, troubles: [...found.troubles, BAD_FILE] };
  report(options, status, statusLines(status));
  if (!good) return Exit.usage;
  return status.troubles.length > 0 ? Exit.failure : Exit.fine;
}

function statusLines(status: Status): string[] {
  const { troubles, notices, redisError, caches, hotKeys } = status;
  const flushes = caches.flatMap(({ cache, lastFlush: last }) =>
    last?.flush
      ? [
          [
            last.part ? `${cache} (${last.part})` : cache,
            new Date(last.at).toISOString(),
            `${last.flush.reason}: ${last.flush.detail}`,
          ],
        ]
      : [],
  );
  const blocks = [
    troubles.length > 0 ? troubles.map(printable) : ["All is well."],
    notices.length > 0 && notices.map(printable),
    redisError === null && factLines(status),
    caches.length > 0 && countLines(caches),
    flushes.length > 0 && table([["CACHE", "LAST FLUSH", "REASON"], ...flushes]),
    hotKeys.length > 0 &&
      table([["HOT KEY", "READS/S"], ...hotKeys.map(({ key, readsPerSecond }) => [key, readsPerSecond])]),
  ];
  // Leave out the tables that have no rows, and put an empty line between the others.
  return blocks.flatMap((lines) => (lines ? ["", ...lines] : [])).slice(1);
}

function factLines({ leader, lagMs, checkpoint, processes, silent, traffic, audit }: Status): string[] {
  return table([
    ["leader", leader ?? "none"],
    ["lag", lagMs === null ? "unknown" : `${lagMs} ms`],
    ["checkpoint", checkpoint ?? "none"],
    ["processes", `${processes.filter(({ ready }) => ready).length} of ${processes.length + silent.length} ready`],
    ["hits", `${share(traffic.hits, traffic.reads, "reads")} in the last 5 minutes`],
    ...(audit
      ? [["audited hits", `${audit.checked}, of which ${audit.stale} stale and ${audit.raced} beside a write`]]
      : []),
  ]);
}

function countLines(caches: readonly CacheStatus[]): string[] {
  return table([
    ["CACHE", "HITS", "MISSES", "BYPASSES", "STALE", "ERRORS", "INVALIDATED", "FLUSHES", "UNCHANGED REFILLS"],
    ...caches.map(({ cache, hit, miss, bypass, stale, error, invalidated, flushes, unchangedRefills, fills }) => [
      cache,
      hit,
      miss,
      bypass,
      stale,
      error,
      invalidated,
      flushes,
      share(unchangedRefills, fills, "fills"),
    ]),
  ]);
}

function share(part: number, whole: number, unit: string): string {
  return whole > 0 ? `${part} of ${whole} ${unit} (${Math.round((100 * part) / whole)}%)` : "0";
}
