import { foldSelectors, type Names } from "../cache/names.ts";
import { formatPosition } from "../cache/position.ts";
import { randomToken, type StateStore } from "../cache/state.ts";
import type { Batch } from "../mapping/batch.ts";
import { type AppDefinition, isServed } from "../mapping/definition.ts";
import { appKeys } from "../mapping/keys.ts";
import type { Plan } from "../mapping/plan.ts";
import type { Weights } from "../mysql/weights.ts";
import type { Redis } from "../redis/client.ts";
import type { Log } from "../report/log.ts";
import type { Metrics } from "../report/metrics.ts";
import type { Checkpoint } from "../source/checkpoint.ts";
import type { SecondDeletes } from "./second-delete.ts";
import type { Sweeper } from "./sweeper.ts";

export interface CommitterParts {
  readonly redis: Redis;
  readonly names: Names;
  readonly state: StateStore;
  /** Undefined when no cache is app-owned. */
  readonly secondDeletes: SecondDeletes | undefined;
  readonly log: Log;
  readonly metrics: Metrics;
}

/** Writes batches to Redis, under one epoch. */
export class Committer {
  readonly #parts: CommitterParts;
  readonly #weights: Weights;
  readonly #sweeper: Sweeper;
  readonly #epoch = randomToken();
  #count = 0;
  #from: string;

  /** `from` is the position that was read together with the checkpoint. */
  constructor(parts: CommitterParts, weights: Weights, sweeper: Sweeper, from: string) {
    this.#parts = parts;
    this.#weights = weights;
    this.#sweeper = sweeper;
    this.#from = from;
  }

  /** `plan` may be newer than the one under which the batch was mapped. */
  async commit(batch: Batch, plan: Plan, checkpoint: Checkpoint): Promise<void> {
    const { names, state, log, metrics } = this.#parts;
    const entries: string[][] = [];
    const owned = new Map<AppDefinition, string[]>();
    for (const [definition, tuples] of batch.keys) {
      if (batch.settled(definition)) continue;
      if (isServed(definition)) {
        const selectors = await foldSelectors(definition, tuples.list(), this.#weights);
        entries.push(selectors.map((values) => names.entry(definition, values)));
      } else {
        const keys = tuples.list().flatMap((values) => appKeys(definition, values));
        owned.set(
          definition,
          keys.filter((key) => !key.startsWith(names.own)),
        );
      }
    }
    await this.#queueSecondDeletes(owned);

    const flushed = [...batch.flushes.keys()];
    const swept = flushed.filter((definition) => !isServed(definition)).map(({ cache }) => cache.name);
    const to = formatPosition({ epoch: this.#epoch, count: ++this.#count });
    const reply = await state.commit({
      from: this.#from,
      to,
      checkpoint,
      entries: entries.flat(),
      appKeys: [...owned.values()].flat(),
      covered: plan.definitions.map(({ id }) => id),
      flushed: flushed.map(({ id }) => id),
      swept,
    });
    if (reply === "refused")
      throw new Error("The state in Redis has moved: another tailer wrote it, or Redis lost writes");
    this.#from = to;

    this.#sweeper.start(plan, swept);
    for (const [{ cache }, { size }] of batch.keys) metrics.invalidatedKeys.inc({ cache: cache.name }, size);
    for (const [cache, { reason, detail }] of new Map(
      [...batch.flushes].reverse().map(([{ cache }, cause]) => [cache.name, cause]),
    )) {
      metrics.flushes.inc({ cache, reason });
      // A table that is configured to flush does so on every write, and warnings that repeat are collapsed.
      log[reason === "inexact" || reason === "cascade" ? "warn" : "info"]("flush", { cache, reason, detail });
    }
  }

  /** Before the commit, or a crash between the two would lose the second delete for good. */
  async #queueSecondDeletes(owned: ReadonlyMap<AppDefinition, string[]>): Promise<void> {
    const { secondDeletes, redis } = this.#parts;
    const byDelay = new Map<number, string[]>();
    for (const [{ cache }, keys] of owned) {
      const delayMs = cache.secondDeleteMs;
      if (delayMs !== undefined && keys.length > 0) byDelay.set(delayMs, keys.concat(byDelay.get(delayMs) ?? []));
    }
    try {
      for (const [delayMs, keys] of byDelay) await secondDeletes?.add(keys, delayMs);
    } catch (error) {
      // The checkpoint must wait for the queue, but the first delete need not.
      await redis.unlink([...owned.values()].flat());
      throw error;
    }
  }
}
