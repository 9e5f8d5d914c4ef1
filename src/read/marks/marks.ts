import type { Clock } from "../../runtime/clock.ts";

/**
 * What a write marks: the `tableId` of each table that it may change, some of a table's rows, `EVERYTHING` or `SCHEMA`.
 * The Redis protocol's listener marks the ids of requests instead.
 */
export type Marked = readonly string[];

/** Stands for every table, and for accounts. */
export const EVERYTHING = "*";
/** Marked by DDL that may add a trigger or a view, through which later writes reach other tables. */
export const SCHEMA = "schema";
/** Stands for every key of the Redis protocol. */
export const ALL_KEYS = "keys";
/** Together these stand for any mark. */
export const ALL: Marked = [EVERYTHING, SCHEMA, ALL_KEYS];

const BY_COLUMN = "rows\0";
const NEVER = Number.NEGATIVE_INFINITY;
/** What `markedUntil` gives while a write is under way. */
export const UNDER_WAY = Number.POSITIVE_INFINITY;

/** Stands beside the mark of a write that is not in the binlog. */
export function unloggedMark(table: string): string {
  return `unlogged ${table}`;
}

/** What the marks of a write say was changed without the binlog. */
export function unloggedIn(names: Marked): Marked {
  const prefix = unloggedMark("");
  return names.flatMap((name) => (name.startsWith(prefix) ? name.slice(prefix.length) : []));
}

/** Stands beside the mark of DDL, which may change the table's primary key. */
export function definitionMark(table: string): string {
  return `definition ${table}`;
}

/** The marks of a write that changes only the rows which have these values in one column. */
export function rowMarks(table: string, column: string, values: readonly string[]): string[] {
  return [`${BY_COLUMN}${column}\0${table}`, ...values.map((value) => rowMark(table, column, value))];
}

function rowMark(table: string, column: string, value: string): string {
  return `row ${value} ${column}\0${table}`;
}

/** The values to which a read confines a table's column. Undefined if it may read rows with any value. */
export type ValuesOf = (table: string, column: string) => readonly string[] | undefined;

/** Call this once the statement has had its OK or its error, or its connection has ended. */
export type EndMark = () => void;

/** A write whose mark is set on every process. */
export interface Write {
  /**
   * Call this just before any of its reply is passed on, and wait for the promise if there is one. Otherwise:
   *   A  is alone, so it passes a write on unannounced, and is then paused
   *   B  joins once A's membership has run out, and hits the old row
   *   A  wakes, and passes the OK on
   */
  readonly whenShared: () => Promise<void> | undefined;
  readonly end: EndMark;
}

/** Marks a statement that may commit, before it is passed on. With several processes, that takes a moment. */
export type OpenMark = (names: Marked) => Write | Promise<Write>;

export interface Marking {
  readonly marks: Marks;
  readonly openMark: OpenMark;
}

/** Past this many, the older half is forgotten, and the marks on everything stand in for them. */
export const MAX_MARKS = 50_000;

interface Mark {
  open: number;
  endedAt: number;
}

/**
 * What has been written through the listeners of any process, and when. A mark is set before the statement is passed on,
 * since its OK is too late:
 *   A  inserts id 7, and MySQL frees the row's lock
 *   B  inserts id 7, and gets a duplicate-key error
 *   B  selects id 7, and hits "no such row"
 *   A  gets its OK
 */
export class Marks {
  /**
   * Decides when the marks of another process's unlogged write end here. `isOrphan` if that process has gone, and may
   * never report the write.
   */
  settleUnlogged: (names: Marked, isOrphan: boolean, end: EndMark) => void = (_, __, end) => end();
  readonly #clock: Clock;
  /** In the order in which they were last opened. */
  readonly #marks = new Map<string, Mark>();
  /** For each table, the columns by which its rows have been marked, each with the mark that all those writes have. */
  readonly #byColumn = new Map<string, Map<string, Mark>>();
  #trustedUntil = Number.POSITIVE_INFINITY;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  open(names: Marked): EndMark {
    if (this.#marks.size > MAX_MARKS) this.#forget();
    const marks = names.map((name) => this.#touch(name));
    for (const mark of marks) mark.open++;
    return () => {
      const now = this.#clock.now();
      for (const mark of marks) {
        mark.open--;
        mark.endedAt = now;
      }
    };
  }

  /** The same for a write through another process. */
  openOfOther(names: Marked): (isOrphan: boolean) => void {
    const end = this.open(names);
    return unloggedIn(names).length > 0 ? (isOrphan) => this.settleUnlogged(names, isOrphan, end) : end;
  }

  /** After this time the marks of other processes may be missed, so everything counts as being written. */
  trustUntil(time: number): void {
    this.#trustedUntil = time;
  }

  isTrustedAt(now: number): boolean {
    return now <= this.#trustedUntil;
  }

  /** When the last write that set this mark ended. */
  markedUntil(name: string, now: number): number {
    return now > this.#trustedUntil ? UNDER_WAY : untilOf(this.#marks.get(name));
  }

  /**
   * When the last write ended that may have changed what a read of these tables gives. Writes that ended by `handledAt`
   * are not looked into, and count even if they were to other rows.
   */
  writtenUntil(tables: Marked, valuesOf: ValuesOf, handledAt: number, now: number): number {
    let last = Math.max(this.markedUntil(EVERYTHING, now), this.rowsWrittenUntil(tables, valuesOf, handledAt));
    for (const table of tables) last = Math.max(last, untilOf(this.#marks.get(table)));
    return last;
  }

  /** The same for the writes that have marked single rows. */
  rowsWrittenUntil(tables: Marked, valuesOf: ValuesOf, handledAt: number): number {
    let last = NEVER;
    for (const table of tables) {
      for (const [column, ofAnyRow] of this.#byColumn.get(table) ?? []) {
        const values = untilOf(ofAnyRow) > handledAt ? valuesOf(table, column) : undefined;
        if (!values) last = Math.max(last, untilOf(ofAnyRow));
        for (const value of values ?? [])
          last = Math.max(last, untilOf(this.#marks.get(rowMark(table, column, value))));
      }
    }
    return last;
  }

  /** Whether any of the tables has had a write that skipped the binlog, and whose flush has not been heard of. */
  hasUnlogged(tables: Marked): boolean {
    return [EVERYTHING, ...tables].some((table) => this.#marks.get(unloggedMark(table))?.open);
  }

  #touch(name: string): Mark {
    const known = this.#marks.get(name);
    const mark = known ?? { open: 0, endedAt: NEVER };
    this.#marks.delete(name);
    this.#marks.set(name, mark);
    if (!known && name.startsWith(BY_COLUMN)) {
      const [column, table] = columnAndTableOf(name);
      this.#byColumn.set(table, (this.#byColumn.get(table) ?? new Map<string, Mark>()).set(column, mark));
    }
    return mark;
  }

  #forget(): void {
    let lastEnd = NEVER;
    for (const [name, { open, endedAt }] of this.#marks) {
      if (open > 0 || this.#marks.size <= MAX_MARKS / 2) continue;
      this.#marks.delete(name);
      lastEnd = Math.max(lastEnd, endedAt);
      if (!name.startsWith(BY_COLUMN)) continue;
      const [column, table] = columnAndTableOf(name);
      const columns = this.#byColumn.get(table);
      if (columns?.delete(column) && columns.size === 0) this.#byColumn.delete(table);
    }
    for (const mark of ALL.map((name) => this.#touch(name))) mark.endedAt = Math.max(mark.endedAt, lastEnd);
  }
}

function untilOf(mark: Mark | undefined): number {
  if (!mark) return NEVER;
  return mark.open > 0 ? UNDER_WAY : mark.endedAt;
}

function columnAndTableOf(name: string): [column: string, table: string] {
  const end = name.indexOf("\0", BY_COLUMN.length);
  return [name.slice(BY_COLUMN.length, end), name.slice(end + 1)];
}
