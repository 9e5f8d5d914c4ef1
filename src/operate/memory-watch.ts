import { primaries, type Redis } from "../drivers/redis/client.ts";
import { type Info, readInfo } from "../drivers/redis/info.ts";
import type { MemoryPressure } from "../runtime/api-types.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";

/** Evictions come in bursts, so Redis counts as evicting for this long after the last. */
const EVICTING_FOR_MS = 10_000;
/** A Redis that never evicts counts as filling once it uses this share of its memory. */
const FILLING_SHARE = 0.9;

/** Notices when Redis is short of memory, which otherwise shows only as misses. */
export class MemoryWatch {
  readonly #redis: Redis;
  readonly #clock: Clock;
  readonly #log: Log;
  #evicted: number | undefined;
  #evictedAt = Number.NEGATIVE_INFINITY;
  #pressure: MemoryPressure | null = null;

  constructor(redis: Redis, clock: Clock, log: Log) {
    this.#redis = redis;
    this.#clock = clock;
    this.#log = log;
  }

  get pressure(): MemoryPressure | null {
    return this.#pressure;
  }

  async look(): Promise<void> {
    let servers: Info[];
    try {
      servers = await Promise.all(primaries(this.#redis).map((server) => readInfo(server, "memory", "stats")));
    } catch (error) {
      this.#log.warn("could not ask Redis about its memory", { error: messageOf(error) });
      return;
    }
    const evicted = servers.reduce((sum, info) => sum + Number(info("evicted_keys")), 0);
    if (evicted > (this.#evicted ?? evicted)) this.#evictedAt = this.#clock.now();
    this.#evicted = evicted;

    const limited = servers.filter((info) => Number(info("maxmemory")) > 0);
    const evicting = this.#clock.now() - this.#evictedAt < EVICTING_FOR_MS;
    this.#pressure = pressureAmong(limited, evicting);
    if (this.#pressure) this.#log.warn("Redis is at its maxmemory", { problem: describePressure(this.#pressure) });
  }
}

function pressureAmong(limited: readonly Info[], isEvicting: boolean): MemoryPressure | null {
  const of = (kind: MemoryPressure["kind"], info: Info | undefined): MemoryPressure | null =>
    info ? { kind, limit: info("maxmemory_human"), policy: info("maxmemory_policy") } : null;
  if (isEvicting) return of("evicting", limited[0]);
  const full = limited.find((info) => usedShareOf(info) >= 1);
  const filling = limited.find(
    (info) => usedShareOf(info) >= FILLING_SHARE && info("maxmemory_policy") === "noeviction",
  );
  return of("full", full) ?? of("filling", filling);
}

function usedShareOf(info: Info): number {
  return (Number(info("used_memory")) - Number(info("mem_not_counted_for_evict"))) / Number(info("maxmemory"));
}

export function describePressure({ kind, limit, policy }: MemoryPressure): string {
  const setting = `its maxmemory of ${limit}, with maxmemory-policy=${policy}`;
  const fix = "Raise maxmemory, or let it evict with volatile-lru.";
  switch (kind) {
    case "filling":
      return `Redis is near ${setting}, and will soon store no new entry. ${fix}`;
    case "full":
      return `Redis is at ${setting}, and stores no new entry. ${fix}`;
    case "evicting":
      return `Redis is at ${setting}, and evicts keys, so more reads miss. Raise maxmemory if that costs too many hits.`;
  }
}
