export type Rule = "P1" | "P2" | "P3";

/** A version of a key, or null for no row. Times are of one monotonic clock, in ms. */
interface Write {
  readonly value: number | null;
  readonly startedAt: number;
  /** Unset while it runs, and for good if its outcome is unknown. */
  acknowledgedAt?: number;
}

export interface Read {
  readonly key: number;
  readonly cache: string;
  readonly process: number;
  /** `settled`: made while nothing was written, after the tailer had caught up. */
  readonly kind: "plain" | "strong" | "settled";
  readonly outcome: string | undefined;
  readonly value: number | null;
  readonly startedAt: number;
  readonly endedAt: number;
}

export interface Violation {
  readonly rule: Rule;
  readonly read: Read;
  readonly writes: readonly Write[];
}

const RULES: Readonly<Record<Read["kind"], Rule>> = { settled: "P1", plain: "P2", strong: "P3" };
/** A read of a version older than these is a violation in any case. */
const KEPT_WRITES = 2000;

/** The writes to each key, against which reads are checked as they end. One key has one writer at a time. */
export class History {
  readonly #writes = new Map<number, Write[]>();
  readonly #maxStalenessMs: number;

  constructor(maxStalenessMs: number) {
    this.#maxStalenessMs = maxStalenessMs;
  }

  /** Returns what acknowledges it. */
  begin(key: number, value: number | null, startedAt = performance.now()): (at?: number) => void {
    const write: Write = { value, startedAt };
    const writes = this.#writes.get(key) ?? [];
    this.#writes.set(key, writes);
    if (writes.push(write) > KEPT_WRITES) writes.shift();
    return (at = performance.now()) => {
      write.acknowledgedAt = at;
    };
  }

  /** A read may return the last write acknowledged before its bound, or any later one that began before it ended. */
  check(read: Read): Violation | undefined {
    const writes = this.#writes.get(read.key) ?? [];
    const bound = read.startedAt - (read.kind === "plain" ? this.#maxStalenessMs : 0);
    const oldest = writes.findLastIndex(({ acknowledgedAt }) => acknowledgedAt !== undefined && acknowledgedAt < bound);
    const allowed = writes.slice(Math.max(oldest, 0));
    if (allowed.some(({ value, startedAt }) => value === read.value && startedAt <= read.endedAt)) return undefined;
    const returned = writes.findLast(({ value }) => value === read.value);
    return { rule: RULES[read.kind], read, writes: [...(returned ? [returned] : []), ...allowed.slice(0, 5)] };
  }
}
