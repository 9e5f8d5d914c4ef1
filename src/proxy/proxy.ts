import { listenToBroadcasts } from "../cache/broadcasts.ts";
import type { Definitions } from "../cache/definitions.ts";
import { EntryStore } from "../cache/entries.ts";
import { Names } from "../cache/names.ts";
import { Locks } from "../lock/locks.ts";
import { Pool } from "../mysql/pool.ts";
import { createClient, keepConnected, type Redis } from "../redis/client.ts";
import type { Log } from "../report/log.ts";
import type { Metrics } from "../report/metrics.ts";
import { messageOf } from "../report/problem.ts";
import { Replicas } from "../source/replicas.ts";
import { Gate } from "./gate.ts";
import { Loader } from "./loader.ts";
import { Prober } from "./prober.ts";
import { Reader, type ReaderParts } from "./reader.ts";

export interface Proxy extends ReaderParts {
  readonly reader: Reader;
  readonly redis: Redis;
  stop(): Promise<void>;
}

/** All that answers reads, without a listener. It follows whichever process is the tailer. */
export function startProxy(definitions: Definitions, log: Log, metrics: Metrics): Proxy {
  const { config } = definitions;
  const names = new Names(config);
  const [redis, subscriber] = [createClient(config.redis), createClient(config.redis)];
  const pool = new Pool(config.mysql);
  const replicas = new Replicas(config.mysql, log);
  const prober = new Prober(config, (identity) => pool.follow(identity));
  const parts: ReaderParts = {
    definitions,
    names,
    pool,
    log,
    metrics,
    gate: new Gate(config.maxStalenessMs, names.buckets.length),
    entries: new EntryStore(redis, names, (error) => log.warn("redis command failed", { error: messageOf(error) })),
    loader: new Loader(config, pool, { replicas, metrics }),
    locks: new Locks(redis),
  };
  const reader = new Reader(parts);

  listenToBroadcasts(subscriber, names, reader);
  const disconnects = [redis, subscriber].map((client) => keepConnected(client, log));
  const stopping = new AbortController();
  const probing = parts.gate.probeUntil(stopping.signal, (expected) => prober.probe(expected), log);
  return {
    ...parts,
    reader,
    redis,
    async stop() {
      stopping.abort();
      reader.hotKeys.close();
      await probing;
      for (const resource of [prober, pool, replicas, parts.locks]) resource.close();
      for (const disconnect of disconnects) disconnect();
    },
  };
}
