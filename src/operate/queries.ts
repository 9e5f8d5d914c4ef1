import type { ShapeReport } from "../runtime/api-types.ts";
import type { Clock, Timer } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import type { QueryReport, QueryReports } from "../store/reports.ts";
import { PROCESS_NAME } from "./process-name.ts";
import { sumShapes } from "./shape-lists.ts";

/** Each process reports this many of its busiest shapes, and as many of those that have saved or lost most. */
const MAX_REPORTED_SHAPES = 1000;
const REPORT_EVERY_MS = 2000;

export interface QueryReporterParts {
  /** Gives the listener's most important shapes. */
  readonly shapes: { report(count: number): ShapeReport[] };
  readonly store: QueryReports;
  readonly clock: Clock;
  readonly log: Log;
}

/** Keeps this process's shapes in Redis, for `cachetail queries` and for the status pages of the other processes. */
export class QueryReporter {
  readonly #parts: QueryReporterParts;
  readonly #timer: Timer;

  constructor(parts: QueryReporterParts) {
    this.#parts = parts;
    this.#timer = parts.clock.every(REPORT_EVERY_MS, () => void this.#publish(this.#report()));
  }

  /** The shapes of all processes, or only of this one while Redis is down. */
  async ofAllProcesses(): Promise<ShapeReport[]> {
    const stored = await this.#parts.store.all().catch(() => []);
    return sumShapes([this.#report(), ...stored.filter(({ name }) => name !== PROCESS_NAME)]);
  }

  async stop(): Promise<void> {
    this.#timer.cancel();
    await this.#publish(undefined);
  }

  #report(): QueryReport {
    return { name: PROCESS_NAME, shapes: this.#parts.shapes.report(MAX_REPORTED_SHAPES) };
  }

  async #publish(report: QueryReport | undefined): Promise<void> {
    try {
      await this.#parts.store.put(PROCESS_NAME, report);
    } catch (error) {
      this.#parts.log.warn("could not store this process's report", { error: messageOf(error) });
    }
  }
}
