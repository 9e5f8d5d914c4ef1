import type { Clock, Timer } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/problem.ts";
import type { Random } from "../../runtime/random.ts";
import type { EntryKey } from "../../store/entries.ts";
import type { ReadRequest } from "./request.ts";

const COUNTERS = 256;
const HALF_LIFE_MS = 5000;
const DECAY_EVERY_MS = 1000;
const DECAY = 0.5 ** (DECAY_EVERY_MS / HALF_LIFE_MS);
/** A key that keeps getting ten reads a second never falls below this count. */
const HOT_COUNT = 64;
const LEAST_COUNT = 0.5;
/** A slower key is not listed. The status adds up the rates of all processes, so this is far from hot. */
const LEAST_LISTED_RATE = 1;
/** Past this many reads in a second, counting each would cost as much as answering it, so a sample is counted. */
const EXACT_READS = 2000;
const SAMPLE = 16;
const REFILL_GAP_MS = 100;

interface Counter {
  readonly request: ReadRequest;
  count: number;
  /** The seconds for which it has counted, which fade as the count does. */
  seconds: number;
  readsPerSecond: number;
  /** The names of the key's entry and guards, which are looked up when the key becomes hot, and again after a flush. */
  names?: readonly string[];
  /** `resting` lasts from a refill to the end of its gap. It becomes `due` if the key is invalidated meanwhile. */
  refill: "idle" | "resting" | "due";
}

export interface HotKey {
  readonly request: ReadRequest;
  readonly readsPerSecond: number;
}

export interface HotKeyParts {
  /** Undefined while the tailer does not cover the request's cache. */
  readonly keyOf: (request: ReadRequest) => EntryKey | Promise<EntryKey> | undefined;
  readonly prefetch: (request: ReadRequest) => Promise<void>;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
}

/**
 * Finds the most read keys in fixed memory, with the Misra-Gries sketch: a key that finds no free counter takes one off
 * every counter instead. Any key with more than 1/256 of the reads stays.
 */
export class HotKeys {
  readonly #parts: HotKeyParts;
  readonly #counters = new Map<string, Counter>();
  readonly #decay: Timer;
  #readsThisSecond = 0;

  constructor(parts: HotKeyParts) {
    this.#parts = parts;
    const decay = (): void => {
      this.#readsThisSecond = 0;
      for (const counter of this.#counters.values()) {
        counter.seconds = counter.seconds * DECAY + DECAY_EVERY_MS / 1000;
        counter.readsPerSecond = counter.count / counter.seconds;
      }
      this.#lowerAll((count) => count * DECAY);
    };
    this.#decay = parts.clock.every(DECAY_EVERY_MS, decay, { background: true });
  }

  /** The most read first. */
  get list(): HotKey[] {
    return [...this.#counters.values()]
      .filter(({ readsPerSecond }) => readsPerSecond >= LEAST_LISTED_RATE)
      .sort((a, b) => b.readsPerSecond - a.readsPerSecond);
  }

  count(request: ReadRequest): void {
    this.#readsThisSecond++;
    const weight = this.#readsThisSecond > EXACT_READS ? SAMPLE : 1;
    if (weight > 1 && this.#parts.random.fraction() >= 1 / SAMPLE) return;
    const counter = this.#counters.get(request.id);
    if (!counter) {
      if (this.#counters.size < COUNTERS)
        this.#counters.set(request.id, { request, count: weight, seconds: 0, readsPerSecond: 0, refill: "idle" });
      else this.#lowerAll((count) => count - weight);
      return;
    }
    const wasHot = counter.count >= HOT_COUNT;
    counter.count += weight;
    if (!wasHot && counter.count >= HOT_COUNT) void this.#findEntry(counter);
  }

  /** Fills the hot keys among those just invalidated, before a reader has to wait for it. */
  refill(entries: readonly string[], flushedIds: ReadonlySet<string>): void {
    if (entries.length === 0 && flushedIds.size === 0) return;
    const hot = this.#hot();
    if (hot.length === 0) return;
    const deleted = new Set(entries);
    for (const counter of hot) {
      const flushed = flushedIds.has(counter.request.definition.id);
      if (flushed || counter.names === undefined) void this.#findEntry(counter);
      if (flushed || counter.names?.some((name) => deleted.has(name))) void this.#refill(counter);
    }
  }

  close(): void {
    this.#decay.cancel();
    this.#counters.clear();
  }

  async #findEntry(counter: Counter): Promise<void> {
    try {
      const key = await this.#parts.keyOf(counter.request);
      counter.names = key && [key.entry, ...key.guards];
    } catch (error) {
      this.#report(counter, error);
    }
  }

  /** However often a row is written, its key is filled once in each gap, and once after the last write. */
  async #refill(counter: Counter): Promise<void> {
    if (counter.refill !== "idle") {
      counter.refill = "due";
      return;
    }
    counter.refill = "resting";
    await this.#parts.prefetch(counter.request).catch((error: unknown) => this.#report(counter, error));
    const endGap = (): void => {
      const due = counter.refill === "due" && this.#counters.has(counter.request.id);
      counter.refill = "idle";
      if (due) void this.#refill(counter);
    };
    this.#parts.clock.after(REFILL_GAP_MS, endGap, { background: true });
  }

  #report({ request }: Counter, error: unknown): void {
    const cause = (error as Error).cause ?? error;
    this.#parts.log.warn("a hot key was not refilled", {
      cache: request.definition.cache.name,
      error: messageOf(cause),
    });
  }

  #hot(): Counter[] {
    return [...this.#counters.values()].filter(({ count }) => count >= HOT_COUNT);
  }

  #lowerAll(lower: (count: number) => number): void {
    for (const [id, counter] of this.#counters) {
      counter.count = lower(counter.count);
      if (counter.count < LEAST_COUNT) this.#counters.delete(id);
    }
  }
}
