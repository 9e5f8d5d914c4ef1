import { tenantOf } from "../database/tenant.ts";
import { type Caller, CallerLeft } from "../read/configured/caller.ts";
import type { ReadRequest } from "../read/configured/request.ts";
import { ReadError } from "../read/read-error.ts";
import type { Clock } from "../runtime/clock.ts";
import { Overloaded, Semaphore, type SemaphoreLimits } from "../runtime/semaphore.ts";
import type { Body } from "../store/body.ts";
import { MAX_READS_AT_ONCE, MAX_REPLY_BYTES } from "./listen.ts";
import type { Claim, ReplyBudget } from "./reply-budget.ts";

/** How long a miss may wait for the misses before it in its own batch, unless one query may take longer. */
const MAX_TURN_WAIT_MS = 60_000;
/** To encode and store a value of this size takes milliseconds. Many at once would make every other read wait for them. */
const COSTLY_BYTES = 128 << 10;
const COSTLY_AT_ONCE = 1;

export interface BatchParts {
  readonly budget: ReplyBudget;
  readonly limits: SemaphoreLimits;
  readonly clock: Clock;
}

/**
 * The caller of the reads of one batch or MGET. Its misses go to the pool a few at a time, so that they take no more
 * places in the pool's queue than the pool has connections. Once its values are known to be too large, or it is closed,
 * the reads that have not begun their work are called off.
 */
export class ReadBatch implements Caller {
  readonly #parts: BatchParts;
  readonly #maxBytes: number;
  #turns: Semaphore | undefined;
  /** The caches for which a query was refused or timed out. Their other misses would only wait to meet the same. */
  readonly #failing = new Set<string>();
  /** The size of each large value that Redis has announced, by the request's id. */
  readonly #announced = new Map<string, number>();
  #announcedBytes = 0;
  #heldBytes = 0;
  #state: "open" | "too-large" | "closed" = "open";

  /** A batch whose reply has no values, as for EXISTS, cannot be too large. */
  constructor(parts: BatchParts, reply: "values" | "no-values" = "values") {
    this.#maxBytes = reply === "values" ? MAX_REPLY_BYTES : Number.POSITIVE_INFINITY;
    this.#parts = parts;
  }

  expect(request: ReadRequest, bytes: number): void {
    this.#announcedBytes += bytes - (this.#announced.get(request.id) ?? 0);
    this.#announced.set(request.id, bytes);
    if (this.#announcedBytes > this.#maxBytes) this.#state = "too-large";
    if (this.#state !== "open") throw new CallerLeft();
    this.#parts.budget.expect(request, bytes);
  }

  async inTurn<T>({ definition }: ReadRequest, work: () => Promise<T>): Promise<T> {
    const { name } = definition.cache;
    if (this.#state !== "open") throw new CallerLeft();
    this.#turns ??= this.#newTurns();
    return this.#turns.run(async () => {
      if (this.#state !== "open") throw new CallerLeft();
      if (this.#failing.has(name)) throw new Overloaded(`Other queries of "${name}" in this batch got no answer`);
      try {
        return await work();
      } catch (error) {
        if (error instanceof ReadError && ["overloaded", "query-timeout"].includes(error.code)) this.#failing.add(name);
        throw error;
      }
    }, tenantOf(definition));
  }

  /** Counts a value of the reply, in the batch and in `claim`. */
  hold(body: Body, claim: Claim): Body {
    this.#heldBytes += body.length;
    if (body.length > COSTLY_BYTES) this.#turns?.resize(COSTLY_AT_ONCE);
    if (this.#heldBytes > this.#maxBytes) this.#state = "too-large";
    this.requireFit();
    return claim.hold(body);
  }

  /** Throws the refusal of the whole batch, if its values are too large. */
  requireFit(): void {
    if (this.#state !== "too-large") return;
    throw new ReadError("result-too-large", `The values have more than ${MAX_REPLY_BYTES} bytes. Ask for fewer.`);
  }

  close(): void {
    this.#state = "closed";
  }

  #newTurns(): Semaphore {
    const { limits, clock } = this.#parts;
    const queryTimeoutMs = Math.max(MAX_TURN_WAIT_MS, limits.queryTimeoutMs);
    return new Semaphore({ ...limits, queueLimit: MAX_READS_AT_ONCE, queryTimeoutMs }, "MySQL", clock);
  }
}
