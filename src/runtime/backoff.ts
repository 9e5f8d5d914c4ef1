import type { Clock } from "./clock.ts";

const FIRST_DELAY_MS = 1000;
const LAST_DELAY_MS = 15_000;

/** The delays of one retry loop. Each is twice as long as the delay before, up to `lastMs`. */
export class Doubling {
  readonly #firstMs: number;
  readonly #lastMs: number;
  #delayMs: number;

  constructor(firstMs: number, lastMs: number) {
    this.#firstMs = firstMs;
    this.#lastMs = lastMs;
    this.#delayMs = firstMs;
  }

  /** Gives the present delay in ms, and doubles it for the next call. */
  next(): number {
    const delayMs = this.#delayMs;
    this.#delayMs = Math.min(delayMs * 2, this.#lastMs);
    return delayMs;
  }

  reset(): void {
    this.#delayMs = this.#firstMs;
  }
}

/** Says when each of some named things is to be tried again: after a second at first, then ever more seldom. */
export class Backoff {
  readonly #clock: Clock;
  readonly #tries = new Map<string, { readonly delays: Doubling; dueAt: number }>();

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  failed(name: string): void {
    const delays = this.#tries.get(name)?.delays ?? new Doubling(FIRST_DELAY_MS, LAST_DELAY_MS);
    this.#tries.set(name, { delays, dueAt: this.#clock.now() + delays.next() });
  }

  has(name: string): boolean {
    return this.#tries.has(name);
  }

  forget(name: string): void {
    this.#tries.delete(name);
  }

  /** A name is given once for each failure. */
  takeDue(): string[] {
    const now = this.#clock.now();
    const due = [...this.#tries].filter(([, { dueAt }]) => dueAt <= now);
    for (const [, tries] of due) tries.dueAt = Number.POSITIVE_INFINITY;
    return due.map(([name]) => name);
  }
}
