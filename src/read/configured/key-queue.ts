import { type Deferred, deferred } from "../../runtime/async.ts";

/** Runs one query on behalf of all its waiters. `waited` tells whether they stood behind another query of their key. */
export type SharedQuery<Waiter, Result> = (waiters: readonly Waiter[], waited: boolean) => Promise<Result>;

interface NextQuery<Waiter, Result> {
  readonly waiters: Waiter[];
  readonly result: Deferred<Result>;
}

/**
 * Runs one query for a key at a time. A caller never joins the one that is running, which may have begun before a write
 * that the caller must see. It joins the next, as do all who come before that one starts.
 */
export class KeyQueue<Waiter, Result> {
  /** Has each key whose query is running, with the query that follows it, if anyone waits for one. */
  readonly #next = new Map<string, NextQuery<Waiter, Result> | undefined>();

  /** All callers for one key must give a `query` that does the same. */
  join(key: string, waiter: Waiter, query: SharedQuery<Waiter, Result>): Promise<Result> {
    if (!this.#next.has(key)) return this.#run(key, [waiter], false, query);
    const next = this.#next.get(key) ?? { waiters: [], result: deferred<Result>() };
    this.#next.set(key, next);
    next.waiters.push(waiter);
    return next.result.promise;
  }

  async #run(key: string, waiters: Waiter[], waited: boolean, query: SharedQuery<Waiter, Result>): Promise<Result> {
    this.#next.set(key, undefined);
    try {
      return await query(waiters, waited);
    } finally {
      const next = this.#next.get(key);
      if (next) next.result.resolve(this.#run(key, next.waiters, true, query));
      else this.#next.delete(key);
    }
  }
}
