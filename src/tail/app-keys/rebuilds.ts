import { Tuples } from "../../mapping/batch.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Lanes } from "../../runtime/lanes.ts";
import type { Log } from "../../runtime/log.ts";
import { messageWithoutValues } from "../../runtime/problem.ts";
import type { Pending } from "../sink.ts";
import type { Actions, Step } from "./actions.ts";

/** How long a commit waits for its rebuilds before they are put off. */
const INLINE_WAIT_MS = 50;
/** A cache that has more rebuilds waiting than this is swept instead. */
const MAX_WAITING_KEYS = 20_000;

export type RebuildStep = Extract<Step, { action: "rebuild" }>;

interface Task {
  readonly step: RebuildStep;
  /** The count of its batch's commit. */
  readonly count: number;
}

export interface RebuildsParts {
  readonly actions: Actions;
  readonly onFailure: (cache: string, cause: string) => void;
  readonly clock: Clock;
  readonly log: Log;
}

/**
 * Runs the rebuilds of one run. Each is a query, which a lock can hold up, so the commit goes ahead without a slow one.
 * Its cache is pending meanwhile, and a new leader would sweep it.
 */
export class Rebuilds {
  readonly #parts: RebuildsParts;
  readonly #lanes = new Lanes();
  /** A task that has failed stays here until its cache's sweep is recorded. */
  readonly #unfinished = new Set<Task>();
  readonly #failed = new Set<string>();

  constructor(parts: RebuildsParts) {
    this.#parts = parts;
  }

  get pending(): Pending {
    return [...this.#unfinished].map(({ step, count }) => [step.cache, count]);
  }

  /** Gives the caches whose rebuilds have failed or piled up, and forgets those rebuilds. The caller must sweep them. */
  takeGivenUp(): string[] {
    const caches = new Set(this.#failed);
    const waiting = new Map<string, number>();
    for (const { step } of this.#unfinished)
      waiting.set(step.cache, (waiting.get(step.cache) ?? 0) + step.values.length);
    for (const [cache, keys] of waiting) if (keys > MAX_WAITING_KEYS) caches.add(cache);
    for (const task of this.#unfinished) if (caches.has(task.step.cache)) this.#unfinished.delete(task);
    for (const cache of caches)
      this.#parts.log.warn("rebuilds have failed or piled up, so the cache is swept", { cache });
    this.#failed.clear();
    return [...caches];
  }

  /** Resolves when the rebuilds are done, or have been put off. */
  async start(step: RebuildStep, count: number): Promise<void> {
    const task = { step, count };
    const alreadyBehind = this.#lanes.isBusy(step.cache);
    this.#unfinished.add(task);
    const done = this.#lanes.run(step.cache, () => this.#run(task));
    if (!alreadyBehind) await this.#parts.clock.pauseFor(done, INLINE_WAIT_MS);
  }

  /** It takes along all that waits for the same cache, so a key that changes faster than it is built does not fall behind. */
  async #run(task: Task): Promise<void> {
    const { actions, log } = this.#parts;
    if (!this.#unfinished.has(task)) return;
    const tasks = [...this.#unfinished].filter(({ step }) => step.cache === task.step.cache);
    const tuples = new Tuples();
    for (const { step } of tasks) for (const values of step.values) tuples.add(values, undefined);
    try {
      await actions.perform({ ...task.step, values: tuples.list() });
      for (const done of tasks) this.#unfinished.delete(done);
    } catch (error) {
      log.warn("rebuild failed", { cache: task.step.cache, error: messageWithoutValues(error) });
      this.#parts.onFailure(task.step.cache, messageWithoutValues(error));
      this.#failed.add(task.step.cache);
    }
  }
}
