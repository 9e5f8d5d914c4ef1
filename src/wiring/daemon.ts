import type { Config } from "../config/config.ts";
import { Planner, type Snapshot } from "../database/planner.ts";
import { systemHost } from "../drivers/host.ts";
import type { OperatorService } from "../listeners/http/operator-routes.ts";
import { Auditor } from "../operate/audit/audit.ts";
import { auditContinuously } from "../operate/audit/passes.ts";
import { addGauges } from "../operate/gauges.ts";
import { Inspector } from "../operate/inspect.ts";
import { Monitor } from "../operate/monitor.ts";
import { Purger } from "../operate/purge.ts";
import { QueryReporter } from "../operate/queries.ts";
import { Readiness } from "../operate/readiness.ts";
import { searchItems } from "../operate/recent.ts";
import { Reloader, type ReloadParts } from "../operate/reload.ts";
import { searchShapes } from "../operate/shape-lists.ts";
import { toOperatorError } from "../read/to-read-error.ts";
import type { Log } from "../runtime/log.ts";
import { Metrics } from "../runtime/metrics.ts";
import { Setbacks } from "../runtime/setbacks.ts";
import { buildCandidate } from "./candidate.ts";
import { startListeners } from "./listeners.ts";
import { startMarking } from "./marking.ts";
import { startProxy } from "./proxy.ts";
import { buildSqlCache } from "./sql-cache.ts";

export interface Daemon {
  /** Reads the config file again. It does so by itself when the file changes. */
  reload(): void;
  nearCacheBytes(): number;
  /** Fails the health checks, and goes on serving while the MySQL listener's clients move elsewhere. */
  drain(): Promise<void>;
  /** Answers the reads in hand, then hands the tailer's seat on. */
  stop(): Promise<void>;
}

export interface DaemonParts extends Snapshot, Pick<ReloadParts, "file" | "files"> {
  readonly log: Log;
  /** Joins this process's metrics with those of the other workers, and gives what scrapes them all. */
  readonly share?: (metrics: Metrics) => () => Promise<string>;
}

/** Builds and starts all that `cachetail run` is: a proxy, a candidate for tailer, and the listeners. */
export async function startDaemon({ file, files, config, plan, log, share }: DaemonParts): Promise<Daemon> {
  const host = systemHost;
  const { clock } = host;
  const metrics = new Metrics();
  const planner = new Planner({ config, plan });
  const setbacks = new Setbacks(clock);
  const context = { host, planner, log, metrics, setbacks };
  const proxy = await startProxy(context);
  const candidate = await buildCandidate(context, proxy);
  const marking = startMarking(context);
  const sql = config.sql && buildSqlCache(context, config.sql, proxy, marking);
  const { gate, near, hotKeys, pool, caches } = proxy;
  const { state, reports, queries, journal, wrongTypes } = proxy.stores;
  const { election } = candidate;
  let isStopping = false;

  const reloader = new Reloader({
    file,
    files,
    planner,
    clock,
    log,
    onReload: () => candidate.openQueueIfNeeded(),
  });
  const readiness = new Readiness({ config, gate, setbacks, clock, log });
  const monitor = new Monitor({
    planner,
    gate,
    hotKeys,
    election,
    failingSweeps: () => candidate.failingSweeps(),
    listener: () => sql?.report(),
    isStopping: () => isStopping,
    reloader,
    readiness,
    memory: candidate.memory,
    keyTroubles: () => candidate.keyTroubles(),
    state,
    reports,
    wrongTypes,
    journal,
    metrics,
    clock,
    log,
  });
  addGauges(metrics, { gate, near, pool, election, reloader, monitor, queueDepth: () => candidate.queueDepth() });
  const reporter = sql && new QueryReporter({ shapes: sql.shapes, store: queries, clock, log });
  const purger = new Purger({ caches, state, journal, metrics, clock, log });
  const inspector = new Inspector({ caches, journal, clock });
  const withCause = (error: unknown): never => {
    throw toOperatorError(error);
  };
  const operator: OperatorService = {
    obstacle: () => readiness.obstacle,
    isStopping: () => isStopping,
    scrape: share?.(metrics) ?? ((): Promise<string> => metrics.registry.metrics()),
    overview: () => monitor.overview(),
    queries: async (search) => ({
      observe: reloader.live.sql?.observe ?? false,
      ...searchShapes((await reporter?.ofAllProcesses()) ?? [], search),
    }),
    invalidations: (filter) => searchItems(journal, filter, planner.current.config.caches).catch(withCause),
    inspect: (key, compare) => inspector.inspect(key, compare).catch(withCause),
    purge: (request) => purger.purge(request).catch(withCause),
  };

  const listeners = await startListeners(context, proxy, operator, { ...marking, gate }, sql?.beginLogin);
  reloader.start((renewed) => {
    // Marks must be shared before the cache begins to set them.
    marking.renew(renewed);
    sql?.renew(renewed);
    listeners.renew(renewed);
  });

  const auditor = new Auditor(gate, config, clock);
  const settings = (): Config["audit"] => reloader.live.audit;
  candidate.start((term) => auditContinuously({ settings, auditor, caches, gate, clock, metrics, log }, term));
  return {
    reload: () => reloader.reload(),
    nearCacheBytes: () => proxy.near?.bytes ?? 0,
    drain() {
      isStopping = true;
      return listeners.drain(reloader.live.sql?.drainMs ?? 0);
    },
    async stop() {
      isStopping = true;
      reloader.close();
      await listeners.close();
      await Promise.all([monitor.stop(), reporter?.stop()]);
      await sql?.stop();
      await Promise.all([marking.stop(), proxy.stop(), candidate.stop()]);
    },
  };
}
