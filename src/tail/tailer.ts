import type { Planner } from "../database/planner.ts";
import { Weights } from "../database/weights.ts";
import { isHistoryGone } from "../drivers/mysql/binlog-stream.ts";
import type { Connector } from "../drivers/mysql/connector.ts";
import type { Session } from "../drivers/mysql/session.ts";
import { Batch } from "../mapping/batch.ts";
import { Plan } from "../plan/plan.ts";
import { closeOn } from "../runtime/async.ts";
import { Doubling } from "../runtime/backoff.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Purpose } from "../runtime/metrics.ts";
import { messageWithoutValues } from "../runtime/problem.ts";
import type { Random } from "../runtime/random.ts";
import type { Setbacks } from "../runtime/setbacks.ts";
import { type Checkpoint, describePlace } from "../source/checkpoint.ts";
import { HistoryGap, type Source } from "../source/feed.ts";
import { readServer, writable } from "../source/head.ts";
import type { RuleReports } from "../store/rule-reports.ts";
import type { SharedRuleStore } from "../store/shared-rules.ts";
import type { UnloggedWriteStore } from "../store/unlogged-writes.ts";
import { Demand } from "./demand.ts";
import type { Hurry } from "./hurry.ts";
import { LOOKUP_LIMITS, Lookups } from "./lookups.ts";
import { Patience } from "./patience.ts";
import type { Outlet, OutletRun } from "./publish/outlet.ts";
import { Run } from "./run.ts";
import { SchemaFollower } from "./schema/follower.ts";
import { SharedRules } from "./schema/shared-rules.ts";
import { HiddenWrites, ServerWatch } from "./server-watch.ts";
import { Shedder } from "./shedder.ts";
import { type SideLimits, SidePool } from "./side-pool.ts";
import type { OpenSink, Sink } from "./sink.ts";
import { Throttle } from "./throttle.ts";
import { UnloggedReports } from "./unlogged-reports.ts";

const STATEMENT_TIMEOUT_MS = 30_000;
const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 1000;

export interface TailerParts {
  readonly planner: Planner;
  readonly mysqlFor: (purpose: Purpose) => Connector;
  readonly source: Source;
  /** Undefined if no proxy waits for this tailer. */
  readonly hurry?: Hurry;
  /** Where the MySQL listener registers its rules. Undefined if there is no listener. */
  readonly sharedRules?: SharedRuleStore;
  readonly ruleReports?: RuleReports;
  /** Where that listener reports the writes that skip the binlog. */
  readonly unloggedWrites?: UnloggedWriteStore;
  readonly openSink: OpenSink;
  readonly openOutlets: (run: OutletRun) => Promise<Outlet[]>;
  readonly setbacks?: Setbacks;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
}

/** Follows the source until the signal aborts. After any error it starts a new run from the state in Redis. */
export async function tail(parts: TailerParts, stop: AbortSignal): Promise<void> {
  const { setbacks, clock, log } = parts;
  const retryDelays = new Doubling(FIRST_RETRY_MS, LAST_RETRY_MS);
  /** Why the stored checkpoint is known to be of no use, if the last run found that out. */
  let gap: string | undefined;
  while (!stop.aborted) {
    const startedAt = clock.now();
    const ended = new AbortController();
    const end = (): void => ended.abort();
    stop.addEventListener("abort", end);
    try {
      const run = await startRun(parts, gap, ended.signal);
      gap = undefined;
      for (;;) await run.step();
    } catch (error) {
      if (error instanceof HistoryGap || isHistoryGone(error)) gap = messageWithoutValues(error);
      if (!stop.aborted) {
        log.warn("tailer restarts", { error: messageWithoutValues(error) });
        setbacks?.note("tailer", error);
      }
    } finally {
      stop.removeEventListener("abort", end);
      end();
    }
    if (clock.now() - startedAt > LAST_RETRY_MS) retryDelays.reset();
    await clock.pause(retryDelays.next(), stop);
  }
}

/** Opens the connections of one run, which all close when `ended` aborts, and makes its first commit. */
async function startRun(parts: TailerParts, gap: string | undefined, ended: AbortSignal): Promise<Run> {
  const { planner, mysqlFor, source, hurry, ruleReports: reports, clock, random, log } = parts;
  const session = closeOn(ended, await mysqlFor("tailer").openSession(STATEMENT_TIMEOUT_MS));
  const sink = await parts.openSink(session);
  const stored = sink.inherited.checkpoint;
  const watch = await watchServer(parts, session, sink);
  const whyUnusable = gap ?? (stored ? watch.whyLost(stored) : "Redis has no state");
  const { feed, ...start } = await source.open(session, whyUnusable ?? (stored as Checkpoint), ended);
  const { checkpoint, lost } = start;
  const outlets = await parts.openOutlets({ session, from: lost === undefined ? stored : undefined, start, ended });

  const openPool = (purpose: Purpose, limits: SideLimits): SidePool =>
    closeOn(ended, new SidePool(mysqlFor(purpose), session, limits, clock));
  const patience = new Patience(planner.current.config.maxStalenessMs, clock);
  const shedder = new Shedder({ planner, feed, clock }, await feed.head());
  const demand = reports && new Demand({ reports, run: random.token(), clock, log });
  void demand?.follow(ended);
  const lookups = new Lookups({ session, pool: openPool("lookup", LOOKUP_LIMITS), feed, patience, demand, clock });
  const shared = parts.sharedRules && new SharedRules(parts.sharedRules, clock);
  const schema = new SchemaFollower({
    planner,
    shared,
    openPool: (limits) => openPool("schema", limits),
    feed,
    sink,
    patience,
    precision: {
      isShed: (table, definition) => shedder.isShed(table, definition),
      isUnwanted: (definition) => demand?.isUnwanted(definition) ?? false,
    },
    ended,
    clock,
    log,
  });
  const [throttle, weights] = [new Throttle(clock), new Weights((work) => work(session))];
  const unlogged = parts.unloggedWrites && new UnloggedReports(parts.unloggedWrites, clock);
  const run = new Run(
    {
      feed,
      schema,
      unlogged,
      lookups,
      shedder,
      patience,
      throttle,
      weights,
      outlets,
      sink,
      watch,
      hurry,
      demand,
      clock,
    },
    checkpoint,
  );

  const batch = new Batch();
  if (lost === undefined) await schema.resume(sink.inherited, batch);
  else await schema.startAfresh({ reason: stored ? "checkpoint-lost" : "no-checkpoint", detail: lost }, batch);
  await run.commit(batch, checkpoint);
  if (hurry && !ended.aborted) {
    hurry.wakeTailer = (): void => feed.wake();
    closeOn(ended, { close: () => (hurry.wakeTailer = undefined) });
  }
  log.info("tailing", { from: describePlace(checkpoint) });
  return run;
}

/**
 * A server that hides writes is not tailed. Stopping is not enough, since probes cannot see those writes either and
 * would go on finding the tailer caught up. So the stored checkpoint is committed again with no definition covered.
 * Every proxy then bypasses, and whichever process resumes once the server is mended flushes everything.
 */
async function watchServer({ planner, log }: TailerParts, session: Session, sink: Sink): Promise<ServerWatch> {
  const stored = sink.inherited.checkpoint;
  // During a failover the address can lead to a replica for a moment. Its settings say nothing about the cache.
  if (stored?.server.id !== session.identity.id) writable(await readServer(session));
  try {
    return await ServerWatch.open(planner, session, log);
  } catch (error) {
    if (error instanceof HiddenWrites && stored) {
      const covering = { plan: new Plan([]), inDoubt: new Set<string>() };
      const checkpoint = { ...stored, gap: error.message };
      await sink.commit(new Batch(), { covering, postponers: [], checkpoint, visible: stored.gtids });
    }
    throw error;
  }
}
