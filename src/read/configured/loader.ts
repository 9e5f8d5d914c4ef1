import { ResultTooLarge } from "../../database/json-result.ts";
import { tenantOf } from "../../database/tenant.ts";
import { selectValue, type Value } from "../../database/value.ts";
import type { Pool } from "../../drivers/mysql/pool.ts";
import { type Identity, sameRun } from "../../drivers/mysql/session.ts";
import type { Clock } from "../../runtime/clock.ts";
import { LargeResults } from "../../runtime/large-results.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import { Semaphore, type SemaphoreLimits } from "../../runtime/semaphore.ts";
import { requireWritable } from "../../source/head.ts";
import type { Replicas, Tailed } from "../../source/replicas.ts";
import { type Body, toBody } from "../../store/body.ts";
import type { Answer } from "../read.ts";
import { ReadError } from "../read-error.ts";
import { toReadError } from "../to-read-error.ts";
import { KeyQueue } from "./key-queue.ts";
import { fetchValue } from "./origin.ts";
import type { ReadRequest } from "./request.ts";

export interface Loaded {
  readonly body: Body;
  readonly empty: boolean;
  /** The primary whose rows these are. They may be stored only if the tailer follows it. Undefined for an origin. */
  readonly server: Identity | undefined;
}

export interface LoaderParts {
  readonly pool: Pool;
  readonly replicas: Replicas;
  /** Requests to origins have the same limits as queries, and a count of their own. */
  readonly limits: SemaphoreLimits;
  readonly clock: Clock;
  readonly metrics: Metrics;
}

/**
 * Called just before a fill's query starts, to make sure of its lease. Says where a value that is to be stored may come
 * from, or gives undefined if the fill has lost its lease. `waited` tells whether another query of the key came first.
 */
export type BeforeFill = (waited: boolean) => Promise<Tailed | undefined>;

/** Gets values from MySQL or from origins. Each key has one query at a time, whoever asks. */
export class Loader {
  readonly #parts: LoaderParts;
  readonly #originSlots: Semaphore;
  readonly #largeBodies: LargeResults;
  readonly #queue = new KeyQueue<BeforeFill | "bypass", Loaded | undefined>();

  constructor(parts: LoaderParts) {
    this.#parts = parts;
    this.#originSlots = new Semaphore(parts.limits, "the origins", parts.clock);
    this.#largeBodies = new LargeResults("the origins", parts.limits.queryTimeoutMs, parts.clock);
  }

  /** Answers a read that the cache cannot. Nothing is stored. */
  async bypass(request: ReadRequest): Promise<Answer> {
    return { outcome: "bypass", body: (await this.load(request)).body };
  }

  /** Gives the result of a query that begins after this call, on the primary. */
  async load(request: ReadRequest): Promise<Loaded> {
    // Only a fill's query is ever called off.
    return (await this.#join(request, "bypass")) as Loaded;
  }

  /**
   * Gives the result of a query that begins after this call, or undefined if `before` called the query off. When fills
   * share a query, only the last one's `before` is called, since its lease has replaced those of the others.
   */
  fill(request: ReadRequest, before: BeforeFill): Promise<Loaded | undefined> {
    return this.#join(request, before);
  }

  #join(request: ReadRequest, waiter: BeforeFill | "bypass"): Promise<Loaded | undefined> {
    return this.#queue.join(request.id, waiter, async (waiters, waited) => {
      const before = waiters.findLast((each) => each !== "bypass");
      const tailed = await before?.(waited);
      // A replica is only known to have what one fill's lease requires, which may be too old for the other waiters.
      // So a shared query runs on the primary.
      if (!before || waiters.length > 1) return this.#load(request, undefined);
      return tailed && this.#load(request, tailed);
    });
  }

  async #load(request: ReadRequest, tailed: Tailed | undefined): Promise<Loaded> {
    try {
      const { json, empty, server } = await this.#query(request, tailed);
      return { body: toBody(json), empty, server };
    } catch (error) {
      if (!(error instanceof ResultTooLarge)) throw toReadError(error);
      const one = error.limit === "rows" && request.definition.cache.result === "row";
      throw new ReadError(
        "result-too-large",
        `${error.message}. ${one ? 'Say "result: rows", or add LIMIT 1' : "Narrow the query"}.`,
      );
    }
  }

  async #query(
    { definition, values }: ReadRequest,
    tailed: Tailed | undefined,
  ): Promise<Value & { server?: Identity }> {
    const { pool, replicas, limits, clock, metrics } = this.#parts;
    const { origin } = definition.cache;
    const tenant = tenantOf(definition);
    if (origin) {
      const ask = (takeTurn: () => Promise<void>): Promise<Value> =>
        fetchValue(origin, values, limits.queryTimeoutMs, takeTurn, clock);
      return this.#originSlots.run(() => this.#largeBodies.during(ask, tenant), tenant);
    }
    if (tailed && replicas.names.length > 0) {
      const value = await replicas.fill(tailed, (session) => selectValue(session, definition, values), tenant);
      metrics.replicaFills.inc({ outcome: value ? "replica" : "primary" });
      if (value) return { ...value, server: tailed.server };
    }
    return pool.use(async (session) => {
      // No checkpoint vouches for this answer, so the server itself must: a demoted primary has old rows.
      if (!tailed || !sameRun(session.identity, tailed.server)) await requireWritable(session);
      const { json, empty } = await selectValue(session, definition, values);
      return { json, empty, server: session.identity };
    }, tenant);
  }
}
