import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { ProcessReport, ShapeReport } from "../runtime/api-types.ts";
import type { Names } from "./names.ts";

const REPORT_FORMAT = 1;

const reportScript = new Script("report");

/** Where processes tell each other, and the commands, how they are. A report that is not renewed ends by itself. */
export class ReportStore<Report> {
  readonly #redis: Redis;
  readonly #keys: readonly string[];
  readonly #lifetimeMs: number;

  constructor(redis: Redis, key: string, lifetimeMs: number) {
    this.#redis = redis;
    this.#keys = [key];
    this.#lifetimeMs = lifetimeMs;
  }

  /** Undefined withdraws it. */
  async put(name: string, report: Report | undefined): Promise<void> {
    await reportScript.run(this.#redis, this.#keys, [
      this.#lifetimeMs,
      name,
      report ? JSON.stringify({ format: REPORT_FORMAT, report }) : "",
    ]);
  }

  async all(): Promise<Report[]> {
    return (await reportScript.run<string[]>(this.#redis, this.#keys, [this.#lifetimeMs]))
      .map((text) => JSON.parse(text) as { format: number; report: Report })
      .flatMap(({ format, report }) => (format === REPORT_FORMAT ? [report] : []));
  }
}

export type ProcessReports = ReportStore<ProcessReport>;

export function processReports(redis: Redis, names: Names): ProcessReports {
  return new ReportStore(redis, names.processes, 4000);
}

/** The shapes that one process's MySQL listener has seen. They are too many for its report of every second. */
export interface QueryReport {
  readonly name: string;
  readonly shapes: readonly ShapeReport[];
}

export type QueryReports = ReportStore<QueryReport>;

export function queryReports(redis: Redis, names: Names): QueryReports {
  return new ReportStore(redis, names.queries, 10_000);
}

/** A process that has app-owned caches which the tailer lacks lists the keys of all that it has. */
export type SeatClaims = ReportStore<{ readonly keys: readonly string[] }>;

export function seatClaims(redis: Redis, names: Names): SeatClaims {
  return new ReportStore(redis, names.seatClaims, 2000);
}
