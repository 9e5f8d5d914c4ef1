import { Actions } from "../app-keys/actions.ts";
import { AppKeyStore } from "../app-keys/store.ts";
import type { Definitions } from "../cache/definitions.ts";
import { Journal } from "../cache/journal.ts";
import { Names } from "../cache/names.ts";
import { StateStore } from "../cache/state.ts";
import { Locks } from "../lock/locks.ts";
import { Pool } from "../mysql/pool.ts";
import { openOutlets } from "../publish/outlets.ts";
import { createClient, keepConnected } from "../redis/client.ts";
import type { Log } from "../report/log.ts";
import type { Metrics } from "../report/metrics.ts";
import { Replicas } from "../source/replicas.ts";
import { Committer } from "./committer.ts";
import { campaign } from "./election.ts";
import { keepFilters } from "./filter-keeper.ts";
import type { SecondDeletes } from "./second-delete.ts";
import type { OpenSink } from "./sink.ts";
import { Sweeper } from "./sweeper.ts";
import { tail } from "./tailer.ts";

const REBUILD_CONNECTIONS = 4;
const REBUILD_QUEUE = 10_000;

export interface Candidate {
  readonly leads: boolean;
  start(): void;
  /** Starts what the config of the moment needs. */
  prepare(): Promise<void>;
  /** The jobs of second deletes that are not done, in all processes. */
  queueDepth(): Promise<number>;
  stop(): Promise<void>;
}

/** Stands for election as the tailer, and runs second deletes meanwhile. `alsoLead` runs during each term. */
export async function createCandidate(
  definitions: Definitions,
  log: Log,
  metrics: Metrics,
  alsoLead: (signal: AbortSignal) => Promise<void>,
): Promise<Candidate> {
  const { config } = definitions;
  const names = new Names(config);
  // It has connections of its own, so that a flood of reads cannot hold up a commit or a vote.
  const redis = createClient(config.redis);
  const pool = new Pool({ ...config.mysql, poolSize: REBUILD_CONNECTIONS, queueLimit: REBUILD_QUEUE });
  const replicas = new Replicas({ ...config.mysql, poolSize: 1 }, log);
  const locks = new Locks(redis);
  const store = new AppKeyStore({ redis, names, definitions, log });
  const actions = new Actions({ store, pool, definitions, log });
  const common = {
    config,
    definitions,
    redis,
    names,
    actions,
    replicas,
    state: new StateStore(redis, names),
    log,
    metrics,
  };

  // BullMQ takes longer to load than all the rest.
  let queue: Promise<SecondDeletes> | undefined;
  const secondDeletes = (): Promise<SecondDeletes> =>
    (queue ??= import("./second-delete.ts").then((module) => new module.SecondDeletes(common)));
  const prepare = async (): Promise<void> => {
    if (definitions.config.caches.some((cache) => cache.secondDeleteMs !== undefined)) await secondDeletes();
  };

  const journal = new Journal(redis, names);
  const disconnect = keepConnected(redis, log);
  await prepare();
  let leads = false;
  const lead = async (signal: AbortSignal): Promise<void> => {
    leads = true;
    const sweeper = new Sweeper(common, signal);
    const openSink: OpenSink = async (session) =>
      new Committer({ ...common, secondDeletes, journal }, session, sweeper, await common.state.read());
    await Promise.all([
      tail({ definitions, openSink, openOutlets: (run) => openOutlets({ ...run, config, log, metrics }), log }, signal),
      keepFilters(common, signal),
      alsoLead(signal),
    ]);
    leads = false;
  };
  const stopping = new AbortController();
  let campaigning: Promise<void> | undefined;
  return {
    get leads() {
      return leads;
    },
    start() {
      campaigning = campaign(locks.lock(names.seat), lead, log, stopping.signal);
    },
    prepare,
    queueDepth: async () => (await queue)?.depth() ?? 0,
    async stop() {
      stopping.abort();
      await campaigning;
      await (await queue)?.close();
      locks.close();
      pool.close();
      replicas.close();
      disconnect();
    },
  };
}
