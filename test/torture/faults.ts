import { rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/eventually.ts";
import type { RedisServer } from "../support/servers/redis.ts";
import type { Database } from "./database.ts";
import type { Fleet } from "./fleet.ts";
import type { RedisSettings } from "./recipe.ts";
import type { Random, Workload } from "./workload.ts";

export interface RedisGroup {
  readonly settings: RedisSettings;
  /** Waits until the group is whole, and gives one primary. */
  readonly settle: () => Promise<{ primary: RedisServer }>;
  readonly failOver: (meanwhile: () => Promise<unknown>) => Promise<void>;
  readonly stop: () => Promise<void>;
}

export interface World {
  readonly database: Database;
  readonly redis: RedisGroup;
  readonly fleet: Fleet;
  readonly workload: Workload;
  readonly random: Random;
}

/** Each does its damage, lets the workload meet it, and mends what an operator would. */
export type Fault = (world: World) => Promise<unknown>;
export type Faults = Readonly<Record<string, Fault>>;

/** Longer than maxStaleness, so that what is rolled back or missed is a violation if it is read. */
export const LONG_MS = 1400;

/** Redis refuses while it writes a snapshot for a replica. */
const save = (client: RedisServer["client"]) => eventually(() => client.save());

const onRedis = (work: (primary: RedisServer) => Promise<unknown>) => async (world: World) =>
  work((await world.redis.settle()).primary);

/** For a fault that breaks every process's connections to Redis. */
const cuttingOff = (fault: Fault) => async (world: World) => {
  await world.workload.cutOffs.begin();
  return fault(world);
};

export const REDIS_FAULTS = {
  "redis-failover": cuttingOff(({ redis }) => redis.failOver(() => sleep(LONG_MS))),
  "redis-restart-empty": cuttingOff(
    onRedis(async (primary) => {
      await primary.kill();
      rmSync(join(primary.dir, "dump.rdb"), { force: true });
      await primary.restart();
    }),
  ),
  "redis-restart-snapshot": cuttingOff(
    onRedis(async (primary) => {
      await save(primary.client);
      await sleep(LONG_MS);
      await primary.restart();
    }),
  ),
  // As in a failover behind a proxy that keeps its clients' connections open.
  "redis-silent-rollback": onRedis(async ({ client }) => {
    await save(client);
    await sleep(LONG_MS);
    await client.call("debug", "reload", "nosave");
    await client.call("debug", "change-repl-id");
    await client.call("client", "kill", "type", "replica");
  }),
  "redis-evicts": onRedis(async ({ client }) => {
    const used = Number(/used_memory:(\d+)/.exec(await client.info("memory"))?.[1]);
    // The volatile policies spare the state, which has no TTL, and take the entries and the leases.
    for (const policy of ["allkeys-lru", "volatile-ttl", "allkeys-lru", "volatile-lfu", "allkeys-lru"]) {
      await client.config("SET", "maxmemory-policy", policy, "maxmemory", Math.floor(used / 2));
      await sleep(100);
      await client.config("SET", "maxmemory", 0);
      await sleep(100);
    }
    await client.config("SET", "maxmemory-policy", "noeviction");
  }),
  "redis-full": onRedis(async ({ client }) => {
    await client.config("SET", "maxmemory", 1);
    await sleep(LONG_MS);
    await client.config("SET", "maxmemory", 0);
  }),
  async "redis-full-leader-killed"({ redis, fleet, workload }) {
    const { client } = (await redis.settle()).primary;
    await client.config("SET", "maxmemory", 1);
    const [{ leader }, startedAt] = [fleet, performance.now()];
    // A full Redis refuses SUBSCRIBE, so the new process cannot share its marks.
    const restart = fleet.start(leader).then(() => workload.cutOffs.beginAtStart(leader, startedAt));
    // The seat runs out after 1.5 s, so the election falls while Redis is still full.
    await Promise.all([restart, sleep(LONG_MS * 1.5)]);
    await client.config("SET", "maxmemory", 0);
  },
  "redis-flushall": onRedis(({ client }) => client.flushall()),
  "redis-script-flush": onRedis(({ client }) => client.script("FLUSH")),
  "redis-drops-subscribers": cuttingOff(onRedis(({ client }) => client.call("client", "kill", "type", "pubsub"))),
} satisfies Faults;

export const MYSQL_FAULTS: Faults = {
  "mysql-crash": ({ database }) => database.restart("SIGKILL"),
  "mysql-restart": ({ database }) => database.restart("SIGTERM"),
  "binlog-killed": async ({ database }) => database.binlogLinks.forEach((link) => link.cut()),
  async "binlog-half-open"({ database }) {
    // It is never released, so the tailer has to notice.
    for (const link of database.binlogLinks) link.hold();
  },
  async "binlog-ahead"({ database }) {
    await database.primary.sql("SET GLOBAL sync_binlog = 0, binlog_group_commit_sync_delay = 100000");
    await sleep(LONG_MS);
    await database.primary.sql("SET GLOBAL sync_binlog = 1, binlog_group_commit_sync_delay = 0");
  },
  async "slow-fills"({ database, random }) {
    database.fillDelay = () => (random(4) === 0 ? random(800) : 0);
    await sleep(LONG_MS);
    database.fillDelay = undefined;
  },
};

export const FAILOVER_FAULTS: Faults = {
  async "mysql-failover-loses-commits"({ database, workload }) {
    const snapshot = await workload.withoutWrites(() => database.snapshot());
    await sleep(300);
    await workload.withoutWrites(async () => {
      const acknowledge = workload.rollBack(snapshot);
      database.downtime.begin();
      await database.primary.kill();
      await database.promote(snapshot);
      acknowledge();
    });
  },
  "mysql-demoted": ({ database, workload }) =>
    workload.withoutWrites(async () => {
      database.downtime.begin();
      await database.primary.sql("SET GLOBAL super_read_only = ON");
      await database.promote(await database.snapshot());
    }),
};

export const CLIENT_FAULTS: Faults = {
  // No word of a change reaches the clients, and nothing tells them so. The bytes then come late, or the connection is reset.
  async "clients-silently-cut"({ workload }) {
    const links = (await workload.nearClients?.links()) ?? [];
    if (links.length === 0) throw new Error("No client has a connection, so the fault would do nothing.");
    const mends = links.map((link) => [link.hold(), link.cut][workload.random(2)]);
    await sleep(LONG_MS * 1.5);
    for (const mend of mends) mend?.();
  },
};

export const PROCESS_FAULTS = {
  "leader-killed": ({ fleet }) => fleet.start(fleet.leader),
  async "leader-paused"({ fleet }) {
    const { leader } = fleet;
    fleet.signal(leader, "SIGSTOP");
    await sleep(LONG_MS * 2);
    fleet.signal(leader, "SIGCONT");
  },
  async "two-configs"({ fleet, random }) {
    const index = random(fleet.processes.length);
    await fleet.start(index, true);
    await sleep(500);
    await fleet.start(index);
  },
} satisfies Faults;
