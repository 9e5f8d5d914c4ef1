import type { CollectionKind } from "../config/config.ts";
import type { Element, Elements } from "../database/elements.ts";
import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Random } from "../runtime/random.ts";
import { pagesBeside, readElements } from "./compare/collections.ts";
import type { Names } from "./names.ts";
import { isBySize, type Vouchers } from "./vouchers.ts";

/** The most that one script takes, so that none blocks Redis for long. */
export const ELEMENTS_AT_ONCE = 1000;
const CHARACTERS_AT_ONCE = 1 << 20;
/** The lock of a process that has ended is free after this long. */
const LOCK_MS = 5000;
const LOCK_POLL_MS = 10;
const MAX_LOCK_WAIT_MS = 60_000;
/** How long an abandoned draft, and the time of a whole rebuild, are kept. */
const KEEP_MS = 60_000;

const COMMANDS: Record<CollectionKind, { type: string; add: string; remove?: string; count: string }> = {
  list: { type: "list", add: "RPUSH", count: "LLEN" },
  hash: { type: "hash", add: "HSET", count: "HLEN" },
  set: { type: "set", add: "SADD", remove: "SREM", count: "SCARD" },
  zset: { type: "zset", add: "ZADD", remove: "ZREM", count: "ZCARD" },
  geo: { type: "zset", add: "GEOADD", remove: "ZREM", count: "ZCARD" },
};

const lockScript = new Script("app/lock");
const lookScript = new Script("app/look");
const stageScript = new Script("app/stage");
const replaceScript = new Script("app/replace");
const patchScript = new Script("app/patch");

/** One rebuild's turn to write a collection. */
export interface Turn {
  readonly key: string;
  readonly kind: CollectionKind;
  readonly token: string;
  /** When the lock was taken, in ms since 1970. */
  readonly since: number;
}

/** After `lost`, nothing was written, and the rebuild must begin again. */
export type Written = "done" | "lost" | "wrong-type";

/** Whether elements in Redis are as good as those that the query gives in their place. */
type MayStay = (held: readonly Element[], truth: readonly Element[]) => boolean;

/**
 * Writes the lists, sets and hashes of an application. The rebuilds of one key take turns under a lock, from before their
 * query until their write, so an older one never overwrites a newer one. The caller must have checked `protect`.
 */
export class CollectionStore {
  readonly #redis: Redis;
  readonly #names: Names;
  readonly #vouchers: Vouchers;
  readonly #clock: Clock;
  readonly #random: Random;

  constructor(redis: Redis, names: Names, vouchers: Vouchers, clock: Clock, random: Random) {
    this.#vouchers = vouchers;
    this.#redis = redis;
    this.#names = names;
    this.#clock = clock;
    this.#random = random;
  }

  async locked<T>(key: string, kind: CollectionKind, work: (turn: Turn) => Promise<T>): Promise<T> {
    const clock = this.#clock;
    const token = this.#random.token();
    const lock = (verb: "take" | "keep" | "leave"): Promise<number> =>
      lockScript.run(this.#redis, [this.#names.beside([key], "lock")], [verb, token, LOCK_MS]);
    for (const deadline = clock.now() + MAX_LOCK_WAIT_MS; !(await lock("take")); await clock.pause(LOCK_POLL_MS))
      if (clock.now() > deadline) throw new Error(`Other rebuilds held a key for more than ${MAX_LOCK_WAIT_MS} ms`);
    // If this fails, the write finds the lock gone.
    const keeping = clock.every(LOCK_MS / 5, () => void lock("keep").catch(() => {}));
    try {
      return await work({ key, kind, token, since: clock.wallMs() });
    } finally {
      keeping.cancel();
      await lock("leave");
    }
  }

  /** Whether a whole rebuild has finished that began after this time, in ms since 1970. */
  async wasBuiltAfter(key: string, time: number): Promise<boolean> {
    return Number(await this.#redis.get(this.#names.beside([key], "built"))) > time;
  }

  /** A `ttlMs` of 0 leaves the key the TTL that it has. */
  async replace({ key, kind, token, since }: Turn, elements: readonly Element[], ttlMs: number): Promise<Written> {
    const { type, add, count } = COMMANDS[kind];
    const draft = `${this.#names.beside([key], "draft")}:${token}`;
    for (const some of inPieces(elements)) await stageScript.run(this.#redis, [draft], [add, KEEP_MS, ...some]);
    const keys = [key, this.#names.beside([key], "lock"), draft, this.#names.beside([key], "built")];
    const args = [token, type, count, elements.length, ttlMs, since, KEEP_MS];
    const [written, digest] = await replaceScript.run<[Written, string?]>(this.#redis, keys, args);
    await this.#vouchers.vouch(key, digest, written === "done" && elements.length > 0 ? ttlMs : 0);
    return written;
  }

  /** It takes up to `ELEMENTS_AT_ONCE` of each. */
  async patch(
    { key, kind, token }: Turn,
    added: readonly Element[],
    removed: readonly string[],
  ): Promise<Written | "missing"> {
    const { type, add, remove = "" } = COMMANDS[kind];
    const before = await lookScript.run<string>(this.#redis, [key], []);
    const keys = [key, this.#names.beside([key], "lock")];
    const args = [token, type, add, remove, before, removed.length, ...removed, ...added.flat()];
    const [written, digest] = await patchScript.run<[Written | "missing", string?]>(this.#redis, keys, args);
    // Another program's write just before the patch would not show in the size. So a key that has shrunk to a full digest
    // gets no voucher, and is checked.
    const hasBecomeSmall = isBySize(before) && !isBySize(digest);
    if (!hasBecomeSmall) await this.#vouchers.vouch(key, digest, 0);
    return written;
  }

  /** Says whether what the key holds may stay, and if so takes it for rebuilt. A missing key holds no elements. */
  async keepIf(turn: Turn, truth: Elements, mayStay: MayStay, ttlMs: number): Promise<boolean> {
    const found = await this.#redis.type(turn.key);
    if (found !== COMMANDS[turn.kind].type) return found === "none" && truth.elements.length === 0;
    if (!(await this.#holds(turn, truth, mayStay))) return false;
    await this.#vouchers.vouch(turn.key, undefined, ttlMs);
    return true;
  }

  async #holds({ key, kind }: Turn, truth: Elements, mayStay: MayStay): Promise<boolean> {
    const redis = this.#redis;
    if (kind === "hash") return mayStay(await readElements(redis, key, kind), truth.elements);
    if ((await redis.call(COMMANDS[kind].count, key)) !== truth.elements.length) return false;
    for await (const [held, wanted] of pagesBeside(redis, key, kind, truth)) if (!mayStay(held, wanted)) return false;
    return true;
  }
}

function* inPieces(elements: readonly Element[]): Generator<string[]> {
  let [piece, count, characters] = [[] as string[], 0, 0];
  for (const element of elements) {
    piece.push(...element);
    characters += element.at(-1)?.length ?? 0;
    if (++count < ELEMENTS_AT_ONCE && characters < CHARACTERS_AT_ONCE) continue;
    yield piece;
    [piece, count, characters] = [[], 0, 0];
  }
  if (count > 0) yield piece;
}
