import type { Gate } from "../../../read/gate.ts";
import {
  definitionMark,
  type EndMark,
  EVERYTHING,
  type Marked,
  SCHEMA,
  unloggedIn,
  unloggedMark,
} from "../../../read/marks/marks.ts";
import { type Deferred, deferred } from "../../../runtime/async.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Log } from "../../../runtime/log.ts";
import { messageOf } from "../../../runtime/problem.ts";
import type { Random } from "../../../runtime/random.ts";
import { containsPosition, parsePosition } from "../../../store/position.ts";
import type { StateStore } from "../../../store/state.ts";
import type { UnloggedReport, UnloggedWriteStore } from "../../../store/unlogged-writes.ts";

const POLL_MS = 20;
const RETRY_MS = 250;
/** A report of more tables than this is one of all tables. */
const MAX_TABLES = 1000;

/** Takes the place of the tables in the report of a statement about accounts. */
export const ONLY_ACCOUNTS: Marked = ["accounts"];

export interface UnloggedWritesParts {
  readonly store: UnloggedWriteStore;
  readonly state: StateStore;
  readonly gate: Gate;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
}

/** The writes that go into one report. */
interface Gathered {
  /** Each marked name, with what ends the mark that is kept for it. */
  readonly marks: Map<string, EndMark>;
  isDdl: boolean;
  /** What ends the marks of writes that other processes have reported. */
  readonly reported: EndMark[];
}

/**
 * Tells the tailer of the writes that a session makes under `sql_log_bin=0`, so that it flushes every cache of their
 * tables. One report is under way at a time, and the writes that end meanwhile share the next.
 */
export class UnloggedWrites {
  readonly #parts: UnloggedWritesParts;
  readonly #stopping = new AbortController();
  #next: Gathered = { marks: new Map(), isDdl: false, reported: [] };
  #reporting: Deferred<void> | undefined;

  constructor(parts: UnloggedWritesParts) {
    this.#parts = parts;
  }

  /** The marks to open for such a write. No probe can tell when it is handled, so they keep reads away from the cache. */
  marksFor(tables: Marked): Marked {
    return [...tables, ...tables.map(unloggedMark)];
  }

  /** Call this once the write has ended. Its marks are ended when this process has heard of the flush. */
  report(tables: Marked, isDdl: boolean, endMark: EndMark): void {
    const { marks } = this.#next;
    this.#next.isDdl ||= isDdl;
    const added = tables.filter((table) => !marks.has(table));
    // The marks of an earlier write in the same report stay open for just as long.
    if (added.length === 0) endMark();
    for (const [at, table] of added.entries()) marks.set(table, at === 0 ? endMark : () => {});
    if (!this.#reporting) void this.#reportAll();
  }

  /**
   * Ends the marks of another process's write, once this one has heard of the flush too. No probe could tell, since such a
   * write does not move the binlog.
   */
  settle(names: Marked, isOrphan: boolean, endMark: EndMark): void {
    if (isOrphan) return this.report(unloggedIn(names), names.includes(SCHEMA) || names.some(isOfDefinition), endMark);
    this.#next.reported.push(endMark);
    if (!this.#reporting) void this.#reportAll();
  }

  /** Gives what has not been reported a last moment to reach Redis. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.#reporting?.promise;
  }

  async #reportAll(): Promise<void> {
    this.#reporting = deferred();
    while (this.#next.marks.size > 0 || this.#next.reported.length > 0) {
      const { marks, isDdl, reported } = this.#next;
      this.#next = { marks: new Map(), isDdl: false, reported: [] };
      const tables = tablesOf([...marks.keys()]);
      await this.#deliver(marks.size > 0 ? { format: 1, token: this.#parts.random.token(), tables, isDdl } : undefined);
      for (const end of [...marks.values(), ...reported]) end();
    }
    this.#reporting.resolve();
    this.#reporting = undefined;
  }

  async #deliver(report: UnloggedReport | undefined): Promise<void> {
    const { clock, log } = this.#parts;
    const { signal } = this.#stopping;
    do {
      try {
        if (await this.#isHandled(report)) return;
      } catch (error) {
        log.warn("could not report a write that skipped the binlog", { error: messageOf(error) });
        await clock.pause(RETRY_MS, signal);
      }
    } while (!signal.aborted);
  }

  /**
   * Stores the report, if there is one, and waits for the tailer to handle it. Then waits for the tailer's broadcasts so far.
   * Gives false if Redis may have lost the report instead.
   */
  async #isHandled(report: UnloggedReport | undefined): Promise<boolean> {
    const { store, state, gate, clock } = this.#parts;
    const { signal } = this.#stopping;
    const epochs = (): string => gate.views.map((view) => view?.position.epoch).join();
    const before = epochs();
    if (report) {
      await store.add(report);
      do await clock.pause(POLL_MS, signal);
      while (!signal.aborted && (await store.has(report)));
    }

    const positions = (await state.read()).map(({ position }) => parsePosition(position));
    const isHeard = (): boolean =>
      positions.every((position, bucket) => {
        const view = gate.views[bucket];
        return view && containsPosition(view.position, position);
      });
    do await clock.pause(POLL_MS, signal);
    while (!signal.aborted && epochs() === before && !isHeard());
    return epochs() === before;
  }
}

function isOfDefinition(name: string): boolean {
  return name.startsWith(definitionMark(""));
}

function tablesOf(marked: Marked): UnloggedReport["tables"] {
  if (marked.includes(EVERYTHING) || marked.length > MAX_TABLES) return undefined;
  return marked
    .filter((id) => id.includes("\0") && !isOfDefinition(id))
    .map((id) => {
      const [database = "", name = ""] = id.split("\0");
      return { database, name };
    });
}
