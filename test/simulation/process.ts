import type { Config } from "../../src/config/config.ts";
import type { Host } from "../../src/drivers/host.ts";
import type { OnStatement } from "../../src/drivers/mysql/session.ts";
import type { StreamParts } from "../../src/listeners/http/stream.ts";
import type { Plan } from "../../src/plan/plan.ts";
import type { Log } from "../../src/runtime/log.ts";
import type { Candidate } from "../../src/wiring/candidate.ts";
import type { Proxy } from "../../src/wiring/proxy.ts";
import type { SqlCache } from "../../src/wiring/sql-cache.ts";
import { HoldLimits } from "./hold-limits.ts";
import { countLevels, type LevelCounts } from "./levels.ts";
import { type MysqlRoute, SimulatedBinlogStream, SimulatedSession } from "./mysql-client.ts";
import { SimulatedRedisClient } from "./redis-client.ts";
import type { SimulatedRedis } from "./redis-server.ts";
import { type Actor, VirtualClock } from "./scheduler.ts";

const START_RETRY_MS = 500;

/** What all processes of a world share. */
export interface Surroundings extends Omit<MysqlRoute, "actor"> {
  readonly levels: LevelCounts;
}

/** One `cachetail run` or one worker, without its sockets, built by the product's own wiring on a simulated host. */
export class SimulatedProcess implements Actor {
  readonly name: string;
  alive = true;
  pausedUntil = 0;
  /** The length of all its pauses so far. */
  pausedMs = 0;
  /** Undefined while it starts. */
  running: { proxy: Proxy; candidate: Candidate; sql: SqlCache | undefined; streamParts: StreamParts } | undefined;
  readonly holdLimits: HoldLimits;
  /** A fault that strikes between the marking of the process's next write and its sending. */
  atNextWrite: (() => void) | undefined;
  #unclaimedUnsharedWrites = 0;

  constructor(name: string, config: Config, redis: SimulatedRedis, shared: Surroundings) {
    this.name = name;
    this.holdLimits = new HoldLimits();
    void this.#start(config, redis, { ...shared, actor: this });
  }

  pause(now: number, durationMs: number): void {
    const from = Math.max(now, this.pausedUntil);
    this.pausedUntil = Math.max(this.pausedUntil, now + durationMs);
    this.pausedMs += this.pausedUntil - from;
  }

  crash(): void {
    this.alive = false;
  }

  /**
   * Call this when a write's wait for the other processes has ended. Says whether the process has just counted a write as
   * unshared, which is then this write, since it counts one only as it ends that write's wait.
   */
  claimUnsharedWrite(): boolean {
    if (this.#unclaimedUnsharedWrites === 0) return false;
    this.#unclaimedUnsharedWrites--;
    return true;
  }

  async #start(config: Config, redis: SimulatedRedis, route: MysqlRoute & Surroundings): Promise<void> {
    const { network, product } = route;
    const host = {
      clock: new VirtualClock(network.scheduler, this),
      random: network.chance,
      mysql: (_login: unknown, onStatement: OnStatement) => ({
        openSession: (timeoutMs: number) => SimulatedSession.open(route, timeoutMs, onStatement),
        openBinlog: (from: never, onNews: () => void) => new SimulatedBinlogStream(route, from, onNews),
      }),
      redis: () => new SimulatedRedisClient(redis, network, this),
    } as unknown as Host;
    // `where` has the name of a temporary folder, which is another each time.
    const write = (message: string, fields = {}): void =>
      network.scheduler.note(this.name, `${message} ${JSON.stringify({ ...fields, where: undefined })}`);
    const log: Log = { error: write, warn: write, info: write };

    let plan: Plan | undefined;
    while (!plan) {
      try {
        plan = await product.withSession(
          host.mysql(config.mysql, () => {}),
          30_000,
          async (session) => product.Plan.derive(config.caches, await product.LiveCatalog.open(session)),
        );
      } catch (error) {
        write("cannot start", { error: String(error) });
        await host.clock.pause(START_RETRY_MS);
      }
    }
    const [planner, setbacks] = [new product.Planner({ config, plan }), new product.Setbacks(host.clock)];
    const context = { host, planner, log, metrics: new product.Metrics(), setbacks };
    const proxy = await product.startProxy(context);
    const candidate = await product.buildCandidate(context, proxy);
    context.metrics.unsharedWrites.inc = () => {
      this.#unclaimedUnsharedWrites++;
    };
    // Only the clients that share marks say that they are a cluster's, since the model lacks sharded subscriptions.
    const redisForMarks = () => new SimulatedRedisClient(redis, network, this, config.redis.cluster);
    const marking = product.startMarking({ ...context, host: { ...host, redis: redisForMarks } as unknown as Host });
    const sql = config.sql && product.buildSqlCache(context, config.sql, proxy, marking);
    if (sql) countLevels(proxy, route.levels);
    candidate.start();
    const { clock } = host;
    const [pacer, budget] = [new product.Pacer(clock), new product.ReplyBudget(clock)];
    const load = { pacer, budget, copies: proxy.copies, limits: config.mysql, clock };
    this.running = { proxy, candidate, sql, streamParts: product.streamPartsOf(proxy.reads, load, log) };
  }
}
