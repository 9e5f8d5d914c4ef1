import type { Scheduler } from "./scheduler.ts";
import { type Cache, type Data, expectedJson } from "./shop.ts";

/**
 * Every state that the database has had, in order, against which reads are checked. A failover that loses transactions
 * counts as one more write, which takes the data back.
 */
export class Timeline {
  /** The last step that a SELECT could see. */
  visible = 0;
  readonly #scheduler: Scheduler;
  readonly #steps: Data[] = [];
  /** Both the times and the steps ascend. */
  readonly #acknowledged: { at: number; step: number }[] = [];

  constructor(scheduler: Scheduler) {
    this.#scheduler = scheduler;
  }

  get length(): number {
    return this.#steps.length;
  }

  /** Returns the new step. */
  append(data: Data): number {
    return this.#steps.push(data) - 1;
  }

  show(step: number): void {
    this.visible = Math.max(this.visible, step);
  }

  acknowledge(step: number): void {
    if (step > (this.#acknowledged.at(-1)?.step ?? -1)) this.#acknowledged.push({ at: this.#scheduler.now, step });
  }

  /** The last step that was acknowledged to its writer before this time. */
  acknowledgedBefore(time: number): number {
    let [before, notBefore] = [-1, this.#acknowledged.length];
    while (notBefore - before > 1) {
      const middle = (before + notBefore) >> 1;
      if ((this.#acknowledged[middle]?.at ?? time) < time) before = middle;
      else notBefore = middle;
    }
    return this.#acknowledged[before]?.step ?? 0;
  }

  /** The last step, no later than the visible one and no earlier than `from`, at which the key had this value. */
  lastStepWith(json: string | undefined, cache: Cache, values: readonly number[], from: number): number | undefined {
    for (let step = this.visible; step >= from; step--) if (this.valueAt(step, cache, values) === json) return step;
    return undefined;
  }

  dataAt(step: number): Data {
    return this.#steps[step] as Data;
  }

  valueAt(step: number, cache: Cache, values: readonly number[]): string | undefined {
    return expectedJson(cache, this.dataAt(step), values);
  }
}
