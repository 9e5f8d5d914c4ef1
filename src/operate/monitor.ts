import { SQL_CACHE } from "../config/sql.ts";
import { renderTemplate } from "../config/template.ts";
import type { CurrentSnapshot } from "../database/planner.ts";
import { describeMapping } from "../mapping/explain.ts";
import { whyBroken } from "../plan/resolve.ts";
import { fixedDefinition, labelOf } from "../plan/shapes/shared-rule.ts";
import type { HotKeys } from "../read/configured/hot-keys.ts";
import type { Gate } from "../read/gate.ts";
import type { CacheFault, ListenerReport, Overview, ProcessReport, Recent, Sample } from "../runtime/api-types.ts";
import type { Clock, Timer } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Metrics } from "../runtime/metrics.ts";
import { messageOf } from "../runtime/problem.ts";
import { VERSION } from "../runtime/version.ts";
import { shortened } from "../store/journal.ts";
import type { Election } from "../tail/election.ts";
import { Droughts } from "./droughts.ts";
import type { MemoryWatch } from "./memory-watch.ts";
import { PROCESS_NAME, SUPERVISOR_NAME } from "./process-name.ts";
import type { Readiness } from "./readiness.ts";
import { recentItems } from "./recent.ts";
import type { Reloader } from "./reload.ts";
import {
  MAX_HOT_KEYS,
  readSharedStatus,
  type SharedStatus,
  type StatusParts,
  statusOf,
  sumTraffic,
  unreadableStatus,
} from "./status.ts";

const LISTENER_CACHE = fixedDefinition(SQL_CACHE);
const REPORT_EVERY_MS = 1000;
const HISTORY_SAMPLES = 300;
/** A busy moment of this process makes one answer of Redis seem slow, but not this many in a row. */
const REDIS_SAMPLES = 4;
/** The page takes a status that is much slower for a sign that cachetail itself is stuck. */
const REDIS_WAIT_MS = 1400;
const NO_ITEMS: Recent = { invalidations: [], gaps: [] };

export interface MonitorParts extends StatusParts {
  readonly planner: CurrentSnapshot;
  readonly gate: Gate;
  readonly hotKeys: HotKeys;
  readonly election: Pick<Election, "leads">;
  readonly failingSweeps: () => readonly CacheFault[];
  readonly keyTroubles: () => readonly CacheFault[];
  readonly listener: () => ListenerReport | undefined;
  readonly isStopping: () => boolean;
  readonly reloader: Pick<Reloader, "state">;
  readonly readiness: Readiness;
  readonly memory: MemoryWatch;
  readonly metrics: Metrics;
  readonly clock: Clock;
  readonly log: Log;
}

/** Tells how this process is doing, in a report for the other processes and in the status. */
export class Monitor {
  readonly #parts: MonitorParts;
  readonly #history: Sample[] = [];
  readonly #timer: Timer;
  readonly #droughts = new Droughts();
  #redisTimesMs = Array.from({ length: REDIS_SAMPLES }, () => 0);
  /** The totals at the last sample. */
  #counted = { reads: 0, hits: 0 };

  constructor(parts: MonitorParts) {
    this.#parts = parts;
    this.#timer = parts.clock.every(REPORT_EVERY_MS, () => void this.#tick());
  }

  /** The names of the caches that the tailer defines otherwise than this process, or not at all. */
  get uncovered(): readonly string[] {
    const { planner, gate } = this.#parts;
    if (!gate.views[0]) return [];
    const { plan, config } = planner.current;
    const coverage = gate.coverage(0);
    const uncovered = coverage.uncoveredIn(plan);
    return config.sql && !coverage.of(LISTENER_CACHE) ? [...uncovered, SQL_CACHE] : uncovered;
  }

  get pending(): string[] {
    return [...new Set([...this.#parts.gate.coverage(0).pending.keys()].map(labelOf))];
  }

  get broken(): CacheFault[] {
    const { broken } = this.#parts.planner.current.plan;
    return broken.map((resolved) => ({ cache: resolved.cache.name, cause: whyBroken(resolved) ?? "" }));
  }

  async overview(): Promise<Overview> {
    const { shared, recent } = await this.#parts.clock
      .within(REDIS_WAIT_MS, "Its answer", this.#readRedis())
      .catch((error: unknown) => ({ shared: unreadableStatus(error), recent: NO_ITEMS }));
    const { config, plan } = this.#parts.planner.current;
    return {
      ...statusOf(shared, config, this.#report()),
      answeredBy: PROCESS_NAME,
      maxStalenessMs: config.maxStalenessMs,
      canPurge: config.http.adminToken !== undefined,
      mappings: plan.all.map(describeMapping),
      history: this.#history,
      ...recent,
    };
  }

  async stop(): Promise<void> {
    this.#timer.cancel();
    await this.#publish(undefined);
  }

  async #readRedis(): Promise<{ shared: SharedStatus; recent: Recent }> {
    const { planner, journal } = this.#parts;
    const shared = await readSharedStatus(this.#parts, planner.current.config);
    return { shared, recent: await recentItems(journal, shared.lastFlushes.values()) };
  }

  async #tick(): Promise<void> {
    const { metrics, gate, clock } = this.#parts;
    const counted = metrics.readTotals;
    this.#history.push({
      at: clock.wallMs(),
      reads: counted.reads - this.#counted.reads,
      hits: counted.hits - this.#counted.hits,
      lagMs: Math.round(gate.lagMs),
    });
    if (this.#history.length > HISTORY_SAMPLES) this.#history.shift();
    this.#counted = counted;
    this.#droughts.look(this.#counts(), clock.now());
    const [report, sentAt] = [this.#report(), clock.now()];
    const isStored = await this.#publish(report);
    this.#redisTimesMs = [...this.#redisTimesMs.slice(1), isStored ? clock.now() - sentAt : 0];
    this.#parts.readiness.look(gate.verified ? undefined : await this.#otherLeader());
    await this.#parts.memory.look();
  }

  async #otherLeader(): Promise<ProcessReport | undefined> {
    // If Redis cannot be read, that is this process's own obstacle.
    const reports = await this.#parts.reports.all().catch(() => []);
    return reports.find(({ leader, name }) => leader && name !== PROCESS_NAME);
  }

  /** Undefined withdraws this process's report. Says whether Redis took it. */
  async #publish(report: ProcessReport | undefined): Promise<boolean> {
    try {
      await this.#parts.reports.put(PROCESS_NAME, report);
      return true;
    } catch (error) {
      this.#parts.log.warn("could not store this process's report", { error: messageOf(error) });
      return false;
    }
  }

  #counts(): ProcessReport["caches"] {
    const { plan, config } = this.#parts.planner.current;
    return this.#parts.metrics.countsByCache(
      (cache) => plan.resolved(cache) !== undefined || (cache === SQL_CACHE && !!config.sql),
    );
  }

  #report(): ProcessReport {
    const { planner, gate, hotKeys, election, reloader, readiness, memory } = this.#parts;
    const { plan, config } = planner.current;
    return {
      name: PROCESS_NAME,
      version: VERSION,
      leader: election.leads,
      ready: gate.verified,
      obstacle: readiness.obstacle ?? null,
      mysqlProblem: readiness.mysqlProblem ?? null,
      ...(config.workers > 1 && { supervisor: { name: SUPERVISOR_NAME, workers: config.workers } }),
      traffic: sumTraffic(this.#history),
      lagMs: Math.round(gate.lagMs),
      uncovered: this.uncovered,
      broken: this.broken,
      pending: this.pending,
      failingSweeps: this.#parts.failingSweeps(),
      keyTroubles: this.#parts.keyTroubles(),
      unwatched: this.uncovered.filter((cache) => plan.appOwnedNamed(cache)),
      memory: memory.pressure,
      redisMs: Math.round(Math.min(...this.#redisTimesMs)),
      droughts: this.#droughts.list,
      listener: this.#parts.listener(),
      stopping: this.#parts.isStopping(),
      config: reloader.state,
      caches: this.#counts(),
      hotKeys: hotKeys.list.slice(0, MAX_HOT_KEYS).map(({ request, readsPerSecond }) => ({
        key: shortened(renderTemplate(request.definition.cache.key, request.values)),
        readsPerSecond,
      })),
    };
  }
}
