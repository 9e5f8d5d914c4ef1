import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { Cluster, type Redis } from "ioredis";
import { createPool, type Pool } from "mysql2/promise";
import { eventually } from "../support/eventually.ts";
import type { Database } from "./database.ts";
import { type Item, OF_KEYS, REBUILT_SECOND_DELETE_MS, type RebuiltKey, rebuiltKeysIn } from "./rebuilt-keys.ts";
import { type RedisSettings, recipeClient } from "./recipe.ts";
import type { Verdicts, WrongKey } from "./verdicts.ts";
import type { Random } from "./workload.ts";

const REQUESTS_AT_ONCE = 4;
const MOST_REST_MS = 100;
const MOST_STALL_MS = 150;
/** While Redis counts as evicting, each cache gets five missing keys back a second. A gap adds a second or two. */
const RIGHT_WITHIN_MS = 8000;

/** An application that is careless with its rebuilt keys. It deletes them for no reason, and fills them from old reads. */
export class Application {
  /** `oldFills` stored what the rows no longer held, and the `lateFills` among them did so after the second delete. */
  readonly counts = { deletes: 0, oldFills: 0, lateFills: 0, checked: 0 };
  /** For each quiet time, how long it took until every key was right. */
  readonly waitsMs: number[] = [];
  readonly #database: Database;
  readonly #redis: Redis | Cluster;
  readonly #keysByCache: readonly RebuiltKey[][];
  readonly #verdicts: Verdicts;
  readonly #random: Random;
  readonly #requests = new Set<Promise<void>>();
  /** One for each MySQL server, by its URL. */
  readonly #pools = new Map<string, Pool>();
  #isPaused = false;

  constructor(database: Database, settings: RedisSettings, verdicts: Verdicts, random: Random) {
    this.#database = database;
    this.#redis = settings.cluster
      ? new Cluster([settings.url], { slotsRefreshInterval: 500 }).on("error", () => {})
      : recipeClient(settings);
    this.#keysByCache = rebuiltKeysIn(this.#redis);
    this.#verdicts = verdicts;
    this.#random = random;
  }

  async run(isStopped: () => boolean): Promise<void> {
    const requestOn = async (): Promise<void> => {
      for (; !isStopped(); await sleep(this.#random(MOST_REST_MS))) {
        if (this.#isPaused) continue;
        // A fault may fail any of its commands.
        const request = this.#request().catch(() => {});
        this.#requests.add(request);
        await request;
        this.#requests.delete(request);
      }
    };
    await Promise.all(Array.from({ length: REQUESTS_AT_ONCE }, requestOn));
    this.#redis.disconnect();
    await Promise.allSettled([...this.#pools.values()].map((pool) => pool.end()));
  }

  /**
   * For when no row is written. The requests that are under way end first, so that no change of a row mends what they
   * spoil. The time in which every key must come right counts from then, and from when the tailer has `caughtUp`.
   */
  async settle(caughtUp: Promise<unknown>): Promise<void> {
    this.#isPaused = true;
    await Promise.all([caughtUp, ...this.#requests]);
    const startedAt = performance.now();
    let wrong = await eventually(() => this.#wrongKeys());
    while (wrong.length > 0 && performance.now() - startedAt < RIGHT_WITHIN_MS) {
      await sleep(50);
      wrong = await eventually(() => this.#wrongKeys());
    }
    for (const violation of wrong) this.#verdicts.add(violation);
    this.waitsMs.push(performance.now() - startedAt);
    this.counts.checked += this.#keysByCache.flat().length;
    this.#isPaused = false;
  }

  async #request(): Promise<void> {
    const random = this.#random;
    const keys = this.#keysByCache[random(this.#keysByCache.length)] ?? [];
    const key = keys[random(keys.length)] as RebuiltKey;
    if (random(3) > 0) return this.#fill(key);
    if ((await key.remove()) > 0) this.counts.deletes++;
  }

  async #fill(key: RebuiltKey): Promise<void> {
    const content = key.contentOf(await this.#items());
    if (content.length === 0) return;
    await sleep(this.#random(MOST_STALL_MS));
    const isOld = !isDeepStrictEqual(content, key.contentOf(await this.#items()));
    const isLate = this.#random(2) === 0;
    if (isLate) await sleep(REBUILT_SECOND_DELETE_MS + MOST_STALL_MS + this.#random(MOST_STALL_MS));
    await key.store(content);
    if (isOld) this.counts.oldFills++;
    if (isOld && isLate) this.counts.lateFills++;
  }

  async #wrongKeys(): Promise<WrongKey[]> {
    const items = await this.#items();
    const look = async ({ name, read, contentOf }: RebuiltKey): Promise<WrongKey[]> => {
      const [found, wanted] = [await read(), contentOf(items)];
      if (isDeepStrictEqual(found, wanted)) return [];
      return [{ rule: "P1 rebuilt", at: performance.now(), key: name, found, wanted }];
    };
    return (await Promise.all(this.#keysByCache.flat().map(look))).flat();
  }

  async #items(): Promise<Item[]> {
    const { url } = this.#database.primary;
    const pool = this.#pools.get(url) ?? createPool({ uri: `${url}/app`, allowPublicKeyRetrieval: true });
    this.#pools.set(url, pool);
    return (await pool.query(`SELECT id, version FROM item WHERE ${OF_KEYS}`))[0] as Item[];
  }
}
