import { listenToBroadcasts } from "./cache/broadcasts.ts";
import { Definitions } from "./cache/definitions.ts";
import { EntryStore } from "./cache/entries.ts";
import { Names } from "./cache/names.ts";
import { StateStore } from "./cache/state.ts";
import type { Config } from "./config/config.ts";
import { campaign } from "./invalidation/election.ts";
import { tail } from "./invalidation/tailer.ts";
import type { Plan } from "./mapping/plan.ts";
import { Pool } from "./mysql/pool.ts";
import { Gate } from "./proxy/gate.ts";
import { HttpProxy } from "./proxy/http.ts";
import { Prober } from "./proxy/prober.ts";
import { Reader } from "./proxy/reader.ts";
import { createClient, keepConnected } from "./redis/client.ts";
import type { Log } from "./report/log.ts";
import { Metrics } from "./report/metrics.ts";

export interface Daemon {
  /** Answers the reads in hand, then hands the tailer's seat on. */
  stop(): Promise<void>;
}

/** The wiring: one proxy, and one candidate for tailer. */
export async function startDaemon(config: Config, plan: Plan, log: Log): Promise<Daemon> {
  // BullMQ takes longer to load than all the rest.
  const queue = config.caches.some((cache) => cache.owner === "app")
    ? await import("./invalidation/second-delete.ts")
    : undefined;
  const names = new Names(config);
  const metrics = new Metrics();
  // The tailer has its own connection, so that a flood of reads cannot hold up a commit or a vote.
  const [forReads, subscriber, redis] = [
    createClient(config.redis),
    createClient(config.redis),
    createClient(config.redis),
  ];

  const pool = new Pool(config.mysql);
  const gate = new Gate(config.maxStalenessMs);
  const prober = new Prober(config.mysql, (identity) => pool.follow(identity));
  const definitions = new Definitions(config, plan, log);
  const entries = new EntryStore(forReads, names);
  const reader = new Reader({ config, definitions, gate, entries, names, pool, log, metrics });
  const http = new HttpProxy(config.http, { reader, gate, metrics, log });
  log.info("listening", { url: await http.listen() });

  listenToBroadcasts(subscriber, names, reader);
  const disconnects = [forReads, subscriber, redis].map((client) => keepConnected(client, log));
  const secondDeletes = queue && new queue.SecondDeletes(config.queue, config.redis, redis, names, log);
  const tailer = {
    config,
    definitions,
    redis,
    names,
    state: new StateStore(redis, names),
    secondDeletes,
    log,
    metrics,
  };
  const stopping = new AbortController();
  const probing = gate.probeUntil(stopping.signal, (expected) => prober.probe(expected), log);
  const campaigning = campaign(redis, names.seat, (signal) => tail(tailer, signal), log, stopping.signal);

  return {
    async stop() {
      await http.close();
      stopping.abort();
      await Promise.all([probing, campaigning]);
      await secondDeletes?.close();
      prober.close();
      pool.close();
      for (const disconnect of disconnects) disconnect();
    },
  };
}
