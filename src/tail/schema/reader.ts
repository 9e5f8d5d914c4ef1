import type { Planner, Rederived } from "../../database/planner.ts";
import type { Coverable } from "../../plan/definition.ts";
import type { Resolved } from "../../plan/resolve.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageOf } from "../../runtime/problem.ts";
import type { SideLimits, SidePool } from "../side-pool.ts";
import type { DdlLog } from "./ddl-log.ts";
import type { SharedRules } from "./shared-rules.ts";

/** After this many caches, what has been read is handed over, and the schema is read afresh. */
const CACHES_PER_READING = 50;
const RETRY_MS = 1000;

export const SCHEMA_LIMITS: SideLimits = { connections: 1, statementTimeoutMs: 30_000 };

/** Some caches as the schema had them at one time. */
export interface DerivedCaches extends Omit<Rederived, "caches"> {
  /** Those of the config, and those of the MySQL listener. */
  readonly caches: readonly Resolved<Coverable>[];
  /** How many statements of the run's DDL were visible when it began. */
  readonly seen: number;
}

export interface SchemaReaderParts {
  readonly planner: Planner;
  readonly shared: SharedRules | undefined;
  readonly pool: SidePool;
  readonly ddl: DdlLog;
  readonly onReading: (reading: DerivedCaches) => void;
  readonly ended: AbortSignal;
  readonly clock: Clock;
  readonly log: Log;
}

/** Derives caches again on a connection of its own, in the order in which they are asked for. */
export class SchemaReader {
  readonly #parts: SchemaReaderParts;
  readonly #queue = new Set<string>();
  #asked = false;
  #working: Promise<void> | undefined;

  constructor(parts: SchemaReaderParts) {
    this.#parts = parts;
  }

  /** With no caches it still reads the triggers and views. It resolves once nothing is left to read, and never rejects. */
  read(caches: Iterable<string>): Promise<void> {
    for (const cache of caches) this.#queue.add(cache);
    this.#asked = true;
    this.#working ??= this.#work();
    return this.#working;
  }

  async #work(): Promise<void> {
    const { planner, shared, pool, ddl, onReading, ended, clock, log } = this.#parts;
    do {
      const caches = [...this.#queue].slice(0, CACHES_PER_READING);
      for (const cache of caches) this.#queue.delete(cache);
      this.#asked = false;
      const seen = ddl.visible;
      try {
        const reading = await pool.use(async (session) => {
          const derived = await planner.derive(session, caches);
          return { ...derived, caches: [...derived.caches, ...((await shared?.read(session, caches)) ?? [])], seen };
        });
        onReading(reading);
      } catch (error) {
        if (!ended.aborted) log.warn("could not read the schema", { error: messageOf(error) });
        for (const cache of caches) this.#queue.add(cache);
        this.#asked = true;
        await clock.pause(RETRY_MS, ended);
      }
    } while ((this.#asked || this.#queue.size > 0) && !ended.aborted);
    this.#working = undefined;
  }
}
