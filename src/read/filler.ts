import { sameRun } from "../drivers/mysql/session.ts";
import type { ServedDefinition } from "../plan/definition.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Metrics } from "../runtime/metrics.ts";
import { messageOf } from "../runtime/problem.ts";
import type { Random } from "../runtime/random.ts";
import { toBody } from "../store/body.ts";
import { type EntryKey, type EntryStore, graceMs, type Lease } from "../store/entries.ts";
import { type Caller, CallerLeft } from "./caller.ts";
import type { FillLocks } from "./configured/fill-locks.ts";
import type { Loader } from "./configured/loader.ts";
import type { Answer, ReadRequest } from "./configured/request.ts";
import type { TailerView } from "./gate.ts";
import { HeldLease } from "./held-lease.ts";
import { withJitter } from "./jitter.ts";
import type { LargeValues } from "./large-values.ts";
import type { WasteCounter } from "./waste.ts";

const FIRST_POLL_MS = 2;
const LAST_POLL_MS = 50;
/** What the query itself would give for a key that has no rows. */
const ABSENT: Readonly<Record<"row" | "rows", Answer>> = {
  row: { outcome: "hit", body: toBody(undefined) },
  rows: { outcome: "hit", body: toBody("[]") },
};

export interface FillerParts {
  readonly entries: EntryStore;
  readonly largeValues: LargeValues;
  readonly loader: Loader;
  readonly locks: FillLocks;
  readonly waste: WasteCounter;
  /** How long a flight waits for another process's fill. */
  readonly waitMs: number;
  readonly clock: Clock;
  readonly random: Random;
  readonly log: Log;
  readonly metrics: Metrics;
}

/** What one flight does: read Redis, and fill the entry or wait for whoever does. */
export class Filler {
  readonly #parts: FillerParts;

  constructor(parts: FillerParts) {
    this.#parts = parts;
  }

  /** Gives undefined when the read must bypass. `view` is what the gate knew when it admitted the read. */
  fly(request: ReadRequest, key: EntryKey, view: TailerView, caller: Caller): Promise<Answer | undefined> {
    return this.#fly(request, key, view, caller).catch(bypassIfCallerLeft);
  }

  /**
   * Runs a volatile query for the near cache alone. The result may be used for `boundMs`, counted from before the query.
   * Redis could not keep that bound, because it counts an entry's life from the save, and a save can arrive late.
   *
   * No lease is needed: a broadcast that names the key unregisters the flight, and the near cache then takes nothing.
   */
  async flyWithoutRedis(
    request: ReadRequest,
    view: TailerView,
    caller: Caller,
    boundMs: number,
  ): Promise<Answer | undefined> {
    const { loader, clock, random } = this.#parts;
    const startedAt = clock.now();
    const loaded = await caller.inTurn(request, () => loader.load(request)).catch(bypassIfCallerLeft);
    if (!loaded?.server || !sameRun(loaded.server, view.checkpoint.server)) return undefined;
    const lifeMs = Math.min(boundMs, lifeMsOf(request.definition, loaded.empty));
    return { outcome: "miss", body: loaded.body, until: startedAt + withJitter(lifeMs, random) };
  }

  async #fly(request: ReadRequest, key: EntryKey, view: TailerView, caller: Caller): Promise<Answer | undefined> {
    const { largeValues, locks, waste, waitMs, clock, metrics } = this.#parts;
    const { name, lockWaitMs, result } = request.definition.cache;
    const startedAt = clock.now();
    let pollMs = FIRST_POLL_MS;
    do {
      const found = await largeValues.read(request, key, view.position, caller);
      switch (found.outcome) {
        case "hit":
          waste.noteHit(request, found.body, found.until);
          return found;
        case "absent":
          metrics.bloomRejections.inc({ cache: name });
          return ABSENT[result];
        case "expired":
          if (found.lease) this.#refresh(request, found.lease, view, caller);
          return { outcome: "hit", body: found.body };
        case "leased": {
          const answer = await this.#fillInTurn(request, found.lease, view, caller, startedAt + lockWaitMs);
          if (answer !== "revoked") return answer;
          break;
        }
        case "wait": {
          // A busy lock may be that of a slow fill. If it is another program's, the lease's holder gives up, and then
          // this flight gets the lease with no time left to wait.
          const lock = await locks.take(request, "read", startedAt + lockWaitMs);
          if (lock.kind === "held") await lock.release();
          await clock.pause(pollMs);
          break;
        }
        case "behind":
          return undefined;
      }
      pollMs = Math.min(pollMs * 2, LAST_POLL_MS);
    } while (clock.now() < startedAt + waitMs);
    return undefined;
  }

  /** Fills an entry behind an answer that was logically expired. */
  #refresh(request: ReadRequest, lease: Lease, view: TailerView, caller: Caller): void {
    const { clock, metrics, log } = this.#parts;
    const { name: cache, lockWaitMs } = request.definition.cache;
    metrics.refreshes.inc({ cache });
    this.#fillInTurn(request, lease, view, caller, clock.now() + lockWaitMs).catch((error: Error) => {
      if (!(error instanceof CallerLeft)) log.warn("refresh failed", { cache, error: messageOf(error.cause ?? error) });
    });
  }

  /** A lease is not renewed while its fill waits for its turn in a batch, since there can be a thousand such fills. */
  async #fillInTurn(
    request: ReadRequest,
    granted: Lease,
    view: TailerView,
    caller: Caller,
    lockDeadline: number,
  ): Promise<Answer | "revoked" | undefined> {
    const lease = new HeldLease(granted, this.#parts.entries, this.#parts.clock);
    try {
      return await caller.inTurn(request, () => this.#fill(request, lease, view, lockDeadline));
    } finally {
      lease.release();
    }
  }

  /**
   * Runs the query and stores its result. The lease exists before the query starts. Otherwise:
   *   proxy   reads price 10
   *   tailer  sees price 12, finds nothing to delete
   *   proxy   stores 10, wrong until it expires
   */
  async #fill(
    request: ReadRequest,
    lease: HeldLease,
    view: TailerView,
    lockDeadline: number,
  ): Promise<Answer | "revoked" | undefined> {
    const { loader, locks, waste, clock, random, metrics } = this.#parts;
    const { name, staleIfErrorMs } = request.definition.cache;
    const { server, group } = view.checkpoint;
    lease.keepAlive();
    const lock = await locks.take(request, "write", lockDeadline);
    let saves = false;
    try {
      if (lock.kind === "busy") return undefined;
      const loaded = await loader.fill(request, async (waited) => {
        // During any wait the entry may have been invalidated, and a query under that lease would be in vain.
        const inDoubt = waited || lock.kind === "held" || lease.old;
        saves = !inDoubt || (await lease.retake(view.position));
        return saves ? { server, group, visible: lease.visible } : undefined;
      });
      if (!loaded) return "revoked";
      const { body, empty } = loaded;
      if (loaded.server && !sameRun(loaded.server, server)) return { outcome: "bypass", body };
      if (!saves) return { outcome: "miss", body };

      const lifeMs = withJitter(lifeMsOf(request.definition, empty), random);
      const until = clock.now() + lifeMs;
      const keepMs = Math.max(empty ? 0 : graceMs(request.definition), staleIfErrorMs);
      const saved = await lease.save(body, lifeMs, keepMs);
      if (saved) metrics.countFill(name, saved);
      if (saved === "stored") waste.noteFill(request, body, until);
      return { outcome: "miss", body, until: saved === "stored" ? until : undefined };
    } finally {
      // Those who wait for the lock must find the lease free.
      lease.release();
      if (lock.kind === "held") await lock.release();
    }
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
function bypassIfCallerLeft(error: unknown): undefined {
  if (error instanceof CallerLeft) return undefined;
  throw error;
}
