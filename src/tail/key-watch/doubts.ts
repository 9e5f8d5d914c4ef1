import type { Clock } from "../../runtime/clock.ts";
import { Signal } from "../../runtime/signal.ts";

/** The pause before each round of checks, in which the doubts about one key merge. */
const GATHER_MS = 3000;
/** A check reads a whole large collection, and nearly always finds it right. So checks get a hundredth of the time. */
const REST_PER_WORK = 99;
const LONGEST_REST_MS = 600_000;
const MAX_DOUBTS = 100_000;
const IDLE_MS = 60_000;

/**
 * The large collections of one cache that cachetail has written. A write of another program can hide behind that, if it
 * keeps the size and comes in the same turn of Redis. That is rare, so they are checked one at a time, and slowly.
 */
export class Doubts {
  readonly #check: (key: string) => Promise<void>;
  readonly #clock: Clock;
  readonly #work: Signal;
  readonly #keys = new Set<string>();

  /** `check` must not reject. */
  constructor(check: (key: string) => Promise<void>, clock: Clock) {
    this.#check = check;
    this.#clock = clock;
    this.#work = new Signal(clock);
  }

  /** Says whether the key will be checked. */
  add(key: string): boolean {
    if (this.#keys.size < MAX_DOUBTS) this.#keys.add(key);
    this.#work.notify();
    return this.#keys.has(key);
  }

  async run(ended: AbortSignal): Promise<void> {
    const clock = this.#clock;
    ended.addEventListener("abort", () => this.#work.notify());
    while (!ended.aborted) {
      while (this.#keys.size === 0 && !ended.aborted) await this.#work.wait(IDLE_MS);
      await clock.pause(GATHER_MS, ended);
      for (const key of Array.from(this.#keys)) {
        if (ended.aborted) return;
        // It is taken out first, since a write during the check needs another.
        this.#keys.delete(key);
        const startedAt = clock.now();
        await this.#check(key);
        await clock.pause(Math.min((clock.now() - startedAt) * REST_PER_WORK, LONGEST_REST_MS), ended);
      }
    }
  }
}
