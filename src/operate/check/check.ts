import type { Config } from "../../config/config.ts";
import { LiveCatalog, limitLockWaits } from "../../database/catalog.ts";
import { LookupIndexes } from "../../database/indexes.ts";
import { connectorFor, withSession } from "../../drivers/mysql/connector.ts";
import { Session } from "../../drivers/mysql/session.ts";
import type { Redis } from "../../drivers/redis/client.ts";
import { THE_USER } from "../../plan/derive/watch.ts";
import { Plan } from "../../plan/plan.ts";
import { type Resolved, resolve } from "../../plan/resolve.ts";
import type { Problem } from "../../runtime/problem.ts";
import { hasErrors } from "../../runtime/problem.ts";
import { checkExistingKeys } from "./existing-keys.ts";
import { checkKafka } from "./kafka.ts";
import { checkLookups } from "./lookups.ts";
import { cannotConnect, checkMysql, currentAccount } from "./mysql.ts";
import { checkPermissions } from "./permissions.ts";
import { checkRedis, inspect } from "./redis.ts";
import { checkOtherTailer, rehearseBinlog, rehearseRedis } from "./rehearsal.ts";
import { checkReplicas } from "./replicas.ts";
import { checkSql } from "./sql.ts";
import { checkTracking } from "./tracking.ts";

const CHECK_TIMEOUT_MS = 30_000;

export interface Checked {
  /** Undefined when MySQL could not be reached. */
  readonly plan: Plan | undefined;
  readonly problems: readonly Problem[];
}

/** Tries the config against the servers, and gives every problem that one run can find. */
export async function check(config: Config): Promise<Checked> {
  const [database, redis] = await Promise.all([checkDatabase(config), checkRedis(config)]);
  return {
    plan: database.plan,
    problems: [...database.problems, ...redis, ...(await checkKafka(config, database.plan))],
  };
}

/** All of `check`, and then a rehearsal on each server that has passed. That writes and scans, so a start does without it. */
export async function checkThoroughly(config: Config): Promise<Problem[]> {
  const { plan, problems } = await check(config);
  const hasPassed = (kind: string): boolean =>
    !hasErrors(problems.filter(({ code }) => code.startsWith(kind) && code !== "mysql-table-missing"));
  const ofRedis = async (redis: Redis): Promise<Problem[]> => {
    const denied = await checkPermissions(redis, config);
    if (denied.length > 0) return denied;
    return [
      ...(await rehearseRedis(redis, config)),
      ...(await checkExistingKeys(redis, config, plan?.definitions ?? [])),
      ...(await checkTracking(redis, config, plan?.definitions ?? [])),
      ...(plan ? await checkOtherTailer(redis, config) : []),
    ];
  };
  const rehearsed = await Promise.all([
    hasPassed("mysql-") ? rehearseBinlog(config) : [],
    hasPassed("redis-") ? inspect(config, "redis", ofRedis) : [],
  ]);
  return [...(plan ? await withAccount(config, problems) : problems), ...rehearsed.flat()];
}

/** A derivation does not know the account, so its GRANTs have a stand-in for it. */
async function withAccount({ mysql }: Config, problems: readonly Problem[]): Promise<readonly Problem[]> {
  if (!problems.some(({ fix }) => fix?.includes(THE_USER))) return problems;
  const account = await withSession(connectorFor(mysql), CHECK_TIMEOUT_MS, currentAccount);
  return problems.map((problem) => ({
    ...problem,
    fix: problem.fix?.replace(`TO ${THE_USER}`, () => `TO ${account}`),
  }));
}

/** The plan, unless there is an error that concerns more than one cache. A broken cache keeps no other from running. */
export function runnablePlan({ plan, problems }: Checked): Plan | undefined {
  const ofCaches = new Set(plan?.problems);
  return hasErrors(problems.filter((problem) => !ofCaches.has(problem))) ? undefined : plan;
}

/** `known` has the caches that need not be derived again. */
export async function checkDatabase(config: Config, known: readonly Resolved[] = []): Promise<Checked> {
  let session: Session | undefined;
  try {
    session = await Session.open(config.mysql, CHECK_TIMEOUT_MS);
    const catalog = await LiveCatalog.open(await limitLockWaits(session));
    const byCache = new Map(known.map((resolved) => [resolved.cache, resolved]));
    const caches: Resolved[] = [];
    for (const cache of config.caches) caches.push(byCache.get(cache) ?? (await resolve(cache, catalog)));
    const plan = new Plan(caches);
    const server = await checkMysql(
      config,
      session,
      plan.definitions.flatMap(({ names, rules }) => [...names, ...rules.map(({ table }) => table)]),
    );
    const replicas = await checkReplicas(config.mysql, session);
    const sql = await checkSql(config, session, catalog);
    const derived = plan.definitions.filter(({ cache }) => !byCache.has(cache));
    const lookups = await checkLookups(derived, new LookupIndexes(session, catalog));
    return { plan, problems: [...server, ...replicas, ...sql, ...plan.problems, ...lookups] };
  } catch (error) {
    return { plan: undefined, problems: [cannotConnect(config.mysql, error)] };
  } finally {
    session?.close();
  }
}
