import type { Names } from "../cache/names.ts";
import type { StateStore } from "../cache/state.ts";
import { type AppDefinition, isServed } from "../mapping/definition.ts";
import { keyPattern } from "../mapping/keys.ts";
import type { Plan } from "../mapping/plan.ts";
import type { Redis } from "../redis/client.ts";
import type { Log } from "../report/log.ts";
import { messageOf } from "../report/problem.ts";
import { pause } from "../time/wait.ts";

const SCAN_COUNT = 1000;
const RETRY_MS = 1000;

/** Flushes app-owned caches. A sweep stays pending in the state until it is done, so a new leader takes it up. */
export class Sweeper {
  readonly #redis: Redis;
  readonly #state: StateStore;
  readonly #names: Names;
  readonly #log: Log;
  readonly #signal: AbortSignal;
  /** The newest definition of each cache with a sweep under way, and whether it was asked for again since. */
  readonly #running = new Map<string, { definition: AppDefinition; again: boolean }>();

  constructor(parts: { redis: Redis; state: StateStore; names: Names; log: Log }, signal: AbortSignal) {
    this.#redis = parts.redis;
    this.#state = parts.state;
    this.#names = parts.names;
    this.#log = parts.log;
    this.#signal = signal;
  }

  /** However often a cache is asked for while its sweep runs, one more follows. */
  start(plan: Plan, caches: readonly string[]): void {
    for (const definition of plan.definitions) {
      const { name } = definition.cache;
      if (isServed(definition) || !caches.includes(name)) continue;
      const idle = !this.#running.has(name);
      this.#running.set(name, { definition, again: true });
      if (idle) void this.#run(name);
    }
  }

  async #run(name: string): Promise<void> {
    for (let job = this.#running.get(name); job?.again && !this.#signal.aborted; job = this.#running.get(name)) {
      job.again = false;
      try {
        await this.#sweep(job.definition);
      } catch (error) {
        job.again = true;
        if (!this.#signal.aborted) this.#log.warn("sweep failed", { cache: name, error: messageOf(error) });
        await pause(RETRY_MS, this.#signal);
      }
    }
    this.#running.delete(name);
  }

  async #sweep(definition: AppDefinition): Promise<void> {
    const { name, secondDeleteMs } = definition.cache;
    const token = (await this.#state.read()).sweeps.get(name);
    if (token === undefined) return;
    let keys = await this.#pass(definition);
    if (secondDeleteMs !== undefined) {
      await pause(secondDeleteMs, this.#signal);
      // A newer sweep has both its passes still to come, and its first serves as this one's second.
      if (this.#running.get(name)?.again) return;
      keys += await this.#pass(definition);
    }
    if ((await this.#state.finishSweep(name, token)) === "finished") this.#log.info("swept", { cache: name, keys });
  }

  async #pass(definition: AppDefinition): Promise<number> {
    const { glob, exact } = keyPattern(definition);
    let cursor = "0";
    let count = 0;
    do {
      this.#signal.throwIfAborted();
      const [next, found] = await this.#redis.scanBuffer(cursor, "MATCH", glob, "COUNT", SCAN_COUNT);
      const keys = found.filter((key) => exact.test(key.toString()) && !key.toString().startsWith(this.#names.own));
      if (keys.length > 0) count += await this.#redis.unlink(keys);
      cursor = next.toString();
    } while (cursor !== "0");
    return count;
  }
}
