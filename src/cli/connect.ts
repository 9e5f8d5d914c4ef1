// How the commands other than `run` reach MySQL, Redis and a running tailer.

import type { Config } from "../config/config.ts";
import { Planner } from "../database/planner.ts";
import { systemHost } from "../drivers/host.ts";
import type { MysqlLogin } from "../drivers/mysql/connect-options.ts";
import { Session } from "../drivers/mysql/session.ts";
import { createClient, whenReady } from "../drivers/redis/client.ts";
import type { CacheDirectory } from "../operate/caches/directory.ts";
import type { CacheHandle } from "../operate/caches/handle.ts";
import { check, runnablePlan } from "../operate/check/check.ts";
import { cannotConnect } from "../operate/check/mysql.ts";
import { checkRedis } from "../operate/check/redis.ts";
import type { Gate } from "../read/gate.ts";
import { systemClock } from "../runtime/clock.ts";
import { createLog } from "../runtime/log.ts";
import { Metrics } from "../runtime/metrics.ts";
import { failure, hasErrors, messageOf } from "../runtime/problem.ts";
import { Setbacks } from "../runtime/setbacks.ts";
import { buildStores, type Stores } from "../wiring/context.ts";
import { type Proxy, startProxy } from "../wiring/proxy.ts";
import { CommandError, Exit } from "./exit.ts";
import { printable } from "./shell.ts";

const STATEMENT_TIMEOUT_MS = 30_000;
const TAILER_WAIT_MS = 3000;

export function openMysql(mysql: MysqlLogin): Promise<Session> {
  return Session.open(mysql, STATEMENT_TIMEOUT_MS).catch((error: unknown) => {
    throw new CommandError(Exit.failure, [cannotConnect(mysql, error)]);
  });
}

/** For a command that needs no MySQL, and so works while that is down. */
export async function withStores<T>(config: Config, work: (stores: Stores) => Promise<T>): Promise<T> {
  const problems = await checkRedis(config);
  if (hasErrors(problems)) throw new CommandError(Exit.failure, problems);
  const log = createLog(config.log);
  const redis = createClient(config.redis);
  redis.on("error", (error: Error) => log.warn("redis connection failed", { error: messageOf(error) }));
  try {
    await whenReady(redis);
    return await work(buildStores(redis, config, systemHost, log));
  } finally {
    redis.disconnect();
  }
}

/** Runs `work` with a proxy of its own, which takes no part in the election. */
export async function withProxy<T>(config: Config, work: (proxy: Proxy, planner: Planner) => Promise<T>): Promise<T> {
  const checked = await check(config);
  const plan = runnablePlan(checked);
  if (!plan) throw new CommandError(Exit.failure, checked.problems);
  const log = createLog({ level: "error", format: config.log.format });
  const planner = new Planner({ config, plan });
  const proxy = await startProxy({
    host: systemHost,
    planner,
    log,
    metrics: new Metrics(),
    setbacks: new Setbacks(systemClock),
  });
  try {
    await whenReady(proxy.stores.redis);
    return await work(proxy, planner);
  } finally {
    await proxy.stop();
  }
}

/** Says whether a tailer was seen to be up to date. */
export async function tailerIsUp(gate: Gate): Promise<boolean> {
  const deadline = systemClock.now() + TAILER_WAIT_MS;
  while (!gate.verified && systemClock.now() < deadline) await systemClock.pause(10);
  return gate.verified;
}

/** Refuses if the cache needs a tailer, and none covers it. */
export async function requireTailer(gate: Gate, { needsTailer, definition }: CacheHandle): Promise<void> {
  if (!needsTailer || ((await tailerIsUp(gate)) && gate.coverage(0).of(definition))) return;
  const message = "No tailer that is up to date covers this cache, so its entries are neither stored nor served.";
  throw new CommandError(Exit.failure, [
    failure("no-tailer", definition.cache.where, message, "Start cachetail run with this config."),
  ]);
}

export function findCache(caches: CacheDirectory, name: string): CacheHandle {
  const cache = caches.named(name);
  if (cache) return cache;
  if (caches.purgeable.some(({ definition }) => definition.cache.name === name))
    throw CommandError.usage(
      name,
      "The MySQL listener's entries can only be purged.",
      "Name a cache of the config. To have the listener audit its hits, set audit.rate.",
    );
  const problems = caches.problemsOf(name);
  if (problems) throw new CommandError(Exit.failure, problems);
  throw CommandError.usage(printable(name), "No cache has this name.", `Use one of ${caches.names.join(", ")}.`);
}
