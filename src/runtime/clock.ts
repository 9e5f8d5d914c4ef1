// The global `performance` is behind a getter, whose cost every cache hit would pay.
import { performance } from "node:perf_hooks";

export interface Timer {
  cancel(): void;
}

export interface TimerOptions {
  /** A background timer does not keep the process alive. */
  readonly background?: boolean;
}

/** All time that the core sees comes from one of these, so that the simulation can run it on virtual time. */
export abstract class Clock {
  /** Milliseconds since an arbitrary moment. It never goes back. */
  abstract now(): number;

  /** Milliseconds since 1970, for people to read. No promise depends on it. */
  abstract wallMs(): number;

  abstract after(delayMs: number, action: () => void, options?: TimerOptions): Timer;

  /** Runs the action once all input that has already arrived is handled. */
  abstract soon(action: () => void): void;

  every(intervalMs: number, action: () => void, options?: TimerOptions): Timer {
    const tick = (): void => {
      timer = this.after(intervalMs, tick, options);
      action();
    };
    let timer = this.after(intervalMs, tick, options);
    return { cancel: () => timer.cancel() };
  }

  /** Resolves after the delay, or as soon as the signal aborts. It never rejects. */
  pause(delayMs: number, signal?: AbortSignal): Promise<void> {
    if (signal?.aborted) return Promise.resolve();
    return new Promise((resolve) => {
      const end = (): void => {
        timer.cancel();
        signal?.removeEventListener("abort", end);
        resolve();
      };
      const timer = this.after(delayMs, end);
      signal?.addEventListener("abort", end);
    });
  }

  /** Resolves when the work ends, however it ends, or else after the limit. The work itself goes on. */
  pauseFor(work: Promise<unknown>, limitMs: number): Promise<void> {
    const ended = new AbortController();
    const end = (): void => ended.abort();
    work.then(end, end);
    return this.pause(limitMs, ended.signal);
  }

  /** Gives undefined if the work has not ended by the deadline, which may be infinite. The work itself goes on. */
  until<T>(deadline: number, work: Promise<T>): Promise<T | undefined> {
    if (deadline === Number.POSITIVE_INFINITY) return work;
    return new Promise((resolve, reject) => {
      const timer = this.after(Math.max(0, deadline - this.now()), () => resolve(undefined));
      void work.then(resolve, reject).finally(() => timer.cancel());
    });
  }

  /** Rejects if the work takes longer than the limit. The work itself goes on. */
  within<T>(limitMs: number, what: string, work: Promise<T>): Promise<T> {
    return new Promise((resolve, reject) => {
      const timer = this.after(limitMs, () => reject(new Error(`${what} took more than ${limitMs} ms`)));
      void work.then(resolve, reject).finally(() => timer.cancel());
    });
  }
}

class SystemClock extends Clock {
  now(): number {
    return performance.now();
  }

  wallMs(): number {
    return Date.now();
  }

  after(delayMs: number, action: () => void, options?: TimerOptions): Timer {
    const timeout = setTimeout(action, delayMs);
    if (options?.background) timeout.unref();
    return { cancel: () => clearTimeout(timeout) };
  }

  soon(action: () => void): void {
    setImmediate(action);
  }
}

export const systemClock: Clock = new SystemClock();
