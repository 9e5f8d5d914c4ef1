import type { Config } from "../../config/config.ts";
import { limitLockWaits } from "../../database/catalog.ts";
import type { Planner } from "../../database/planner.ts";
import { type Connector, withSession } from "../../drivers/mysql/connector.ts";
import { UNREAD_LAYOUT } from "../../mapping/survive.ts";
import { Backoff } from "../../runtime/backoff.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/problem.ts";
import type { BucketCoverage } from "../coverage.ts";

const CATALOG_TIMEOUT_MS = 30_000;
/** After this many caches, what has been read comes into force. */
const CACHES_PER_READING = 50;

export interface CoverageWatchParts {
  readonly planner: Planner;
  /** That of the first bucket. */
  readonly coverage: BucketCoverage;
  readonly mysql: Connector;
  readonly clock: Clock;
  readonly log: Log;
}

/**
 * A proxy does not read the binlog. It learns of DDL when the tailer's definition of a cache is no longer its own, and
 * then derives that cache again. It follows a new layout too, so that it can take over as the tailer with no flush.
 */
export class CoverageWatch {
  readonly #parts: CoverageWatchParts;
  readonly #retries: Backoff;
  readonly #queue = new Set<string>();
  #working = false;
  /** The config whose caches were all compared last. */
  #config: Config | undefined;

  constructor(parts: CoverageWatchParts) {
    this.#parts = parts;
    this.#retries = new Backoff(parts.clock);
  }

  /** Call this after each broadcast, with the caches of which it has news. */
  compare(changed: readonly string[] | "all"): void {
    const { config } = this.#parts.planner.current;
    const all = (): string[] => config.caches.map(({ name }) => name);
    const isNewConfig = config !== this.#config;
    this.#config = config;
    if (changed !== "all") for (const cache of changed) this.#retries.forget(cache);
    const news = changed === "all" || isNewConfig ? all().filter((cache) => !this.#retries.has(cache)) : changed;
    for (const cache of [...news, ...this.#retries.takeDue()]) {
      if (this.#differs(cache)) this.#queue.add(cache);
      else this.#retries.forget(cache);
    }
    if (this.#queue.size > 0 && !this.#working) void this.#work();
  }

  #differs(cache: string): boolean {
    const { planner, coverage } = this.#parts;
    const own = planner.current.plan.resolved(cache);
    const theirs = coverage.get(cache);
    if (!own) return false;
    // The tailer is still deriving it, and a broadcast will tell the result.
    if (!theirs) return !coverage.pending.has(cache);
    return own.definition?.id !== theirs.id || ![own.definition.layout, UNREAD_LAYOUT].includes(theirs.layout);
  }

  async #work(): Promise<void> {
    const { planner, mysql, log } = this.#parts;
    this.#working = true;
    while (this.#queue.size > 0) {
      const caches = [...this.#queue].slice(0, CACHES_PER_READING);
      for (const cache of caches) this.#queue.delete(cache);
      try {
        await withSession(mysql, CATALOG_TIMEOUT_MS, async (session) =>
          planner.derive(await limitLockWaits(session), caches),
        );
      } catch (error) {
        log.warn("could not read the schema", { error: messageOf(error) });
      }
      this.#retryLater(caches.filter((cache) => this.#differs(cache)));
    }
    this.#working = false;
  }

  #retryLater(caches: readonly string[]): void {
    const { planner, coverage, log } = this.#parts;
    const bypassing = caches.filter((cache) => {
      const definition = planner.current.plan.resolved(cache)?.usable;
      return this.#retries.has(cache) && !(definition && coverage.of(definition));
    });
    if (bypassing.length > 0)
      log.warn("the tailer does not cover these caches, so their reads bypass", { caches: bypassing.join(", ") });
    for (const cache of caches) this.#retries.failed(cache);
  }
}
