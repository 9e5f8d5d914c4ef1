import { setTimeout as sleep } from "node:timers/promises";
import type { Fleet } from "./fleet.ts";
import type { Write } from "./history.ts";

const SAMPLE_EVERY_MS = 50;

/** A time in which a process counted a write as unshared. */
interface Rise {
  readonly process: number;
  readonly from: number;
  readonly to: number;
}

/**
 * Finds the writes that other processes need not see at once. Two things must hold: a fault had cut the write's own
 * process off from Redis, and that process counted an unshared write meanwhile. The count alone would let cachetail
 * excuse itself whenever it liked.
 */
export class CutOffs {
  readonly #fleet: Fleet;
  readonly #rises: Rise[] = [];
  #watches: Promise<void>[] = [];
  #isWatching = false;

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
  }

  /** A fault calls this before it cuts these processes off, by default all. */
  async begin(processes: readonly number[] = [...this.#fleet.processes.keys()]): Promise<void> {
    if (!this.#fleet.hasListener) return;
    this.#isWatching = true;
    for (const process of processes) {
      const askedAt = performance.now();
      this.#watches.push(this.#watch(process, await this.#unsharedWrites(process), askedAt));
    }
  }

  /** The same for a process that has just started, and has been cut off since `startedAt`. */
  beginAtStart(process: number, startedAt: number): void {
    if (!this.#fleet.hasListener) return;
    this.#isWatching = true;
    this.#watches.push(this.#watch(process, 0, startedAt));
  }

  /** Call this once every process has recovered. `exempts` then knows of all writes so far. */
  async end(): Promise<void> {
    this.#isWatching = false;
    await Promise.all(this.#watches);
    this.#watches = [];
  }

  exempts({ through, startedAt, acknowledgedAt = Number.POSITIVE_INFINITY }: Write): boolean {
    const process = this.#fleet.processOf(through);
    return this.#rises.some((rise) => rise.process === process && rise.from <= acknowledgedAt && startedAt <= rise.to);
  }

  async #watch(process: number, firstCount: number, firstAskedAt: number): Promise<void> {
    let last = { count: firstCount, askedAt: firstAskedAt };
    for (let isLast = false; !isLast; ) {
      await sleep(SAMPLE_EVERY_MS);
      isLast = !this.#isWatching;
      const askedAt = performance.now();
      const count = await this.#unsharedWrites(process);
      if (count > last.count) this.#rises.push({ process, from: last.askedAt, to: performance.now() });
      last = { count, askedAt };
    }
  }

  async #unsharedWrites(process: number): Promise<number> {
    return (await this.#fleet.processes[process]?.metric("cachetail_unshared_writes_total")) ?? 0;
  }
}
