import { tenantOf } from "../../database/tenant.ts";
import { sameRun } from "../../drivers/mysql/session.ts";
import type { ServedDefinition } from "../../plan/definition.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import type { Tenant } from "../../runtime/semaphore.ts";
import { type Body, fingerprintOf, toBody } from "../../store/body.ts";
import { graceMs } from "../../store/entries.ts";
import type { HeldLease } from "../held-lease.ts";
import type { Answer, Fill, Filling, RedisUse } from "../read.ts";
import { type Caller, CallerLeft } from "./caller.ts";
import type { FillLocks } from "./fill-locks.ts";
import type { Loader } from "./loader.ts";
import type { ReadRequest } from "./request.ts";

/** What the query itself would give for a key that has no rows. */
const ABSENT: Readonly<Record<"row" | "rows", Answer>> = {
  row: { outcome: "hit", body: toBody(undefined) },
  rows: { outcome: "hit", body: toBody("[]") },
};

export interface QueryFillParts {
  readonly loader: Loader;
  readonly locks: FillLocks;
  readonly maxStalenessMs: number;
  readonly clock: Clock;
  readonly metrics: Metrics;
}

/** Fills one key of a configured cache, from its query or its origin. */
export class QueryFill implements Fill, RedisUse {
  readonly cache: string;
  readonly redis: RedisUse | undefined;
  readonly #request: ReadRequest;
  readonly #caller: Caller;
  readonly #parts: QueryFillParts;
  readonly #lockDeadline: number;

  constructor(request: ReadRequest, caller: Caller, parts: QueryFillParts) {
    const { cache, volatile } = request.definition;
    this.cache = cache.name;
    // Such a result may be used for `maxStaleness`, counted from before its query. Redis could not keep that bound,
    // because it counts an entry's life from the save, and a save can arrive late.
    this.redis = volatile && !cache.ttlIsGiven ? undefined : this;
    this.#request = request;
    this.#caller = caller;
    this.#parts = parts;
    this.#lockDeadline = parts.clock.now() + cache.lockWaitMs;
  }

  /** A lease is not renewed while its fill waits for its turn in a batch, since there can be a thousand such fills. */
  run(filling: Filling): Promise<Answer | "revoked" | undefined> {
    const { lease } = filling;
    const fill = (): Promise<Answer | "revoked" | undefined> =>
      lease ? this.#fillUnderLease(filling, lease) : this.#fillMemory(filling);
    return this.#caller.inTurn(this.#request, fill).catch(bypassIfCallerLeft);
  }

  fingerprintOf(body: Body): number {
    return fingerprintOf(body);
  }

  expectLarge(bytes: number): Tenant {
    this.#caller.expect(this.#request, bytes);
    return tenantOf(this.#request.definition);
  }

  /**
   * A busy lock may be that of a slow fill. If it is another program's, the lease's holder gives up, and then this
   * flight gets the lease with no time left to wait.
   */
  async whileLeased(): Promise<void> {
    const lock = await this.#parts.locks.take(this.#request, "read", this.#lockDeadline);
    if (lock.kind === "held") await lock.release();
  }

  absent(): Answer {
    this.#parts.metrics.bloomRejections.inc({ cache: this.cache });
    return ABSENT[this.#request.definition.cache.result];
  }

  async #fillUnderLease({ view, keep }: Filling, lease: HeldLease): Promise<Answer | "revoked" | undefined> {
    const { loader, locks } = this.#parts;
    const { definition } = this.#request;
    const { server, group, systemZone } = view.checkpoint;
    lease.keepAlive();
    const lock = await locks.take(this.#request, "write", this.#lockDeadline);
    let saves = false;
    try {
      if (lock.kind === "busy") return undefined;
      const loaded = await loader.fill(this.#request, async (waited) => {
        // During any wait the entry may have been invalidated, and a query under that lease would be in vain.
        const inDoubt = waited || lock.kind === "held" || lease.old;
        saves = !inDoubt || (await lease.retake(view.position));
        return saves ? { server, group, systemZone, visible: lease.visible } : undefined;
      });
      if (!loaded) return "revoked";
      const { body, empty } = loaded;
      if (loaded.server && !sameRun(loaded.server, server)) return { outcome: "bypass", body };
      if (!saves) return { outcome: "miss", body };
      const keepMs = Math.max(empty ? 0 : graceMs(definition), definition.cache.staleIfErrorMs);
      return await keep({ body, lifeMs: lifeMsOf(definition, empty), keepMs });
    } finally {
      // Those who wait for the lock must find the lease free.
      lease.release();
      if (lock.kind === "held") await lock.release();
    }
  }

  async #fillMemory({ view, keep }: Filling): Promise<Answer | undefined> {
    const { loader, maxStalenessMs, clock } = this.#parts;
    const { definition } = this.#request;
    const since = clock.now();
    const { body, empty, server } = await loader.load(this.#request);
    if (!server || !sameRun(server, view.checkpoint.server)) return undefined;
    const lifeMs = Math.min(maxStalenessMs + definition.cache.invalidateEveryMs, lifeMsOf(definition, empty));
    return keep({ body, lifeMs, since });
  }
}

/** A volatile query's row can also appear with no write. So its `ttl` bounds "no such row" too, unless `emptyTtl` is set. */
function lifeMsOf({ cache, volatile }: ServedDefinition, empty: boolean): number {
  if (!empty) return cache.ttlMs;
  return volatile && !cache.emptyTtlIsGiven ? Math.min(cache.ttlMs, cache.emptyTtlMs) : cache.emptyTtlMs;
}

/**
 * Other callers may have joined a flight, and must not get the error of the caller who began it. So all of them bypass,
 * and that caller's bypass then throws again.
 */
export function bypassIfCallerLeft(error: unknown): undefined {
  if (error instanceof CallerLeft) return undefined;
  throw error;
}
