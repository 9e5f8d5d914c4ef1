import { once } from "node:events";
import { Cluster, type RedisOptions, Redis as Server } from "ioredis";
import { type Clock, systemClock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/problem.ts";
import type { Setbacks } from "../../runtime/setbacks.ts";
import { type Address, clientTls, type ServerAddress, serverNameOf, type TlsConfig } from "../address.ts";

export interface RedisConfig extends ServerAddress {
  readonly username?: string;
  readonly password?: string;
  readonly db: number;
  readonly tls?: TlsConfig;
  /** With this, the address is a Sentinel's. */
  readonly sentinel?: { readonly name: string; readonly nodes: readonly Address[]; readonly password?: string };
  readonly cluster?: boolean;
}

export type Redis = Server | Cluster;

const COMMAND_TIMEOUT_MS = 2000;
const READY_TIMEOUT_MS = 10_000;
const FIRST_CONNECTION_MS = 1000;
const PING_EVERY_MS = 1000;

const backOffMs = (attempt: number): number => Math.min(attempt * 50, 500);

/** A late duplicate would re-create a lease after its delete, or release a lock twice. */
const AT_MOST_ONCE = {
  autoResendUnfulfilledCommands: false,
  maxRetriesPerRequest: 0,
  commandTimeout: COMMAND_TIMEOUT_MS,
} as const;

/** Only BullMQ's worker, which blocks on Redis, wants its commands retried. */
export function createClient(config: RedisConfig, commands: "at-most-once" | "retrying" = "at-most-once"): Redis {
  const patient = commands === "retrying";
  const { host, port, socket, username, password, db, sentinel, cluster } = config;
  const tls = config.tls && clientTls(config.tls, host);
  // The name is sent only to a single server, as the others have names of their own.
  if (tls && !cluster && !sentinel) tls.servername = serverNameOf(host);
  const delivery = patient ? { maxRetriesPerRequest: null } : AT_MOST_ONCE;
  const login = { username, password, tls, connectTimeout: 5000, ...delivery };
  const common = { lazyConnect: true, enableOfflineQueue: patient };
  if (cluster) {
    const client = new Cluster([{ host, port }], {
      ...common,
      redisOptions: login,
      clusterRetryStrategy: backOffMs,
      slotsRefreshInterval: 1000,
      // A command whose connection closed may have run. One that was redirected has not, and is sent on.
      ...(!patient && { retryDelayOnFailover: 0, retryDelayOnClusterDown: 0, retryDelayOnTryAgain: 20 }),
    });
    // Left to its first command, a node would refuse the others that come while it connects.
    const connectNodes = (): void => {
      for (const node of client.status === "ready" ? client.nodes("master") : [])
        if (node.status === "wait") node.connect().catch(() => {});
    };
    return client.on("ready", connectNodes).on("refresh", connectNodes);
  }
  const address: RedisOptions = sentinel
    ? {
        name: sentinel.name,
        sentinels: [{ host, port }, ...sentinel.nodes],
        sentinelPassword: sentinel.password,
        sentinelTLS: tls,
        enableTLSForSentinelMode: tls !== undefined,
        sentinelRetryStrategy: backOffMs,
        sentinelCommandTimeout: COMMAND_TIMEOUT_MS,
        failoverDetector: true,
      }
    : { host, port, path: socket };
  return new Server({
    ...address,
    ...login,
    ...common,
    db,
    autoResubscribe: false,
    retryStrategy: backOffMs,
    // After a failover the address still leads to the old primary, until the connection is made again.
    reconnectOnError: (error) => error.message.includes("READONLY"),
  } as RedisOptions & { replyMapping?: "legacy" });
}

/** For a program that has no config file. Commands wait for the first connection, and fail if that does. */
export function connectByUrl(url: string): Redis {
  const tls = url.startsWith("rediss://")
    ? { tls: { servername: serverNameOf(new URL(url).hostname.replace(/^\[|\]$/g, "")) } }
    : {};
  return new Server(url, { ...AT_MOST_ONCE, ...tls, retryStrategy: backOffMs }).on("error", () => {});
}

/** Another connection to the same servers, for channels. */
export function createSubscriber(redis: Redis): Redis {
  return isCluster(redis)
    ? redis.duplicate([], { lazyConnect: false, shardedSubscribers: true })
    : redis.duplicate({ lazyConnect: false, autoResubscribe: false });
}

/** Whether Redis answered with an error, as opposed to a connection that failed. */
export function isReplyError(error: unknown): error is Error {
  return error instanceof Error && error.name === "ReplyError";
}

/** Whether Redis denied access to a key. It does not say which. */
export function isKeyDenied(error: unknown): boolean {
  return /access (a|one of the) key/.test(messageOf(error));
}

export function isCluster(redis: Redis): redis is Cluster {
  return redis.isCluster;
}

/** Gives what drops the client's present connection, so that it makes a new one. A later connection is left alone. */
export function reconnectorOf(redis: Redis): () => void {
  if (isCluster(redis)) return () => redis.disconnect(true);
  const { stream } = redis;
  return () => void stream.destroy();
}

/** The servers that take writes. */
export function primaries(redis: Redis): Server[] {
  return isCluster(redis) ? redis.nodes("master") : [redis];
}

/** For a command that must not fail just because it is the first. */
export async function whenReady(redis: Redis): Promise<void> {
  if (redis.status !== "ready")
    await systemClock.within(
      READY_TIMEOUT_MS,
      "Connecting to Redis",
      redis.status === "wait" ? redis.connect() : once(redis, "ready").then(() => {}),
    );
  await Promise.all(primaries(redis).map((server) => server.ping()));
}

/** Connects, logs failures, and replaces a connection that stops answering. Returns what closes it. */
export function keepConnected(redis: Redis, clock: Clock, log: Log, setbacks: Setbacks): () => void {
  redis.on("error", (error: Error) => {
    log.warn("redis connection failed", { error: messageOf(error) });
    setbacks.note("redis", error);
  });
  redis.on("ready", () => setbacks.clear("redis"));
  // A failure to connect is also an error event, and the client goes on trying.
  redis.connect().catch(() => {});
  const timer = clock.every(PING_EVERY_MS, () => {
    for (const server of primaries(redis).filter(({ status }) => status === "ready")) {
      const reconnect = reconnectorOf(server);
      server.ping().catch((error: Error) => {
        if (error.message.includes("timed out")) reconnect();
      });
    }
  });
  return () => {
    timer.cancel();
    redis.disconnect();
  };
}

/** Resolves once the client has connected for the first time, or after a second of trying. */
export async function firstConnection(redis: Redis, clock: Clock): Promise<void> {
  if (redis.status === "ready") return;
  const connected = new AbortController();
  redis.once("ready", () => connected.abort());
  await clock.pause(FIRST_CONNECTION_MS, connected.signal);
}
