import type { Redis } from "../drivers/redis/client.ts";
import { SCAN_COUNT } from "../drivers/redis/keyspace.ts";
import { Script } from "../drivers/redis/script.ts";
import type { KeyRef } from "../mapping/keys.ts";
import type { Random } from "../runtime/random.ts";
import type { Names } from "./names.ts";

/** A cache that has more keys waiting than this is swept instead. */
const MAX_WAITING = 100_000;

const respellScript = new Script("app/respell");

export interface Respellings {
  readonly refs: readonly KeyRef[];
  /** Removes them, except for those that have been added again. */
  finish(): Promise<unknown>;
}

/** For each cache with text in its keys: the changed keys whose other spellings the tailer has yet to act on. */
export class RespellingStore {
  readonly #redis: Redis;
  readonly #names: Names;
  readonly #random: Random;

  constructor(redis: Redis, names: Names, random: Random) {
    this.#redis = redis;
    this.#names = names;
    this.#random = random;
  }

  /** Says whether there was room. */
  add(cache: string, refs: readonly KeyRef[]): Promise<boolean> {
    const token = this.#random.token();
    return this.#run(
      cache,
      "add",
      refs.flatMap((ref) => [JSON.stringify(ref), token]),
    );
  }

  async take(cache: string): Promise<Respellings> {
    const pairs: string[] = [];
    let cursor = "0";
    do {
      const [next, page] = await this.#redis.hscan(this.#names.respellings(cache), cursor, "COUNT", SCAN_COUNT);
      cursor = next;
      pairs.push(...page);
    } while (cursor !== "0");
    return {
      refs: pairs.flatMap((text, at) => (at % 2 === 0 ? [JSON.parse(text) as KeyRef] : [])),
      finish: () => this.#run(cache, "remove", pairs),
    };
  }

  async #run(cache: string, verb: "add" | "remove", pairs: readonly string[]): Promise<boolean> {
    for (let at = 0; at < pairs.length; at += 2 * SCAN_COUNT) {
      const args = [verb, MAX_WAITING, ...pairs.slice(at, at + 2 * SCAN_COUNT)];
      if ((await respellScript.run(this.#redis, [this.#names.respellings(cache)], args)) === "full") return false;
    }
    return true;
  }
}
