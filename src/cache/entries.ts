import type { Redis } from "../redis/client.ts";
import { Script } from "../redis/script.ts";
import { type Deferred, deferred } from "../time/wait.ts";
import type { Names } from "./names.ts";
import type { Position } from "./position.ts";
import { randomToken } from "./state.ts";

export const LEASE_MS = 2000;
/** Past this many variants an entry starts again, empty. */
const MAX_VARIANTS = 1000;
const MAX_READS_PER_CALL = 128;

const readScript = new Script("read");
const saveScript = new Script("save");
const renewScript = new Script("renew-lease");

export interface EntryKey {
  readonly definition: string;
  readonly entry: string;
  /** The parameters' exact values, where the entry's name does not tell them. */
  readonly variant: string;
}

export interface Lease {
  readonly key: EntryKey;
  readonly token: string;
}

export type Found =
  | { readonly outcome: "hit"; readonly body: Buffer; readonly leftMs: number }
  | { readonly outcome: "leased"; readonly lease: Lease }
  | { readonly outcome: "wait" | "behind" };

interface Asked {
  readonly key: EntryKey;
  readonly min: Position;
  readonly reply: Deferred<Found>;
}

/** The served entries in Redis. */
export class EntryStore {
  readonly #redis: Redis;
  readonly #names: Names;
  #asked: Asked[] = [];

  constructor(redis: Redis, names: Names) {
    this.#redis = redis;
    this.#names = names;
  }

  /** All reads of one turn of the event loop share one call. */
  read(key: EntryKey, min: Position): Promise<Found> {
    const reply = deferred<Found>();
    if (this.#asked.push({ key, min, reply }) === 1) setImmediate(() => this.#sendReads());
    return reply.promise;
  }

  save({ key, token }: Lease, body: Buffer, ttlMs: number): Promise<"stored" | "revoked"> {
    return saveScript.run(this.#redis, [key.entry], [key.variant, token, body, ttlMs]);
  }

  renew({ key, token }: Lease, leaseMs = LEASE_MS): Promise<"renewed" | "revoked"> {
    return renewScript.run(this.#redis, [key.entry], [key.variant, token, leaseMs]);
  }

  async release(lease: Lease): Promise<void> {
    await this.renew(lease, 0);
  }

  #sendReads(): void {
    const all = this.#asked;
    this.#asked = [];
    for (let start = 0; start < all.length; start += MAX_READS_PER_CALL) {
      const asked = all.slice(start, start + MAX_READS_PER_CALL);
      this.#send(asked).catch((error: unknown) => asked.forEach(({ reply }) => reply.reject(error)));
    }
  }

  async #send(asked: readonly Asked[]): Promise<void> {
    // A call can lease a variant only once, so one token serves all its leases.
    const token = randomToken();
    const replies = await readScript.runRaw<[Buffer, Buffer, number][]>(
      this.#redis,
      [this.#names.state, ...asked.map(({ key }) => key.entry)],
      [
        token,
        LEASE_MS,
        MAX_VARIANTS * 2,
        ...asked.flatMap(({ key, min }) => [key.definition, key.variant, min.epoch, min.count]),
      ],
    );
    replies.forEach(([word, body, leftMs], index) => {
      const { key, reply } = asked[index] as Asked;
      const outcome = word.toString() as Found["outcome"];
      if (outcome === "hit") reply.resolve({ outcome, body, leftMs });
      else reply.resolve(outcome === "leased" ? { outcome, lease: { key, token } } : { outcome });
    });
  }
}
