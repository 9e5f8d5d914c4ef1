import { parseTable } from "../config/watch.ts";
import type { Coverable } from "../plan/definition.ts";
import { ReadError } from "../read/read-error.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Metrics } from "../runtime/metrics.ts";
import { messageOf } from "../runtime/problem.ts";
import { displayName } from "../schema/table.ts";
import type { Journal } from "../store/journal.ts";
import type { StateStore } from "../store/state.ts";
import type { CacheDirectory } from "./caches/directory.ts";
import type { PurgeAction, Purgeable } from "./caches/handle.ts";

export type PurgeRequest = { readonly cache: string } | { readonly key: string } | { readonly table: string };

/** What a purge does to one cache. */
export interface Purged {
  readonly cache: string;
  /** Null for the whole cache. */
  readonly key: string | null;
  /** A served cache is flushed, and an app-owned one has its own action done. */
  readonly action: PurgeAction;
}

interface PurgeTask {
  readonly cache: Purgeable;
  readonly summary: Purged;
  run(): Promise<void>;
}

export interface PurgerParts {
  readonly caches: CacheDirectory;
  readonly state: StateStore;
  readonly journal: Journal;
  readonly metrics: Metrics;
  readonly clock: Clock;
  readonly log: Log;
}

/** Invalidates on an operator's request, as a change would, and on every proxy. */
export class Purger {
  readonly #parts: PurgerParts;

  constructor(parts: PurgerParts) {
    this.#parts = parts;
  }

  /** Says what `purge` would do, and changes nothing. */
  async preview(request: PurgeRequest): Promise<Purged[]> {
    return (await this.#tasksOf(request)).map(({ summary }) => summary);
  }

  async purge(request: PurgeRequest): Promise<Purged[]> {
    const tasks = await this.#tasksOf(request);
    for (const task of tasks) {
      await task.run();
      await this.#record(task.summary);
    }
    return tasks.map(({ summary }) => summary);
  }

  async #record({ cache, key }: Purged): Promise<void> {
    const { journal, metrics, clock, log } = this.#parts;
    if (key === null) metrics.countFlush(cache, "purge");
    else metrics.countInvalidated(cache, 1);
    const flush = key === null ? { reason: "purge", detail: "by an operator" } : null;
    await journal
      .append([{ at: clock.wallMs(), cache, key, flush, table: null, operation: "purge", transaction: null }])
      .catch((error: unknown) => log.warn("could not write the journal", { error: messageOf(error) }));
  }

  async #tasksOf(request: PurgeRequest): Promise<PurgeTask[]> {
    const tasks = "key" in request ? this.#ofKey(request.key) : this.#wholeCaches(request).map(taskForAll);
    const [state] = await this.#parts.state.read();
    const isCovered = ({ cache, id }: Coverable): boolean => state?.covered.get(cache.name)?.id === id;
    const uncovered = tasks.find(({ cache }) => cache.needsTailer && !isCovered(cache.definition));
    if (!uncovered) return tasks;
    const message = `The tailer defines "${uncovered.summary.cache}" otherwise or not at all, so its entries would be missed.`;
    throw new ReadError("not-ready", `${message} Use its config.`);
  }

  #ofKey(typed: string): PurgeTask[] {
    return this.#parts.caches.atKey(typed).map(({ cache, key, values }) => ({
      cache,
      summary: { cache: cache.definition.cache.name, key, action: cache.purgeActions.ofKey },
      run: () => cache.purgeKey(values),
    }));
  }

  #wholeCaches(request: Exclude<PurgeRequest, { key: string }>): Purgeable[] {
    if ("table" in request) return this.#onTable(request.table);
    const { purgeable } = this.#parts.caches;
    const cache = purgeable.find(({ definition }) => definition.cache.name === request.cache);
    if (cache) return [cache];
    const names = purgeable.map(({ definition }) => definition.cache.name);
    throw new ReadError("no-such-cache", `No cache has this name. Use one of ${names.join(", ")}.`);
  }

  #onTable(text: string): Purgeable[] {
    const parsed = parseTable(text);
    if (typeof parsed === "string") throw new ReadError("bad-request", parsed);
    const table = { database: parsed.database ?? this.#parts.caches.database, name: parsed.name };
    const caches = this.#parts.caches.onTable(table);
    if (caches.length > 0) return caches;
    throw new ReadError(
      "no-such-cache",
      `No cache reads or watches ${displayName(table)}. "cachetail explain" lists the tables.`,
    );
  }
}

function taskForAll(cache: Purgeable): PurgeTask {
  return {
    cache,
    summary: { cache: cache.definition.cache.name, key: null, action: cache.purgeActions.ofAll },
    run: () => cache.purgeAll(),
  };
}
