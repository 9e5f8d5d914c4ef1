import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { Definition } from "../plan/definition.ts";
import type { Random } from "../runtime/random.ts";
import type { Checkpoint } from "../source/checkpoint.ts";
import type { Announcement, Announcer, Notice } from "./broadcasts.ts";
import { type Cover, type Coverage, parseCoverage } from "./coverage.ts";
import type { Names } from "./names.ts";
import { formatPosition, NO_POSITION } from "./position.ts";

/** The version of the state and of the entries that it governs. */
const STATE_FORMAT = "2";
/** The format of version 0.1. */
const FIRST_FORMAT = "1";

const commitScript = new Script("commit");
const purgeScript = new Script("purge");
const announceScript = new Script("announce");
const migrateScript = new Script("migrate");
const finishSweepScript = new Script("finish-sweep");

export interface State {
  /** True for a state of format 1. It covers nothing until it is migrated. */
  readonly needsMigration: boolean;
  readonly position: string;
  readonly checkpoint: Checkpoint | undefined;
  /** By the cache's name. */
  readonly covered: ReadonlyMap<string, Coverage>;
  /** The caches for which the checkpoint has passed changes that are not yet handled. */
  readonly pending: readonly string[];
  /** The app-owned caches whose sweep is not finished. */
  readonly sweeps: readonly string[];
}

/** The variants to remove from an entry, as `lua/variants.lua` takes them. */
export interface Narrowed {
  readonly range: { readonly from: number; readonly to: number; readonly byDate: boolean };
  readonly values: readonly string[];
}

/** The entries or guards of one served cache that a commit deletes. */
export interface Deletion {
  readonly entries: readonly string[];
  /** The cache's space, if it has a Bloom filter. */
  readonly filter?: string;
  /** Those of the entries that lose only some variants. */
  readonly narrowed?: ReadonlyMap<string, Narrowed>;
}

/** How a commit changes what the state says of each cache. Caches are given by name. */
export interface CoverageChanges {
  readonly covered: readonly (readonly [string, Cover])[];
  readonly uncovered: readonly string[];
  readonly flushed: readonly string[];
  readonly pending: readonly (readonly [string, number | false])[];
}

export interface Commit extends CoverageChanges {
  /** The position of each bucket. */
  readonly from: readonly string[];
  readonly to: string;
  readonly checkpoint: Checkpoint;
  /** The GTIDs of all that is invalidated with or before this batch, which the checkpoint may trail. */
  readonly visible: string | undefined;
  /** The new generation of what is flushed, and the token of the sweeps. */
  readonly fresh: string;
  readonly deletions: readonly Deletion[];
  /** Only on a single Redis, where one script can reach them. */
  readonly appKeys: readonly string[];
  readonly swept: readonly string[];
  /** Whether to broadcast all caches, as every proxy needs at the start of an epoch. */
  readonly whole: boolean;
}

/** The tailer's state: a hash beside each bucket's entries, so that a Redis that rolls back takes both back together. */
export class StateStore implements Announcer {
  readonly #redis: Redis;
  readonly #names: Names;
  readonly #random: Random;

  constructor(redis: Redis, names: Names, random: Random) {
    this.#random = random;
    this.#redis = redis;
    this.#names = names;
  }

  /** Gives one state for each bucket. */
  read(): Promise<State[]> {
    return this.#eachBucket((key) => this.#read(key));
  }

  /** What each bucket says of one cache, and how far its changes are handled. */
  coverageOf(cache: string): Promise<{ coverage: Coverage | undefined; checkpoint: Checkpoint | undefined }[]> {
    return this.#eachBucket(async (key) => {
      const [text, checkpoint] = await this.#redis.hmget(key, `cache:${cache}`, "checkpoint");
      return { coverage: text ? parseCoverage(text) : undefined, checkpoint: parseCheckpoint(checkpoint) };
    });
  }

  /** Brings a state of format 1 to the present format. It keeps the checkpoint and the sweeps, and flushes the entries. */
  async migrate(definitions: readonly Definition[]): Promise<void> {
    const caches = JSON.stringify(definitions.map(({ cache, id, layout }) => ({ cache: cache.name, id, layout })));
    const position = formatPosition({ epoch: this.#random.token(), count: 0 });
    const fresh = this.#random.token();
    await this.#eachBucket((key) => migrateScript.run(this.#redis, [key], [position, fresh, caches]));
  }

  /** Applies a batch to every bucket. Says whether all took it: one whose position is not `from` refuses. */
  async commit({ from, checkpoint, deletions, appKeys, swept, visible = "", ...common }: Commit): Promise<boolean> {
    const names = this.#names;
    const checkpointJson = JSON.stringify(checkpoint);
    const replies = await this.#eachBucket((key, bucket) => {
      const served: string[] = [];
      const filters: { key: string; range: [first: number, last: number] }[] = [];
      const partly: (Narrowed & { at: number })[] = [];
      for (const { entries, filter, narrowed } of deletions) {
        const first = served.length + 1;
        for (const entry of entries) {
          if (names.bucketOf(entry) !== bucket) continue;
          const at = served.push(entry);
          const variants = narrowed?.get(entry);
          if (variants) partly.push({ ...variants, at });
        }
        if (filter !== undefined && served.length >= first)
          filters.push({ key: names.filter(bucket, filter), range: [first, served.length] });
      }
      const batch = {
        ...common,
        format: STATE_FORMAT,
        buckets: names.buckets.length,
        bucket,
        from: from[bucket],
        visible,
        served: served.length,
        narrowed: partly,
        swept: bucket === 0 ? swept : [],
        filters: filters.map(({ range }) => range),
      };
      const filterKeys = filters.map((filter) => filter.key);
      const keys = [key].concat(served, appKeys, filterKeys);
      return commitScript.run(this.#redis, keys, [names.broadcasts, checkpointJson, JSON.stringify(batch)]);
    });
    return replies.every((reply) => reply === "committed");
  }

  async announce(bucket: number): Promise<void> {
    await announceScript.run(this.#redis, [this.#names.state(bucket)], [this.#names.broadcasts, bucket, STATE_FORMAT]);
  }

  async announcement(bucket: number): Promise<Announcement | undefined> {
    const keys = [this.#names.state(bucket)];
    const text = await announceScript.run<string | null>(this.#redis, keys, ["", bucket, STATE_FORMAT]);
    return text === null ? undefined : (JSON.parse(text) as Announcement);
  }

  async askForHurry(commits: number): Promise<void> {
    const request: Notice = { bucket: 0, keys: [], caches: {}, pending: {}, hurry: commits };
    await this.#redis.publish(this.#names.broadcasts, JSON.stringify(request));
  }

  /** Removes entries from Redis and from every proxy, outside the tailer's commits. */
  async purgeEntries(entries: readonly string[]): Promise<void> {
    await this.#eachBucket(async (_, bucket) => {
      const own = entries.filter((entry) => this.#names.bucketOf(entry) === bucket);
      if (own.length > 0) await this.#purge(bucket, own, "");
    });
  }

  /** Flushes a served cache on every proxy, outside the tailer's commits. */
  async purgeCache(cache: string): Promise<void> {
    await this.#eachBucket((_, bucket) => this.#purge(bucket, [], cache));
  }

  /** Clears a pending sweep, unless another was asked for since the one with this token. */
  finishSweep(cache: string, token: string): Promise<"finished" | "asked-again"> {
    return finishSweepScript.run(this.#redis, [this.#names.state(0)], [cache, token]);
  }

  async #purge(bucket: number, entries: readonly string[], cache: string): Promise<void> {
    const keys = [this.#names.state(bucket)].concat(entries);
    await purgeScript.run(this.#redis, keys, [this.#names.broadcasts, bucket, cache, this.#random.token()]);
  }

  #eachBucket<T>(work: (key: string, bucket: number) => Promise<T>): Promise<T[]> {
    return Promise.all(this.#names.buckets.map((bucket) => work(this.#names.state(bucket), bucket)));
  }

  async #read(key: string): Promise<State> {
    const fields = await this.#redis.hgetall(key);
    const { format = STATE_FORMAT, position = NO_POSITION, checkpoint, buckets } = fields;
    if (format !== STATE_FORMAT && format !== FIRST_FORMAT) {
      throw new Error(`${key} has format ${format}, from a newer cachetail. Upgrade, or use another redis.prefix.`);
    }
    if (buckets !== undefined && Number(buckets) !== this.#names.buckets.length) {
      throw new Error(`${key} was written with another setting of redis.cluster. Use another redis.prefix.`);
    }
    const byCache = (start: string): [string, string][] =>
      Object.entries(fields)
        .filter(([field]) => field.startsWith(start))
        .map(([field, value]) => [field.slice(start.length), value]);
    return {
      needsMigration: format === FIRST_FORMAT,
      position,
      checkpoint: parseCheckpoint(checkpoint),
      covered: new Map(byCache("cache:").map(([cache, text]) => [cache, parseCoverage(text)])),
      pending: byCache("pending:").map(([cache]) => cache),
      sweeps: byCache("sweep:").map(([cache]) => cache),
    };
  }
}

function parseCheckpoint(json: string | null | undefined): Checkpoint | undefined {
  return json ? (JSON.parse(json) as Checkpoint) : undefined;
}
