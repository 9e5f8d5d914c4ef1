import { ALL_MONEY, BALANCES, transferred } from "./bank.ts";
import { expectedJson, type Select } from "./shop.ts";
import type { Timeline } from "./timeline.ts";

export interface ViewRead {
  readonly select: Select;
  readonly json: string | undefined;
  /** The transaction's own writes, which the read must show too. */
  readonly uncommitted: readonly string[];
}

/**
 * A read view that a direct connection would have had, and the reads that the client made in it. It must hold one state of
 * the database, from between the sending of the statement that opens it and that statement's reply.
 */
export class ExpectedView {
  readonly reads: ViewRead[] = [];
  /** Undefined until the statement that opens it has been answered. */
  latestStep: number | undefined;
  readonly #earliestStep: number;
  readonly #timeline: Timeline;

  constructor(timeline: Timeline, earliestStep: number) {
    this.#timeline = timeline;
    this.#earliestStep = earliestStep;
  }

  /** Undefined unless every account was read before the transaction wrote. */
  get sum(): number | undefined {
    let sum = 0;
    for (const select of BALANCES) {
      const read = this.reads.find((each) => each.select === select && each.uncommitted.length === 0);
      if (!read) return undefined;
      sum += (JSON.parse(read.json ?? "{}") as { balance?: number }).balance ?? 0;
    }
    return sum;
  }

  /** Says what is wrong with the reads, if anything is. */
  violation(): string | undefined {
    const { sum, latestStep } = this;
    if (latestStep === undefined) return undefined;
    const gave = (): string => this.reads.map(({ select, json }) => `${select.sql} gave ${json}`).join("; ");
    if (sum !== undefined && sum !== ALL_MONEY) return `The accounts add up to ${sum}, not ${ALL_MONEY}: ${gave()}.`;
    for (let step = this.#earliestStep; step <= latestStep; step++) if (this.#fits(step)) return undefined;
    return `No state from step ${this.#earliestStep} to step ${latestStep} fits the reads: ${gave()}.`;
  }

  #fits(step: number): boolean {
    const data = this.#timeline.dataAt(step);
    return this.reads.every(
      ({ select, json, uncommitted }) =>
        expectedJson(select.cache, transferred(data, uncommitted).result, select.values) === json,
    );
  }
}
