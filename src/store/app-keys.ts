import type { Redis } from "../drivers/redis/client.ts";
import { SCAN_COUNT, unlinkAll } from "../drivers/redis/keyspace.ts";
import { Script } from "../drivers/redis/script.ts";
import type { KeyRef } from "../mapping/keys.ts";
import type { Log } from "../runtime/log.ts";
import type { Metrics } from "../runtime/metrics.ts";
import { messageOf } from "../runtime/problem.ts";
import type { Random } from "../runtime/random.ts";
import { expired } from "./envelope.ts";
import type { Names } from "./names.ts";
import type { Vouchers } from "./vouchers.ts";
import type { WrongTypes } from "./wrong-types.ts";

/** A sweep finds keys as bytes, which need not be UTF-8. */
export type AnyKeyRef = KeyRef<string | Buffer>;

export interface Claim {
  readonly ref: KeyRef;
  readonly token: string;
}

/** A `check` is of a value that somebody else may have changed. */
export type ClaimPurpose = "rebuild" | "check";

/** `keep` is for a value that is there, and right. `absent` is for one that is rightly missing. Neither writes the key. */
export type WriteMode = "create" | "replace" | "remove" | "keep" | "absent";

type Outcome = "done" | "overtaken" | "unclaimed" | "wrong-type";

const SWAP_TRIES = 5;
const swapScript = new Script("app/swap");
const claimScript = new Script("app/claim");
const changedFieldsScript = new Script("app/changed-fields");
const rebuildScript = new Script("app/rebuild");

/** Gives a handler that turns Redis's WRONGTYPE into what `instead` gives, and throws any other error on. */
function onWrongType<T>(instead: () => T): (error: Error) => T {
  return (error) => {
    if (error.message.startsWith("WRONGTYPE")) return instead();
    throw error;
  };
}

export interface AppKeyStoreParts {
  readonly redis: Redis;
  readonly names: Names;
  readonly protects: (key: string) => boolean;
  readonly wrongTypes: WrongTypes;
  readonly vouchers: Vouchers;
  readonly random: Random;
  readonly metrics: Metrics;
  readonly log: Log;
}

/** Writes the strings and fields of an application. Every write to its keys passes `allowed`, which enforces `protect`. */
export class AppKeyStore {
  readonly #parts: AppKeyStoreParts;
  readonly #redis: Redis;

  constructor(parts: AppKeyStoreParts) {
    this.#parts = parts;
    this.#redis = parts.redis;
  }

  /** Leaves out the keys that the config protects, and cachetail's own. */
  allowed<T extends AnyKeyRef>(refs: readonly T[]): T[] {
    return refs.filter(([name]) => {
      const key = name.toString();
      if (!this.#parts.protects(key)) return !key.startsWith(this.#parts.names.own);
      this.#parts.log.warn("a protected key was left alone");
      return false;
    });
  }

  /** Null for a key of another type too. */
  read(ref: AnyKeyRef): Promise<Buffer | null> {
    return this.#get(ref).catch(onWrongType(() => null));
  }

  async has([key, field]: AnyKeyRef): Promise<boolean> {
    const found = field === undefined ? this.#redis.exists(key) : this.#redis.hexists(key, field);
    return (await found.catch(onWrongType(() => 0))) === 1;
  }

  /** Tells operators of a key that was left alone, since it may be somebody else's. A job of version 0.1 names no cache. */
  async noteWrongType(cache: string | undefined, key: string | Buffer): Promise<null> {
    const { wrongTypes, metrics, log } = this.#parts;
    // A key holds values of a row, so only the status names the key.
    log.warn("a key of another type was left alone, and may be stale", {
      cache,
      found: await this.#redis.type(key),
    });
    if (cache === undefined) return null;
    metrics.wrongTypeKeys.inc({ cache });
    // A Redis that is full must not stop the tailer for this.
    await wrongTypes
      .put(cache, key)
      .catch((error: unknown) => log.warn("could not note a key's type", { error: messageOf(error) }));
    return null;
  }

  async delete(refs: readonly AnyKeyRef[], cache: string | undefined): Promise<void> {
    const allowed = this.allowed(refs);
    const keys = allowed.filter((ref) => ref.length === 1).map(([key]) => key);
    const fields = allowed.flatMap(([key, field]) =>
      field === undefined ? [] : this.#redis.hdel(key, field).catch(onWrongType(() => this.noteWrongType(cache, key))),
    );
    await Promise.all([unlinkAll(this.#redis, keys), ...fields]);
  }

  /** A value that has no such field, or that keeps changing, is deleted. */
  async expire(refs: readonly AnyKeyRef[], expiryField: string, cache: string | undefined): Promise<void> {
    const expire = async (ref: AnyKeyRef): Promise<void> => {
      const [key, ...field] = ref as readonly [Buffer, ...Buffer[]];
      for (let tries = 0; tries < SWAP_TRIES; tries++) {
        const old = await this.#get(ref).catch(onWrongType(() => this.noteWrongType(cache, key)));
        if (old === null) return;
        const changed = expired(old, expiryField);
        if (!changed) break;
        if (changed.equals(old)) return;
        if ((await swapScript.run(this.#redis, [key], [old, changed, ...field])) === "swapped") return;
      }
      this.#parts.log.warn("a value could not be expired, so it was deleted", { field: expiryField });
      await this.delete([ref], cache);
    };
    await Promise.all(this.allowed(refs).map(expire));
  }

  /** Marks the start of a rebuild, so that an earlier one cannot overwrite it. Call it before the query. */
  claim(refs: readonly KeyRef[], lifetimeMs: number, purpose: ClaimPurpose): Promise<Claim[]> {
    const token = this.#parts.random.token();
    const claims = this.allowed(refs).map(async (ref) => {
      const doubted = purpose === "check" ? (ref.slice(1) as string[]) : [];
      await claimScript.run(this.#redis, this.#besides(ref), [token, lifetimeMs, ...doubted]);
      return { ref, token };
    });
    return Promise.all(claims);
  }

  /** A `ttlMs` of 0 leaves a string the TTL that it has. */
  async write({ ref, token }: Claim, mode: WriteMode, value: string | Buffer, ttlMs: number): Promise<Outcome> {
    const [key, ...field] = ref as readonly [string, ...string[]];
    const [keys, args] = [
      [key, ...this.#besides(ref)],
      [token, mode, value, ttlMs, ...field],
    ];
    const [outcome, digest] = await rebuildScript.run<[Outcome, string?]>(this.#redis, keys, args);
    const exists = outcome === "done" && (mode === "keep" || (digest !== undefined && mode !== "remove"));
    await this.#parts.vouchers.vouch(key, digest, exists ? ttlMs : 0);
    return outcome;
  }

  /** The fields of a hash that have come, changed or gone since they were last known to be right, a page at a time. */
  async *changedFields(key: string): AsyncGenerator<string[]> {
    const keys = [key, this.#parts.names.beside([key], "digests")];
    for (const wanted of ["changed", "removed"]) {
      let cursor = "0";
      do {
        const args = [wanted, cursor, SCAN_COUNT];
        const [next, fields]: [string, string[]] = await changedFieldsScript.run(this.#redis, keys, args);
        cursor = next;
        yield fields;
      } while (cursor !== "0");
    }
  }

  /** Has `changedFields` give this field, even if it is missing and was never known. */
  async doubtField([key, field]: KeyRef): Promise<void> {
    if (field !== undefined) await this.#redis.hset(this.#parts.names.beside([key], "digests"), field, "");
  }

  #besides(ref: KeyRef): string[] {
    const { names } = this.#parts;
    return [names.beside(ref, "claim"), names.beside([ref[0]], "digests")];
  }

  #get([key, field]: AnyKeyRef): Promise<Buffer | null> {
    return field === undefined ? this.#redis.getBuffer(key) : this.#redis.hgetBuffer(key, field);
  }
}
