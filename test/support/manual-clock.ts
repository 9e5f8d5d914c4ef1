import { Clock, type Timer } from "../../src/runtime/clock.ts";

/** A clock that moves only when a test says so. */
export class ManualClock extends Clock {
  #now = 0;
  #suspendedMs = 0;
  readonly #timers = new Set<{ at: number; action: () => void }>();

  now(): number {
    return this.#now;
  }

  wallMs(): number {
    return this.#now + this.#suspendedMs;
  }

  /** Only the wall clock moves, as while the whole machine sleeps. */
  suspend(ms: number): void {
    this.#suspendedMs += ms;
  }

  after(delayMs: number, action: () => void): Timer {
    const timer = { at: this.#now + delayMs, action };
    this.#timers.add(timer);
    return { cancel: () => void this.#timers.delete(timer) };
  }

  soon(action: () => void): void {
    this.after(0, action);
  }

  /** Runs the timers that come due, in order, and all that each of them sets off. */
  async advance(ms: number): Promise<void> {
    const end = this.#now + ms;
    for (;;) {
      await new Promise(setImmediate);
      const [next] = [...this.#timers].filter(({ at }) => at <= end).sort((one, other) => one.at - other.at);
      if (!next) break;
      this.#timers.delete(next);
      this.#now = next.at;
      next.action();
    }
    this.#now = end;
  }
}
