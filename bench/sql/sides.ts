// Sets up the MySQL listener and its peers, and runs one sysbench workload on each in turn.

import type { Running } from "../../test/support/cachetail.ts";
import type { MysqlServer } from "../../test/support/servers/mysql.ts";
import { SQL_LISTENER, sqlPort } from "../../test/support/sql-listener.ts";
import { alternateWarm, figure, quantile, ROUNDS, record } from "../measure.ts";
import type { Rig } from "../rig.ts";
import { cpuSeconds, pidOfMysql } from "../usage.ts";
import { SHOP_TABLES } from "./shop.ts";
import { prepareTable, queriesPerSecond, USER } from "./sysbench.ts";

export const [CACHED, UNCACHED] = ["cached", "uncached"];
export const [LISTENER, MYSQL] = ["cachetail", "MySQL"];
/** It holds all results of oltp_read_only. The near cache and MariaDB's query cache each get this much. */
export const CACHE_MEGABYTES = 256;
/** A cache is warm once a round has this share of hits, or hardly more than the round before it. */
const WARM_HIT_RATIO = 0.999;
const LEAST_GAIN = 0.002;

interface Listener {
  readonly proxy: Running;
  readonly port: number;
  readonly stop: () => Promise<unknown>;
}

/** The listener's figures, as multiples of another side's. */
export interface Compared {
  readonly rateOver: (side: string) => number;
  /** MySQL's CPU time for one statement of the client's. */
  readonly mysqlCpuOver: (side: string) => number;
}

/** Runs a workload on the listener and on the named sides. */
export type Compare = (
  title: string,
  workload: readonly string[],
  sides: readonly string[],
  database?: string,
) => Promise<Compared>;

export async function createTables(server: MysqlServer): Promise<void> {
  await server.sql(`CREATE USER ${USER}`);
  for (const database of [CACHED, UNCACHED]) {
    await server.sql(`CREATE DATABASE ${database}; GRANT ALL ON ${database}.* TO ${USER}`);
    await prepareTable({ port: server.port, database });
  }
  await server.sql(`USE ${CACHED}; ${SHOP_TABLES}`);
}

export async function startListener(
  { mysql, stack, direct }: Rig,
  workers: number,
  sql: object = {},
): Promise<Listener> {
  await mysql.sql(`GRANT SELECT, SHOW VIEW, TRIGGER ON *.* TO ${stack.name}`);
  const proxy = await stack.start({
    ...direct,
    caches: [],
    workers,
    nearCache: `${CACHE_MEGABYTES}MB`,
    sql: { ...SQL_LISTENER, never: [`${UNCACHED}.*`], ...sql },
  });
  return { proxy, port: await sqlPort(proxy), stop: proxy.kill };
}

/** The share of the listener's reads during `work` that were hits. */
export async function hitRatioOf(proxy: Running, work: () => Promise<unknown>): Promise<number> {
  const count = (outcome: string): Promise<number> => proxy.metric("cachetail_reads_total", { cache: "sql", outcome });
  const counts = (): Promise<number[]> => Promise.all(["hit", "miss", "bypass"].map(count));
  const before = await counts();
  await work();
  const [hits = 0, misses = 0, bypasses = 0] = (await counts()).map((after, at) => after - (before[at] ?? 0));
  return hits / (hits + misses + bypasses);
}

export function comparer(
  mysql: MysqlServer,
  listeners: Readonly<Record<string, Running>>,
  ports: Readonly<Record<string, number>>,
): Compare {
  return async (title, workload, others, database = CACHED) => {
    const sides = [LISTENER, ...others];
    const cpuPerRate = new Map(sides.map((side) => [side, [] as number[]]));
    const round = async (side: string): Promise<number> => {
      const before = cpuSeconds(pidOfMysql(mysql));
      const rate = await queriesPerSecond({ port: ports[side] ?? 0, database }, workload);
      cpuPerRate.get(side)?.push((cpuSeconds(pidOfMysql(mysql)) - before) / rate);
      return rate;
    };
    for (const side of sides) {
      const proxy = listeners[side];
      for (let last = -1; proxy; ) {
        const ratio = await hitRatioOf(proxy, () => round(side));
        if (ratio >= WARM_HIT_RATIO || ratio < last + LEAST_GAIN) break;
        last = ratio;
      }
    }
    let samples = new Map<string, number[]>();
    const hitRatio = await hitRatioOf(listeners[LISTENER] as Running, async () => {
      samples = await alternateWarm(Object.fromEntries(sides.map((side) => [side, () => round(side)])));
    });
    record(`${title} (${figure(100 * hitRatio)}% hits)`, "/s", samples);
    const median = (side: string): number => quantile(samples.get(side) ?? [], 0.5);
    const cpu = (side: string): number => quantile(cpuPerRate.get(side)?.slice(-ROUNDS) ?? [], 0.5);
    return { rateOver: (side) => median(LISTENER) / median(side), mysqlCpuOver: (side) => cpu(LISTENER) / cpu(side) };
  };
}
