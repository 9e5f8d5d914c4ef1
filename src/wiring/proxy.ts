import { cdcFormatOf } from "../config/config.ts";
import { Weights } from "../database/weights.ts";
import type { Pool } from "../drivers/mysql/pool.ts";
import type { Identity } from "../drivers/mysql/session.ts";
import { keepConnected } from "../drivers/redis/client.ts";
import type { ReadService } from "../listeners/read-service.ts";
import { CacheDirectory } from "../operate/caches/directory.ts";
import { BroadcastFollower } from "../read/broadcast-follower.ts";
import { ChangeLog } from "../read/change-log.ts";
import { CacheReader } from "../read/configured/cache-reader.ts";
import { Copies } from "../read/configured/copies.ts";
import { CoverageWatch } from "../read/configured/coverage-watch.ts";
import { EntryKeys } from "../read/configured/entry-keys.ts";
import { HotKeys } from "../read/configured/hot-keys.ts";
import { type ReadRequest, requestOf } from "../read/configured/request.ts";
import { Flights } from "../read/flights.ts";
import { Gate } from "../read/gate.ts";
import { NearCache } from "../read/near-cache.ts";
import { Prober } from "../read/prober.ts";
import type { Answer } from "../read/read.ts";
import { Reader } from "../read/reader.ts";
import { messageOf } from "../runtime/problem.ts";
import { sourceOf } from "../source/source.ts";
import { Subscription } from "../store/broadcasts.ts";
import { Hurry } from "../tail/hurry.ts";
import { buildAppKeys, buildStores, type Context, mysqlFor, type Stores } from "./context.ts";
import { buildLoading } from "./loading.ts";

/** The read path of one process, without a listener. It follows whichever process is the tailer. */
export interface Proxy {
  readonly reads: ReadService;
  readonly gate: Gate;
  readonly hurry: Hurry;
  readonly near: NearCache | undefined;
  readonly reader: Reader;
  readonly changes: ChangeLog;
  readonly weights: Weights;
  readonly copies: Copies;
  readonly hotKeys: HotKeys;
  readonly pool: Pool;
  readonly stores: Stores;
  readonly caches: CacheDirectory;
  stop(): Promise<void>;
}

export async function startProxy(context: Context): Promise<Proxy> {
  const { host, planner, log, metrics, setbacks } = context;
  const { clock, random } = host;
  const { config } = planner.current;
  const { maxStalenessMs, nearCacheBytes } = config;

  const mysql = mysqlFor(context, "probe");
  const source = await sourceOf(config.kafka, mysql, clock);
  const subscriber = host.redis(config.redis);
  const stores = buildStores(host.redis(config.redis), config, host, log);
  const { redis, names, state, entries } = stores;
  const loading = buildLoading(context, stores);
  const { pool, loader, locks, filler } = loading;
  const appKeys = buildAppKeys(context, stores, pool);

  const gate = new Gate(maxStalenessMs, names.buckets.length, clock);
  const hurry = new Hurry((commits) => {
    state.askForHurry(commits).catch((error: unknown) => log.warn("redis command failed", { error: messageOf(error) }));
  });
  gate.onWait = (waiting): void => hurry.ask(waiting);
  const near = nearCacheBytes > 0 ? new NearCache(nearCacheBytes) : undefined;
  const flights = new Flights<Answer | undefined>();
  const changes = new ChangeLog();
  const weights = new Weights((work) => pool.use(work));
  const keys = new EntryKeys(names, weights, log);
  const prefetch = async ({ definition, values }: ReadRequest): Promise<void> => {
    const current = planner.current.plan.servedNamed(definition.cache.name);
    if (current?.id === definition.id) await caches.prefetch(requestOf(current, values));
  };
  const hotKeys: HotKeys = new HotKeys({ keyOf: (request) => caches.keyOf(request), prefetch, clock, random, log });
  const headIsMysqls = cdcFormatOf(config) === undefined;
  const reader = new Reader({ gate, near, flights, changes, filler, clock });
  const caches: CacheReader = new CacheReader({
    planner,
    gate,
    reader,
    keys,
    loader,
    locks,
    maxStalenessMs,
    entries,
    hotKeys,
    headIsMysqls,
    clock,
    metrics,
    log,
  });

  const coverage = new CoverageWatch({
    planner,
    coverage: gate.coverage(0),
    mysql: mysqlFor(context, "schema"),
    clock,
    log,
  });
  const copies = new Copies({ gate, keyOf: (request) => caches.keyOf(request), maxStalenessMs, clock });
  const listener = new BroadcastFollower({ gate, hurry, near, flights, changes, copies, hotKeys, coverage });
  const subscription = new Subscription({ subscriber, state, names, listener, setbacks, clock, log });
  const disconnects = [redis, subscriber].map((client) => keepConnected(client, clock, log, setbacks));
  const stopping = new AbortController();
  const onConnect = (identity: Identity): void => pool.follow(identity);
  const probing = new Prober({ gate, mysql, source, maxStalenessMs, onConnect, setbacks, clock, log }).run(
    stopping.signal,
  );

  return {
    reads: {
      plan: () => planner.current.plan,
      read: (request, strong, caller, now) => caches.read(request, strong, caller, now),
    },
    gate,
    hurry,
    near,
    reader,
    changes,
    weights,
    copies,
    hotKeys,
    pool,
    stores,
    caches: new CacheDirectory(planner, { ...stores, keys, weights, reader: caches, loader }, appKeys),
    async stop() {
      stopping.abort();
      hotKeys.close();
      copies.close();
      subscription.close();
      await probing;
      loading.close();
      for (const disconnect of disconnects) disconnect();
    },
  };
}
