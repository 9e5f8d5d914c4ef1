import type { Coverable } from "../../plan/definition.ts";
import type { Resolved } from "../../plan/resolve.ts";
import { isSharedCache } from "../../plan/shapes/shared-rule.ts";
import { Backoff } from "../../runtime/backoff.ts";
import type { Log } from "../../runtime/log.ts";
import type { SideLimits, SidePool } from "../side-pool.ts";
import { type DerivedCaches, SCHEMA_LIMITS, SchemaReader, type SchemaReaderParts } from "./reader.ts";

/** `urgent` is for a cache that waits for its reading. `background` confirms one that is covered, or retries a broken one. */
export type Urgency = "urgent" | "background";

export interface ReadingsParts extends Omit<SchemaReaderParts, "pool" | "onReading"> {
  readonly openPool: (limits: SideLimits) => SidePool;
  readonly onArrival: () => void;
}

/**
 * Collects the caches whose schema must be read again, and keeps the results until the run takes them. Urgent and
 * background readings each have a connection, so that an urgent one never waits behind the others.
 */
export class Readings {
  readonly #log: Log;
  readonly #readers: Readonly<Record<Urgency, SchemaReader>>;
  /** The caches to hand to each reader after the next barrier, when the DDL that calls for it is visible. */
  readonly #wanted = { urgent: new Set<string>(), background: new Set<string>() };
  readonly #retries: Backoff;
  readonly #arrived: DerivedCaches[] = [];

  constructor(parts: ReadingsParts) {
    const onReading = (reading: DerivedCaches): void => {
      this.#arrived.push(reading);
      parts.onArrival();
    };
    const openReader = (): SchemaReader =>
      new SchemaReader({ ...parts, pool: parts.openPool(SCHEMA_LIMITS), onReading });
    this.#log = parts.log;
    this.#readers = { urgent: openReader(), background: openReader() };
    this.#retries = new Backoff(parts.clock);
  }

  /** Nothing is read until `askForAll` or `askForBackground` is called. */
  want(cache: string, urgency: Urgency): void {
    this.#wanted[urgency].add(cache);
  }

  wantsAny(urgency: Urgency): boolean {
    return this.#wanted[urgency].size > 0;
  }

  /** Resolves when the urgent ones have arrived. */
  askForAll(): Promise<void> {
    const done = this.#readers.urgent.read(this.#wanted.urgent);
    this.#wanted.urgent.clear();
    this.askForBackground();
    return done;
  }

  askForBackground(): void {
    if (this.wantsAny("background")) this.readInBackground(this.#wanted.background);
    this.#wanted.background.clear();
  }

  /** For a reading that needs no barrier. With no caches, it still reads the triggers and views. */
  readInBackground(caches: Iterable<string>): void {
    void this.#readers.background.read(caches);
  }

  takeArrived(): DerivedCaches[] {
    return this.#arrived.splice(0);
  }

  /** Logs the errors of a cache as it was read. If it has any, a retry comes due later. */
  noteProblems({ cache, problems, locked }: Resolved<Coverable>): void {
    const errors = problems.filter(({ severity }) => severity === "error");
    if (errors.length === 0) return this.cancelRetry(cache.name);
    this.#retries.failed(cache.name);
    // A rule that no longer fits needs no word, since after DDL the listener finds new rules by itself.
    if (isSharedCache(cache.name) && !locked) return;
    for (const { where, message } of errors) {
      if (locked) this.#log.warn("the schema of a cache cannot be read yet", { where, problem: message });
      else this.#log.error("cache does not fit the schema", { where, problem: message });
    }
  }

  takeDueRetries(): string[] {
    return this.#retries.takeDue();
  }

  cancelRetry(cache: string): void {
    this.#retries.forget(cache);
  }
}
