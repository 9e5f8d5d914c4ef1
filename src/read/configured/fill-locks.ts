import { renderTemplate } from "../../config/template.ts";
import type { Hold } from "../../lock/hold.ts";
import type { LockFactory } from "../../lock/locks.ts";
import { isLockName } from "../../lock/redisson.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import { messageOf } from "../../runtime/problem.ts";
import { LEASE_MS } from "../../store/entries.ts";
import type { ReadRequest } from "./request.ts";

/** The outcome of asking for a key's lock. A cache with no lock is granted one at once, with nothing to release. */
export type LockGrant =
  { readonly kind: "none" | "busy" } | { readonly kind: "held"; readonly release: () => Promise<void> };

export interface FillLockParts {
  readonly locks: LockFactory;
  readonly protects: (key: string) => boolean;
  readonly clock: Clock;
  readonly metrics: Metrics;
  readonly log: Log;
}

/** The Redisson read-write locks that a cache shares with other programs. No promise depends on them. */
export class FillLocks {
  readonly #parts: FillLockParts;

  constructor(parts: FillLockParts) {
    this.#parts = parts;
  }

  /** Waits for one side of the key's lock until the deadline. A lock that cannot be asked for counts as busy. */
  async take({ definition, values }: ReadRequest, side: "read" | "write", deadline: number): Promise<LockGrant> {
    const { locks, protects, clock, metrics, log } = this.#parts;
    const { lock, name: cache } = definition.cache;
    const name = lock && renderTemplate(lock, values);
    if (name === undefined || !isLockName(name) || protects(name)) return { kind: "none" };
    const stopTimer = metrics.lockWaits.startTimer({ cache });
    try {
      const waitMs = Math.max(0, deadline - clock.now());
      const hold = await locks.readWriteLock(name)[side].tryLock({ waitMs, leaseMs: LEASE_MS });
      return hold ? { kind: "held", release: () => this.#release(hold, cache) } : { kind: "busy" };
    } catch (error) {
      log.warn("could not take a lock", { cache, error: messageOf(error) });
      return { kind: "busy" };
    } finally {
      stopTimer();
    }
  }

  async #release(hold: Hold, cache: string): Promise<void> {
    try {
      await hold.release();
    } catch (error) {
      this.#parts.log.warn("could not release a lock, so it will run out", { cache, error: messageOf(error) });
    }
  }
}
