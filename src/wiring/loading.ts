import { Pool } from "../drivers/mysql/pool.ts";
import { LockFactory } from "../lock/locks.ts";
import { FillLocks } from "../read/configured/fill-locks.ts";
import { Loader } from "../read/configured/loader.ts";
import { Filler } from "../read/filler.ts";
import { LargeValues } from "../read/large-values.ts";
import { WasteCounter } from "../read/waste.ts";
import { buildReplicas, type Context, mysqlFor, type Stores } from "./context.ts";

/** The parts of a proxy that get values from MySQL or from origins. */
export interface Loading {
  readonly pool: Pool;
  readonly loader: Loader;
  readonly locks: FillLocks;
  readonly filler: Filler;
  close(): void;
}

export function buildLoading(context: Context, { redis, entries }: Stores): Loading {
  const { host, planner, log, metrics } = context;
  const { clock, random } = host;
  const { mysql } = planner.current.config;
  const pool = new Pool(mysqlFor(context, "fill"), mysql, clock);
  const replicas = buildReplicas(context, mysql.poolSize);
  const loader = new Loader({ pool, replicas, limits: mysql, clock, metrics });
  const locks = new LockFactory(redis, host);
  const protects = (key: string): boolean => planner.current.config.protects(key);
  const fillLocks = new FillLocks({ locks, protects, clock, metrics, log });
  const filler = new Filler({
    waste: new WasteCounter(clock, metrics),
    entries,
    largeValues: new LargeValues(entries, mysql.queryTimeoutMs, clock),
    waitMs: mysql.queryTimeoutMs,
    clock,
    random,
    log,
    metrics,
  });
  return {
    pool,
    loader,
    locks: fillLocks,
    filler,
    close() {
      for (const resource of [pool, replicas, locks]) resource.close();
    },
  };
}
