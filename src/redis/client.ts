import { Redis, type RedisOptions } from "ioredis";
import type { RedisConfig } from "../config/config.ts";
import type { Log } from "../report/log.ts";
import { messageOf } from "../report/problem.ts";

export type { Redis };

const COMMAND_TIMEOUT_MS = 2000;
const PING_EVERY_MS = 1000;

type ServerOptions = Pick<RedisOptions, "host" | "port" | "username" | "password" | "db" | "tls" | "connectTimeout"> & {
  retryStrategy(attempt: number): number;
  reconnectOnError(error: Error): boolean;
};

export function redisOptions({ host, port, username, password, db, tls }: RedisConfig): ServerOptions {
  return {
    host,
    port,
    username,
    password,
    db,
    tls,
    connectTimeout: 5000,
    retryStrategy: (attempt) => Math.min(attempt * 50, 500),
    // After a failover the address still leads to the old primary, until the connection is made again.
    reconnectOnError: (error) => error.message.includes("READONLY"),
  };
}

/** A client that never sends a command twice or late: a late duplicate would re-create a lease after its delete. */
export function createClient(config: RedisConfig): Redis {
  return new Redis({
    ...redisOptions(config),
    lazyConnect: true,
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    autoResubscribe: false,
    maxRetriesPerRequest: 0,
    commandTimeout: COMMAND_TIMEOUT_MS,
  });
}

/** Connects, logs failures, and replaces a connection that stops answering. Returns what closes it. */
export function keepConnected(redis: Redis, log: Log): () => void {
  redis.on("error", (error) => log.warn("redis connection failed", { error: messageOf(error) }));
  redis.connect().catch(() => {});
  const timer = setInterval(() => {
    if (redis.status !== "ready") return;
    const { stream } = redis;
    redis.ping().catch((error: Error) => error.message.includes("timed out") && stream.destroy());
  }, PING_EVERY_MS);
  return () => {
    clearInterval(timer);
    redis.disconnect();
  };
}
