import type { Clock } from "./clock.ts";

/** Waking up takes a machine longer than this, so a look this often comes before the first read after it. */
const LOOK_EVERY_MS = 1;
/** A smaller jump of the wall clock is taken for its ordinary adjustment. */
const LEAST_JUMP_MS = 100;

/**
 * `Clock.now` stands still while the whole machine is suspended, so whatever is trusted for a time would still be trusted
 * after it. Only the wall clock shows that. A wall clock that is set forward looks the same, and costs a few hits.
 */
export class SuspensionWatch {
  readonly #clock: Clock;
  #lookedAt: number;
  #wallAheadMs: number;

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#lookedAt = clock.now();
    this.#wallAheadMs = clock.wallMs() - this.#lookedAt;
  }

  /** Gives true once after each suspension. */
  hasWoken(now: number): boolean {
    if (now - this.#lookedAt < LOOK_EVERY_MS) return false;
    const before = this.#wallAheadMs;
    // The caller's `now` may be old, which would look like a jump.
    this.#lookedAt = this.#clock.now();
    this.#wallAheadMs = this.#clock.wallMs() - this.#lookedAt;
    return this.#wallAheadMs - before > LEAST_JUMP_MS;
  }
}
