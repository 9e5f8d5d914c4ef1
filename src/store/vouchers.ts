// Redis tells the tailer of every write to a rebuilt key, but not who made it. So each rebuild, in whichever process, is
// followed by a *voucher*: a write to a key of cachetail's own, which cancels one notice of the rebuilt key.
//
// Redis gives one notice for all writes to a key in one turn of its event loop. The voucher therefore comes in a later
// turn, and only if the key is still as the rebuild left it. Otherwise:
//   tailer       writes price 12
//   application  writes price 10, in the same turn
//   tailer       hears of one write and one voucher, and leaves 10
//
// Of a large collection only the size can be compared. Its voucher says so, and the key is then checked at leisure.

import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { Names } from "./names.ts";

const vouchScript = new Script("app/vouch");

/** Whether a digest tells only a collection's size. */
export function isBySize(digest: string | undefined): boolean {
  return digest?.startsWith("size ") ?? false;
}

export class Vouchers {
  readonly #redis: Redis;
  readonly #names: Names;

  constructor(redis: Redis, names: Names) {
    this.#redis = redis;
    this.#names = names;
  }

  /** `digest` is undefined if the rebuild changed nothing. `ttlMs` is 0 unless the key exists, and expires by the config. */
  async vouch(key: string, digest: string | undefined, ttlMs: number): Promise<void> {
    if (digest === undefined && ttlMs === 0) return;
    const voucher = this.#names.voucher({ key, isBySize: isBySize(digest) });
    const keys = [key, voucher, this.#names.beside([key], "lifetime")];
    await vouchScript.run(this.#redis, keys, [digest ?? "", ttlMs]);
  }

  /** For a missing key of a cache with a `ttl`: whether it went before its time. */
  async shouldStillLive(key: string): Promise<boolean> {
    return (await this.#redis.exists(this.#names.beside([key], "lifetime"))) === 1;
  }
}
