import type { Config } from "../config/config.ts";
import type { Planner } from "../database/planner.ts";
import { Weights } from "../database/weights.ts";
import { addressText } from "../drivers/address.ts";
import type { Host } from "../drivers/host.ts";
import type { MysqlLogin } from "../drivers/mysql/connect-options.ts";
import type { Connector } from "../drivers/mysql/connector.ts";
import { Pool } from "../drivers/mysql/pool.ts";
import type { Redis } from "../drivers/redis/client.ts";
import type { AppHandleParts } from "../operate/caches/app-owned.ts";
import type { Log } from "../runtime/log.ts";
import type { Metrics, Purpose } from "../runtime/metrics.ts";
import { RateLimiter } from "../runtime/rate-limiter.ts";
import type { Setbacks } from "../runtime/setbacks.ts";
import { Replicas } from "../source/replicas.ts";
import { AppKeyStore } from "../store/app-keys.ts";
import { CollectionStore } from "../store/collections.ts";
import { EntryStore } from "../store/entries.ts";
import { FilterStore } from "../store/filters.ts";
import { Journal } from "../store/journal.ts";
import { Names } from "../store/names.ts";
import { Notices } from "../store/notices.ts";
import { type ProcessReports, processReports, type QueryReports, queryReports } from "../store/reports.ts";
import { RespellingStore } from "../store/respellings.ts";
import { RuleReports } from "../store/rule-reports.ts";
import { SharedRuleStore } from "../store/shared-rules.ts";
import { StateStore } from "../store/state.ts";
import { UnloggedWriteStore } from "../store/unlogged-writes.ts";
import { Vouchers } from "../store/vouchers.ts";
import { WrongTypes } from "../store/wrong-types.ts";
import { Actions } from "../tail/app-keys/actions.ts";
import { KeySweep } from "../tail/app-keys/key-sweep.ts";
import type { MenderParts } from "../tail/key-watch/mender.ts";
import type { SpellingsParts } from "../tail/key-watch/spellings.ts";

/** What the wiring of one process starts from. No part outside this folder gets it whole. */
export interface Context {
  readonly host: Host;
  readonly planner: Planner;
  readonly log: Log;
  readonly metrics: Metrics;
  readonly setbacks: Setbacks;
}

/** Opens connections whose statements are counted under the purpose. */
export function mysqlFor(
  { host, planner, metrics }: Context,
  purpose: Purpose,
  login: MysqlLogin = planner.current.config.mysql,
): Connector {
  return host.mysql(login, (ms) => metrics.countOwnStatement(purpose, ms));
}

/** All that lies in Redis, reached through one client. */
export interface Stores {
  readonly redis: Redis;
  readonly names: Names;
  readonly state: StateStore;
  readonly entries: EntryStore;
  readonly filters: FilterStore;
  readonly journal: Journal;
  readonly reports: ProcessReports;
  readonly queries: QueryReports;
  readonly sharedRules: SharedRuleStore;
  readonly ruleReports: RuleReports;
  readonly unloggedWrites: UnloggedWriteStore;
  readonly wrongTypes: WrongTypes;
}

export function buildStores(redis: Redis, config: Config, host: Host, log: Log): Stores {
  const names = new Names(config);
  return {
    redis,
    names,
    state: new StateStore(redis, names, host.random),
    entries: new EntryStore(redis, names, host, log),
    filters: new FilterStore(redis, names, host.random),
    journal: new Journal(redis, names),
    sharedRules: new SharedRuleStore(redis, names, host.random),
    ruleReports: new RuleReports(redis, names),
    unloggedWrites: new UnloggedWriteStore(redis, names),
    wrongTypes: new WrongTypes(redis, names),
    reports: processReports(redis, names),
    queries: queryReports(redis, names),
  };
}

export type AppKeys = AppHandleParts & MenderParts & Pick<SpellingsParts, "weights" | "limiter">;

/** Builds what acts on app-owned keys. Its rebuilds run on `pool`. */
export function buildAppKeys(context: Context, { redis, names, wrongTypes }: Stores, pool: Pool): AppKeys {
  const { host, planner, log, metrics } = context;
  const { config } = planner.current;
  const { clock, random } = host;
  const protects = (key: string): boolean => planner.current.config.protects(key);
  const vouchers = new Vouchers(redis, names);
  const store = new AppKeyStore({ redis, names, protects, wrongTypes, vouchers, random, metrics, log });
  const collections = new CollectionStore(redis, names, vouchers, clock, random);
  const respellings = new RespellingStore(redis, names, random);
  const mysql = mysqlFor(context, "rebuild");
  const forActions = {
    store,
    collections,
    respellings,
    notices: new Notices(redis, names, random, log),
    pool,
    planner,
    clock,
    log,
  };
  const actions = new Actions(forActions);
  const limiter = new RateLimiter(config.sweepRate, clock);
  const weights = new Weights((work) => pool.use(work));
  const keySweep = new KeySweep({ planner, redis, store, actions, weights, mysql, limiter });
  return { ...forActions, redis, vouchers, actions, keySweep, weights, limiter, mysql, protects };
}

export function buildReplicas(context: Context, poolSize: number): Replicas {
  const { host, planner, log } = context;
  const { mysql } = planner.current.config;
  const pools = mysql.replicas.map((login): [string, Pool] => [
    addressText(login),
    new Pool(mysqlFor(context, "fill", { ...mysql, ...login }), { ...mysql, poolSize }, host.clock),
  ]);
  return new Replicas(new Map(pools), mysql.replicaWaitMs, host.clock, log);
}
