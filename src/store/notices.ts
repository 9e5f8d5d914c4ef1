import { isReplyError, type Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { AppDefinition } from "../plan/definition.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import type { Random } from "../runtime/random.ts";
import type { AnyKeyRef } from "./app-keys.ts";
import type { Names } from "./names.ts";

const KEYS_PER_MESSAGE = 1000;

const publishScript = new Script("app/publish");

/** Tells the subscribers of a cache's `publish` channel what to drop. For a cache that has none, it does nothing. */
export class Notices {
  /** By cache, why Redis refused its last message. */
  readonly refusals = new Map<string, string>();
  readonly #redis: Redis;
  readonly #names: Names;
  readonly #random: Random;
  readonly #log: Log;

  constructor(redis: Redis, names: Names, random: Random, log: Log) {
    this.#redis = redis;
    this.#names = names;
    this.#random = random;
    this.#log = log;
  }

  /** Call this after the values in Redis have been dealt with, or a subscriber would copy the old ones again. */
  async ofKeys(definition: AppDefinition, refs: readonly AnyKeyRef[]): Promise<void> {
    if (definition.cache.publish === undefined) return;
    for (let at = 0; at < refs.length; at += KEYS_PER_MESSAGE) {
      const some = refs.slice(at, at + KEYS_PER_MESSAGE);
      const fields = definition.cache.field && some.map(([, field]) => String(field));
      await this.#publish(definition, { keys: some.map(([key]) => String(key)), fields });
    }
  }

  ofFlush(definition: AppDefinition): Promise<void> {
    return this.#publish(definition, { flush: true });
  }

  /** Every change that was committed before `upTo`, in ms since 1970, has been published. */
  heartbeat(definition: AppDefinition, upTo: number, lagMs: number): Promise<void> {
    return this.#publish(definition, { heartbeat: { upTo, lagMs } });
  }

  /** A refusal must not hold up the tailer. Subscribers learn of it, since they get no heartbeat either. */
  async #publish({ cache: { name: cache, publish } }: AppDefinition, members: object): Promise<void> {
    if (publish === undefined) return;
    const args = [publish, this.#random.token(), JSON.stringify({ cache, ...members })];
    try {
      await publishScript.run(this.#redis, [this.#names.noticeCounter(publish)], args);
      this.refusals.delete(cache);
    } catch (error) {
      if (!isReplyError(error) || !/NOPERM|ACL|can't (publish|access|run)/.test(error.message)) throw error;
      this.refusals.set(cache, messageOf(error));
      this.#log.warn("Redis refused to publish", { cache, error: messageOf(error) });
    }
  }
}
