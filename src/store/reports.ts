import type { Redis } from "../drivers/redis/client.ts";
import { Script } from "../drivers/redis/script.ts";
import type { ProcessReport, ShapeReport } from "../runtime/api-types.ts";
import type { Names } from "./names.ts";

const reportScript = new Script("report");

export interface ReportTerms {
  /** A report counts for this long. */
  readonly lifetimeMs: number;
  /** It is kept for this long, as a sign of a process that has fallen silent. The default is its lifetime. */
  readonly keptMs?: number;
  /** Reports of any other are ignored. The default is 1. */
  readonly format?: number;
}

/** Where processes tell each other, and the commands, how they are. A report that is not renewed ends by itself. */
export class ReportStore<Report> {
  readonly #redis: Redis;
  readonly #keys: readonly string[];
  readonly #terms: Required<ReportTerms>;

  constructor(redis: Redis, key: string, { lifetimeMs, keptMs = lifetimeMs, format = 1 }: ReportTerms) {
    this.#redis = redis;
    this.#keys = [key];
    this.#terms = { lifetimeMs, keptMs, format };
  }

  /** Undefined withdraws it. */
  async put(name: string, report: Report | undefined): Promise<void> {
    const { keptMs, format } = this.#terms;
    await reportScript.run(this.#redis, this.#keys, [keptMs, name, report ? JSON.stringify({ format, report }) : ""]);
  }

  async all(): Promise<Report[]> {
    return (await this.read()).fresh;
  }

  /** `silent` has the last reports of the processes that have neither renewed nor withdrawn theirs. */
  async read(): Promise<{ fresh: Report[]; silent: Report[] }> {
    const { lifetimeMs, keptMs, format } = this.#terms;
    const found = { fresh: [] as Report[], silent: [] as Report[] };
    for (const [ageMs, text] of await reportScript.run<[number, string][]>(this.#redis, this.#keys, [keptMs])) {
      const stored = JSON.parse(text) as { format: number; report: Report };
      if (stored.format === format) found[ageMs > lifetimeMs ? "silent" : "fresh"].push(stored.report);
    }
    return found;
  }
}

export type ProcessReports = ReportStore<ProcessReport>;

export function processReports(redis: Redis, names: Names): ProcessReports {
  return new ReportStore(redis, names.processes, { lifetimeMs: 4000, keptMs: 600_000 });
}

/** The shapes that one process's MySQL listener has seen. They are too many for its report of every second. */
export interface QueryReport {
  readonly name: string;
  readonly shapes: readonly ShapeReport[];
}

export type QueryReports = ReportStore<QueryReport>;

export function queryReports(redis: Redis, names: Names): QueryReports {
  return new ReportStore(redis, names.queries, { lifetimeMs: 10_000, format: 2 });
}

/** A process that has app-owned caches which the tailer lacks lists the keys of all that it has. */
export type SeatClaims = ReportStore<{ readonly keys: readonly string[] }>;

export function seatClaims(redis: Redis, names: Names): SeatClaims {
  return new ReportStore(redis, names.seatClaims, { lifetimeMs: 2000 });
}
