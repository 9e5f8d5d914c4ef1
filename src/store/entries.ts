import type { Host } from "../drivers/host.ts";
import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import { Batcher } from "../runtime/batcher.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import type { Random } from "../runtime/random.ts";
import { type Body, BYTES } from "./body.ts";
import type { Names } from "./names.ts";
import type { Position } from "./position.ts";

export const LEASE_MS = 2000;
/** Past this many variants an entry starts again, empty. */
const MAX_VARIANTS = 1000;
const FIELDS_PER_VARIANT = 3;
const MAX_ENTRIES_PER_CALL = 24;
/** A larger body is saved in a call of its own, so that no call holds Redis up for long. */
const SHARED_SAVE_BYTES = 32 << 10;
const LEAST_GRACE_MS = 600_000;

const readScript = new Script("read");
const peekScript = new Script("peek");
const saveScript = new Script("save");
const renewScript = new Script("renew-lease");

/** All that the store needs of a cache that has entries. */
export interface EntryOwner {
  readonly id: string;
  readonly cache: {
    readonly name: string;
    readonly ttlMs: number;
    readonly logicalExpiry?: boolean;
    readonly bloom?: boolean;
  };
}

export interface EntryKey {
  readonly definition: EntryOwner;
  readonly space: string;
  readonly bucket: number;
  readonly entry: string;
  /** The parameters' exact values, where the entry's name does not tell them. */
  readonly variant: string;
  /** The names of the guards that the entry depends on, all in its bucket. */
  readonly guards: readonly string[];
}

export interface StampedKey extends EntryKey {
  /** The generations of other caches on which the entry depends, as the reader has heard them. */
  readonly others: string;
}

export interface Lease {
  readonly key: StampedKey;
  readonly token: string;
  /** The GTIDs of every change that had been invalidated when it was granted. "" without GTIDs. */
  readonly visible: string;
}

export type Found =
  /** `until` is when it expires, on this process's clock. */
  | { readonly outcome: "hit"; readonly body: Body; readonly until: number }
  /** Logically expired, but never invalidated. One caller gets the lease too. */
  | { readonly outcome: "expired"; readonly body: Body; readonly lease: Lease | undefined }
  | { readonly outcome: "leased"; readonly lease: Lease }
  | { readonly outcome: "wait" | "behind" | "absent" };

/** An entry whose body is larger than was asked for. Nothing else is known of it, and no lease was taken. */
export interface Large {
  readonly outcome: "large";
  readonly bytes: number;
}

export interface Stored {
  readonly body: Body;
  /** On Redis's clock. It tells one fill from the next. */
  readonly expiry: number;
  readonly leftMs: number;
  readonly ageMs: number;
}

export type Saved = "stored" | "revoked";

interface Read {
  readonly key: StampedKey;
  readonly min: Position;
  readonly maxBytes: number;
}

interface Save {
  readonly lease: Lease;
  readonly body: Body;
  readonly ttlMs: number;
  readonly keepMs: number;
}

/** How long past its ttl an entry may be served while it is refreshed. One that is idle for so long leaves Redis. */
export function graceMs({ cache }: EntryOwner): number {
  return cache.logicalExpiry ? Math.max(cache.ttlMs, LEAST_GRACE_MS) : 0;
}

/** The served entries in Redis. */
export class EntryStore {
  readonly #redis: Redis;
  readonly #names: Names;
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #log: Log;
  readonly #reads: Batcher<Read, Found | Large>;
  readonly #saves: Batcher<Save, Saved | undefined>;

  constructor(redis: Redis, names: Names, { clock, random }: Pick<Host, "clock" | "random">, log: Log) {
    this.#redis = redis;
    this.#names = names;
    this.#clock = clock;
    this.#random = random;
    this.#log = log;
    const maxItems = MAX_ENTRIES_PER_CALL;
    this.#reads = new Batcher({ maxItems, mayJoin: mayReadTogether, send: (reads) => this.#sendReads(reads) }, clock);
    this.#saves = new Batcher({ maxItems, mayJoin: maySaveTogether, send: (saves) => this.#sendSaves(saves) }, clock);
  }

  /**
   * Runs the read script for one entry. The reads of one definition in one turn of the event loop share a call. If
   * Redis fails, the outcome is `behind`.
   */
  read(key: StampedKey, min: Position): Promise<Found> {
    return this.readUpTo(key, min, Number.MAX_SAFE_INTEGER) as Promise<Found>;
  }

  /** Like `read`, but of a body over `maxBytes` it gives only the size. */
  readUpTo(key: StampedKey, min: Position, maxBytes: number): Promise<Found | Large> {
    return this.#reads.add({ key, min, maxBytes });
  }

  /** What an entry holds, with no promise of how old it is. With `min`, only if all changes up to there are handled. */
  async peek({ definition, bucket, entry, variant, guards }: EntryKey, min?: Position): Promise<Stored | undefined> {
    const keys = [this.#names.state(bucket), entry, ...guards];
    const args = [definition.cache.name, definition.id, variant, ...(min ? [min.epoch, min.count] : [])];
    const found = await peekScript.runRaw<[Buffer, number, number, number] | null>(this.#redis, keys, args);
    return found ? { body: found[0].toString(BYTES), expiry: found[1], leftMs: found[2], ageMs: found[3] } : undefined;
  }

  async variants(entry: string): Promise<string[]> {
    return (await this.#redis.hkeys(entry)).flatMap((field) => /^body:(.*)$/.exec(field)?.[1] ?? []);
  }

  /** Stores a fill if its lease is still there. Gives undefined when Redis fails. */
  save(lease: Lease, body: Body, ttlMs: number, keepMs: number): Promise<Saved | undefined> {
    return this.#saves.add({ lease, body, ttlMs, keepMs });
  }

  /** Moves the lease's deadline. Gives undefined when Redis fails. */
  renew({ key, token }: Lease, leaseMs = LEASE_MS): Promise<"renewed" | "revoked" | undefined> {
    return this.#try(renewScript.run(this.#redis, [key.entry], [key.variant, token, leaseMs]));
  }

  release(lease: Lease): void {
    void this.renew(lease, 0);
  }

  #try<T>(command: Promise<T>): Promise<T | undefined> {
    return command.catch((error: unknown) => {
      this.#log.warn("redis command failed", { error: messageOf(error) });
      return undefined;
    });
  }

  async #sendSaves(saves: readonly Save[]): Promise<readonly (Saved | undefined)[]> {
    const keys: string[] = [];
    const args: (string | number | Buffer)[] = [];
    for (const { lease, body, ttlMs, keepMs } of saves) {
      const { entry, guards, variant } = lease.key;
      keys.push(entry, ...guards);
      args.push(guards.length, variant, lease.token, Buffer.from(body, BYTES), ttlMs, keepMs);
    }
    return (await this.#try(saveScript.run<Saved[]>(this.#redis, keys, args))) ?? saves.map(() => undefined);
  }

  async #sendReads(reads: readonly [Read, ...Read[]]): Promise<(Found | Large)[]> {
    const [{ key: first, min, maxBytes }] = reads;
    const { definition, space, bucket } = first;
    const keys = reads.map(({ key }) => key);
    // A call can lease a variant only once, so one token serves all its leases.
    const token = this.#random.token();
    const filter = asksFilter(first) ? [this.#names.filter(bucket, space)] : [];
    const guards = keys.flatMap((key) => key.guards);
    const dependencies =
      guards.length > 0 || keys.some((key) => key.others)
        ? JSON.stringify(keys.map((key) => [key.guards.length, key.others]))
        : "";
    const sentAt = this.#clock.now();
    const reply = await this.#try(
      readScript.runRaw<Buffer | (Buffer | number)[]>(
        this.#redis,
        [this.#names.state(bucket), ...filter, ...keys.map((key) => key.entry), ...guards],
        [
          token,
          LEASE_MS,
          MAX_VARIANTS * FIELDS_PER_VARIANT,
          definition.cache.name,
          `${space} ${definition.id}`,
          min.epoch,
          min.count,
          graceMs(definition),
          Math.max(LEASE_MS, definition.cache.ttlMs),
          maxBytes,
          dependencies,
          ...keys.map((key) => key.variant),
        ],
      ),
    );
    const found = (key: StampedKey, index: number): Found | Large => {
      if (!Array.isArray(reply)) return { outcome: "behind" };
      const [word, bytes] = [reply[index * 2 + 1], reply[index * 2 + 2] as Buffer];
      if (typeof word === "number") return { outcome: "hit", body: bytes.toString(BYTES), until: sentAt + word };
      const outcome = String(word) as "expired" | "expired-leased" | "leased" | "wait" | "absent" | "large";
      if (outcome === "large") return { outcome, bytes: Number(bytes) };
      if (outcome === "wait" || outcome === "absent") return { outcome };
      const lease = { key, token, visible: String(reply[0]) };
      if (outcome === "leased") return { outcome, lease };
      return { outcome: "expired", body: bytes.toString(BYTES), lease: outcome === "expired" ? undefined : lease };
    };
    return keys.map(found);
  }
}

function mayReadTogether(one: Read, other: Read): boolean {
  const isSameCache = one.key.definition === other.key.definition && one.key.space === other.key.space;
  // Each bucket has a position object of its own, so the same `min` also means the same bucket.
  const isSameQuestion = one.min === other.min && one.maxBytes === other.maxBytes;
  return isSameCache && isSameQuestion && asksFilter(one.key) === asksFilter(other.key);
}

function maySaveTogether(one: Save, other: Save): boolean {
  const areSmall = Math.max(one.body.length, other.body.length) <= SHARED_SAVE_BYTES;
  return areSmall && one.lease.key.bucket === other.lease.key.bucket;
}

/** A Bloom filter that is in use may have been built by version 0.1, which left out the keys with a zero date. */
function asksFilter({ definition, entry }: EntryKey): boolean {
  return definition.cache.bloom === true && !entry.includes(":0000-00-00");
}
