import { hasSecondDeletes } from "../config/config.ts";
import { Weights } from "../database/weights.ts";
import { Pool } from "../drivers/mysql/pool.ts";
import type { Session } from "../drivers/mysql/session.ts";
import { firstConnection, keepConnected } from "../drivers/redis/client.ts";
import { MemoryWatch } from "../operate/memory-watch.ts";
import type { Covered } from "../read/coverage.ts";
import type { CacheFault } from "../runtime/api-types.ts";
import { RateLimiter } from "../runtime/rate-limiter.ts";
import { sourceOf } from "../source/source.ts";
import { scriptReachesAllKeys } from "../store/abilities.ts";
import { seatClaims } from "../store/reports.ts";
import { Seat } from "../store/seat.ts";
import { AppApplier } from "../tail/app-applier.ts";
import { Rebuilds } from "../tail/app-keys/rebuilds.ts";
import { reportBatch } from "../tail/batch-report.ts";
import { Committer, type CommitterParts } from "../tail/committer.ts";
import { Election } from "../tail/election.ts";
import { keepFilters } from "../tail/filter-keeper.ts";
import { sendHeartbeats } from "../tail/heartbeats.ts";
import { JournalWriter } from "../tail/journal-writer.ts";
import { KeyWatch } from "../tail/key-watch/key-watch.ts";
import { Mender } from "../tail/key-watch/mender.ts";
import { Precedence } from "../tail/precedence.ts";
import { openOutlets } from "../tail/publish/outlets.ts";
import { Reaper } from "../tail/reaper.ts";
import type { SecondDeleteQueue } from "../tail/second-delete-queue.ts";
import { ServedApplier } from "../tail/served-applier.ts";
import { ShardWatch } from "../tail/shard-watch.ts";
import { Sweeper } from "../tail/sweeper.ts";
import { type TailerParts, tail } from "../tail/tailer.ts";
import { buildAppKeys, buildReplicas, buildStores, type Context, mysqlFor } from "./context.ts";
import type { Proxy } from "./proxy.ts";

const REBUILD_LIMITS = { poolSize: 4, queueLimit: 10_000 };

/** The part of a process that stands for election as the tailer. It runs second deletes whether it leads or not. */
export interface Candidate {
  readonly election: Election;
  /** `alsoLead` runs during each term, until its signal aborts. */
  start(alsoLead?: (term: AbortSignal) => Promise<void>): void;
  /** Starts the queue of second deletes, if the config of the moment has any. */
  openQueueIfNeeded(): Promise<void>;
  /** The count of second deletes that are not done, in all processes. */
  queueDepth(): Promise<number>;
  /** It is empty unless this process leads. */
  failingSweeps(): readonly CacheFault[];
  /** What is amiss with the watch on other programs' writes. It too is empty unless this process leads. */
  keyTroubles(): readonly CacheFault[];
  readonly memory: MemoryWatch;
  stop(): Promise<void>;
}

/** What lasts for one term, through all its runs. */
interface TermParts {
  readonly sweeper: Sweeper;
  readonly reaper: Reaper;
  readonly keyWatch: KeyWatch;
  readonly shards: ShardWatch;
}

export async function buildCandidate(
  context: Context,
  { gate, hurry }: Pick<Proxy, "gate" | "hurry">,
): Promise<Candidate> {
  const { host, planner, log, metrics, setbacks } = context;
  const { clock, random } = host;
  const { config } = planner.current;

  // It has connections of its own, so that a flood of reads cannot hold up a commit or a vote.
  const mysql = mysqlFor(context, "tailer");
  const source = await sourceOf(config.kafka, mysql, clock);
  const pool = new Pool(mysqlFor(context, "rebuild"), { ...config.mysql, ...REBUILD_LIMITS }, clock);
  const replicas = buildReplicas(context, 1);
  const stores = buildStores(host.redis(config.redis), config, host, log);
  const { redis, names, state, filters } = stores;
  const journal = new JournalWriter(stores.journal, clock, log);
  const seat = new Seat(redis, names);
  const appKeys = buildAppKeys(context, stores, pool);
  const { store, actions, keySweep, notices } = appKeys;
  const handledAsOf = (definition: Covered): number =>
    gate.coverage(0).of(definition) ? gate.verifiedAsOf(definition, 0) : Number.NEGATIVE_INFINITY;
  const memory = new MemoryWatch(redis, clock, log);
  const wasEvicting = (): boolean => memory.pressure?.kind === "evicting";

  // BullMQ takes longer to load than all the rest, so it is loaded on first use.
  let queue: Promise<SecondDeleteQueue> | undefined;
  const openQueue = (): Promise<SecondDeleteQueue> => {
    queue ??= import("../tail/second-delete-queue.ts").then(
      (module) => new module.SecondDeleteQueue({ config, names, actions, state, replicas, clock, log }),
    );
    return queue;
  };
  const openQueueIfNeeded = async (): Promise<void> => {
    if (hasSecondDeletes(planner.current.config)) await openQueue();
  };

  const openCommitter = async (session: Session, termParts: TermParts): Promise<Committer> => {
    const { sweeper, reaper, keyWatch, shards } = termParts;
    let states = await state.read();
    if (states.some((ofBucket) => ofBucket.needsMigration)) {
      await state.migrate(planner.current.plan.definitions);
      states = await state.read();
    }
    const rebuilds = new Rebuilds({
      actions,
      onFailure: (cache, cause) => sweeper.noteFailure(cache, cause),
      clock,
      log,
    });
    const askReach = (): Promise<boolean> => scriptReachesAllKeys(redis, names);
    const parts: CommitterParts = {
      state,
      served: new ServedApplier(names, new Weights((work) => work(session))),
      appOwned: new AppApplier(
        { planner, actions, rebuilds, store, sweeper, onRespell: (cache) => keyWatch.wake(cache), askReach },
        states[0]?.sweeps ?? [],
      ),
      spaces: reaper,
      shards,
      queueSecondDelete: async (secondDelete, delayMs, visible) =>
        (await openQueue()).add(secondDelete, delayMs, visible),
      onCommitted: (batch) => reportBatch(batch, { journal, metrics, clock, log }),
      random,
    };
    return new Committer(parts, states);
  };
  let lastTerm: TermParts | undefined;
  const lead = (term: AbortSignal): Promise<unknown> => {
    const sweeper = new Sweeper({ keySweep, state, replicas, clock, log }, term);
    const reaper = new Reaper({ redis, names, limiter: new RateLimiter(config.sweepRate, clock), clock, log });
    const keyWatch = new KeyWatch({
      ...appKeys,
      names,
      mender: new Mender(appKeys),
      isEvicting: () => memory.look().then(wasEvicting),
      wasEvicting,
      wasSweptAfter: (cache, time) => sweeper.wasSweptAfter(cache, time),
    });
    const shards = new ShardWatch(redis, clock, log);
    const termParts = { sweeper, reaper, keyWatch, shards };
    lastTerm = termParts;
    const tailer: TailerParts = {
      planner,
      mysqlFor: (purpose) => mysqlFor(context, purpose),
      source,
      hurry,
      ruleReports: config.sql && stores.ruleReports,
      sharedRules: config.sql && stores.sharedRules,
      unloggedWrites: config.sql && stores.unloggedWrites,
      openSink: (session) => openCommitter(session, termParts),
      openOutlets: (run) => openOutlets({ ...run, config, clock, random, log, metrics }),
      setbacks,
      clock,
      random,
      log,
    };
    return Promise.all([
      tail(tailer, term),
      reaper.run(term),
      keyWatch.run(term),
      shards.run(term),
      sendHeartbeats({ planner, notices, handledAsOf, clock, log }, term),
      keepFilters({ planner, filters, state, names, mysql, clock, log }, term),
    ]);
  };

  const election = new Election(seat, host, log, setbacks);
  const precedence = new Precedence({
    planner,
    claims: seatClaims(redis, names),
    uncovered: () =>
      gate.verified && !election.leads ? gate.coverage(0).uncoveredIn(planner.current.plan) : undefined,
    name: random.token(),
    clock,
    log,
  });
  election.standsBack = (): boolean => precedence.standsBack;
  const disconnect = keepConnected(redis, clock, log, setbacks);
  await openQueueIfNeeded();
  const stopping = new AbortController();
  let campaigning: Promise<unknown> | undefined;
  return {
    election,
    start(alsoLead) {
      campaigning = firstConnection(redis, clock).then(() =>
        Promise.all([
          election.campaign((term) => Promise.all([lead(term), alsoLead?.(term)]), stopping.signal),
          precedence.run(stopping.signal),
        ]),
      );
    },
    openQueueIfNeeded,
    queueDepth: async () => (await queue)?.depth() ?? 0,
    failingSweeps: () => lastTerm?.sweeper.failing ?? [],
    keyTroubles: () => [
      ...(lastTerm?.keyWatch.troubles ?? []),
      ...[...notices.refusals].map(([cache, why]) => ({
        cache,
        cause: `Redis refuses to publish (${why}). Fix: Run cachetail check.`,
      })),
    ],
    memory,
    async stop() {
      stopping.abort();
      await campaigning;
      await journal.close();
      await (await queue)?.close();
      for (const resource of [pool, replicas]) resource.close();
      disconnect();
    },
  };
}
