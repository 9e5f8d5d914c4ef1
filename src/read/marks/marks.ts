import type { Clock } from "../../runtime/clock.ts";

/**
 * What a write marks: the `tableId` of each table that it may change, `EVERYTHING` or `SCHEMA`. The Redis protocol's
 * listener marks the ids of requests instead.
 */
export type Marked = readonly string[];

/** Stands for every table, and for accounts. */
export const EVERYTHING = "*";
/** Marked by DDL, which may add a trigger or a view through which later writes reach other tables. */
export const SCHEMA = "schema";

/** Stands beside the mark of a write that is not in the binlog. */
export function unloggedMark(table: string): string {
  return `unlogged ${table}`;
}

/** Call this once the statement has had its OK or its error, or its connection has ended. */
export type EndMark = () => void;

/** Marks tables before a statement that may commit is passed on. With several workers, that takes a moment. */
export type OpenMark = (tables: Marked) => EndMark | Promise<EndMark>;

export interface Marking {
  readonly marks: Marks;
  readonly openMark: OpenMark;
}

/**
 * Past this many, the older half is forgotten. For SQL reads, one mark on everything stands in for them. Keys of the
 * Redis protocol lose theirs.
 */
export const MAX_MARKS = 50_000;

/**
 * Which tables have been written through the MySQL listener, and when. A mark is set before the statement is passed on,
 * since its OK is too late:
 *   A  inserts id 7, and MySQL frees the row's lock
 *   B  inserts id 7, and gets a duplicate-key error
 *   B  selects id 7, and hits "no such row"
 *   A  gets its OK
 */
export class Marks {
  readonly #clock: Clock;
  readonly #tables = new Map<string, { open: number; endedAt: number }>();
  #trustedUntil: number | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  open(tables: Marked): EndMark {
    if (this.#tables.size > MAX_MARKS) this.#forget();
    const marks = tables.map((table) => {
      const mark = this.#tables.get(table) ?? { open: 0, endedAt: Number.NEGATIVE_INFINITY };
      // The map stays in the order of the last marks.
      this.#tables.delete(table);
      this.#tables.set(table, mark);
      mark.open++;
      return mark;
    });
    return () => {
      for (const mark of marks) {
        mark.open--;
        mark.endedAt = this.#clock.now();
      }
    };
  }

  /** For a worker, which may miss the marks of the others after this time. Everything then counts as being written. */
  trustUntil(time: number): void {
    this.#trustedUntil = time;
  }

  /** When the last write to any of the tables ended. It is infinite while one is under way. */
  writtenUntil(tables: Marked): number {
    let last = this.markedUntil(EVERYTHING);
    for (const table of tables) last = Math.max(last, this.markedUntil(table));
    return last;
  }

  /** Whether any of the tables has had a write that skipped the binlog, and whose flush has not been heard of. */
  hasUnlogged(tables: Marked): boolean {
    return [EVERYTHING, ...tables].some((table) => this.#tables.get(unloggedMark(table))?.open);
  }

  /** The same as `writtenUntil` for one mark alone. */
  markedUntil(table: string): number {
    if (this.#trustedUntil !== undefined && this.#clock.now() > this.#trustedUntil) return Number.POSITIVE_INFINITY;
    const mark = this.#tables.get(table);
    if (!mark) return Number.NEGATIVE_INFINITY;
    return mark.open > 0 ? Number.POSITIVE_INFINITY : mark.endedAt;
  }

  #forget(): void {
    for (const [table, { open }] of this.#tables)
      if (open === 0 && this.#tables.size > MAX_MARKS / 2) this.#tables.delete(table);
    for (const name of [EVERYTHING, SCHEMA]) {
      const mark = this.#tables.get(name) ?? { open: 0, endedAt: 0 };
      mark.endedAt = this.#clock.now();
      this.#tables.set(name, mark);
    }
  }
}
