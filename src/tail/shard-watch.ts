import { hash } from "node:crypto";
import { primaries, type Redis } from "../drivers/redis/client.ts";
import { readInfo } from "../drivers/redis/info.ts";
import { slotsOf } from "../drivers/redis/keyspace.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";

const LOOK_EVERY_MS = 1000;

/**
 * Notices that a shard of a Redis Cluster has failed over or restarted. It may then have lost deletes of app-owned keys,
 * with no checkpoint to show it. A single Redis needs no such watch, since it loses its checkpoint with them.
 */
export class ShardWatch {
  readonly #redis: Redis;
  readonly #clock: Clock;
  readonly #log: Log;
  #histories: string | undefined;

  constructor(redis: Redis, clock: Clock, log: Log) {
    this.#redis = redis;
    this.#clock = clock;
    this.#log = log;
  }

  /** A digest of the primaries' replication ids, which each failover and restart renews. Undefined until they are known. */
  get histories(): string | undefined {
    return this.#histories;
  }

  async run(term: AbortSignal): Promise<void> {
    while (this.#redis.isCluster && !term.aborted) {
      try {
        this.#histories = await readHistories(this.#redis);
      } catch (error) {
        if (!term.aborted) this.#log.warn("redis command failed", { error: messageOf(error) });
      }
      await this.#clock.pause(LOOK_EVERY_MS, term);
    }
  }
}

async function readHistories(redis: Redis): Promise<string> {
  const servers = primaries(redis);
  // The client forgets a primary while their connection is down, and that must not look like a failover.
  await slotsOf(servers);
  const infos = await Promise.all(servers.map((server) => readInfo(server, "replication")));
  // The client may also take a replica for a primary at first. A replica has its primary's id.
  const ids = new Set(infos.map((info) => info("master_replid")));
  return hash("sha256", [...ids].sort().join(), "base64url");
}
