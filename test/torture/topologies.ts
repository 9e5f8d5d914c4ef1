import type { Settings } from "../support/cachetail.ts";
import { startSentinel } from "../support/servers/sentinel.ts";
import type { Database } from "./database.ts";
import { FAILOVER_FAULTS, type Faults, MYSQL_FAULTS, PROCESS_FAULTS, REDIS_FAULTS, type RedisGroup } from "./faults.ts";

export interface Topology {
  readonly redis: RedisGroup;
  /** Laid over the processes' config. */
  readonly settings?: Settings;
  readonly faults: Faults;
  readonly stop?: () => Promise<unknown>;
}

const COMMON = { ...REDIS_FAULTS, ...MYSQL_FAULTS, ...PROCESS_FAULTS };

export const TOPOLOGIES: Readonly<Record<string, (database: Database) => Promise<Topology>>> = {
  sentinel: async () => ({ redis: await startSentinel(), faults: { ...COMMON, ...FAILOVER_FAULTS } }),
};
