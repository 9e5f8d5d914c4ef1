/** A version of a key, or null for no row. Times are of one monotonic clock, in ms. */
export interface Write {
  readonly value: number | null;
  readonly startedAt: number;
  /** The id of the member, a process or a worker, through whose MySQL listener it went. */
  readonly through: number | undefined;
  /** Unset while it runs, and for good if its outcome is unknown. */
  acknowledgedAt?: number;
}

export interface Read {
  readonly key: number;
  readonly cache: string;
  readonly process: number;
  /** The id of the member, if it was made through the MySQL listener. */
  readonly through?: number;
  /**
   * `settled`: made while nothing was written, after the tailer had caught up.
   * `listener`: any SELECT through the MySQL listener.
   * `observed`: such a SELECT, made after its connection had noticed the key's last write, which went the same way.
   */
  readonly kind: "plain" | "strong" | "settled" | "listener" | "observed";
  readonly outcome: string | undefined;
  readonly value: number | null;
  readonly startedAt: number;
  readonly endedAt: number;
}

export interface StaleRead {
  readonly rule: "P1" | "P2" | "P3" | "P1 client" | "P2 client" | "P7" | "P7 observed" | "P7 across";
  readonly read: Read;
  readonly writes: readonly Write[];
}

const RULES: Readonly<Record<Read["kind"], readonly StaleRead["rule"][]>> = {
  settled: ["P1"],
  plain: ["P2"],
  strong: ["P3"],
  listener: ["P2", "P7"],
  observed: ["P2", "P7", "P7 observed"],
};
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
  begin(key: number, value: number | null, startedAt = performance.now(), through?: number): (at?: number) => void {
    const write: Write = { value, startedAt, through };
    const writes = this.#writes.get(key) ?? [];
    this.#writes.set(key, writes);
    if (writes.push(write) > KEPT_WRITES) writes.shift();
    return (at = performance.now()) => {
      write.acknowledgedAt = at;
    };
  }

  /** A read may return the last write that its rules bind it to see, or any later one that began before it ended. */
  check(read: Read): StaleRead | undefined {
    const writes = this.#writes.get(read.key) ?? [];
    for (const rule of RULES[read.kind]) {
      const oldest = writes.findLastIndex((write) => this.#mustSee(read, write, rule));
      const allowed = writes.slice(Math.max(oldest, 0));
      if (allowed.some(({ value, startedAt }) => value === read.value && startedAt <= read.endedAt)) continue;
      const returned = writes.findLast(({ value }) => value === read.value);
      return { rule, read, writes: [...(returned ? [returned] : []), ...allowed.slice(0, 5)] };
    }
    return undefined;
  }

  lastWrite(key: number): Write | undefined {
    return this.#writes.get(key)?.at(-1);
  }

  /**
   * Of the writes through other members' listeners that came before the read, `missed` has those that are newer than what
   * it returned. `recent` is the last of all, if P2 does not yet bind the read to see that write.
   */
  writtenElsewhere(read: Read): { recent: Write | undefined; missed: Write[] } {
    const writes = this.#writes.get(read.key) ?? [];
    const isElsewhere = ({ through }: Write): boolean => through !== undefined && through !== read.through;
    const isBefore = ({ startedAt, acknowledgedAt }: Write): boolean =>
      acknowledgedAt !== undefined && (read.kind === "observed" ? startedAt : acknowledgedAt) < read.startedAt;
    const returned = writes.findLastIndex(({ value, startedAt }) => value === read.value && startedAt <= read.endedAt);
    const last = writes.findLast(isBefore);
    return {
      recent: last && isElsewhere(last) && !this.#mustSee(read, last, "P2") ? last : undefined,
      missed: writes.slice(returned + 1).filter((write) => isElsewhere(write) && isBefore(write)),
    };
  }

  #mustSee(read: Read, write: Write, rule: StaleRead["rule"]): boolean {
    const { acknowledgedAt = Number.POSITIVE_INFINITY } = write;
    switch (rule) {
      case "P2":
        return acknowledgedAt < read.startedAt - this.#maxStalenessMs;
      case "P7":
        return write.through === read.through && acknowledgedAt < read.startedAt;
      case "P7 observed":
        return write.through === read.through && write.startedAt < read.startedAt;
      default:
        return acknowledgedAt < read.startedAt;
    }
  }
}
