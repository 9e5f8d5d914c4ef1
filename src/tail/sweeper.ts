import { setMaxListeners } from "node:events";
import { ALL_KEYS, type SweepScope } from "../mapping/strategy.ts";
import type { AppDefinition } from "../plan/definition.ts";
import type { CacheFault } from "../runtime/api-types.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageWithoutValues } from "../runtime/problem.ts";
import { lookAgainMs, MAX_REPLICA_LAG_MS, type Replicas } from "../source/replicas.ts";
import type { StateStore } from "../store/state.ts";
import { describeTimedOut, type KeySweep, type Swept } from "./app-keys/key-sweep.ts";

const RETRY_MS = 1000;
/** Past this many prefixes, the sweep takes all keys of its cache. */
const MAX_PREFIXES = 1000;

export interface SweepRequest {
  readonly definition: AppDefinition;
  readonly scope: SweepScope;
  /** The token under which the state records the sweep as pending. */
  readonly token: string;
  /** The GTIDs that every replica must have before the last pass. Undefined if replicas are not waited for. */
  readonly visible: string | undefined;
}

export interface SweeperParts {
  readonly keySweep: KeySweep;
  readonly state: StateStore;
  readonly replicas: Replicas;
  readonly clock: Clock;
  readonly log: Log;
}

function scopeOf(prefixes: readonly string[]): SweepScope {
  const distinct = [...new Set(prefixes)];
  return distinct.length <= MAX_PREFIXES ? { kind: "prefixes", prefixes: distinct } : ALL_KEYS;
}

/** One request that does the work of both. */
function merge(older: SweepRequest | undefined, newer: SweepRequest): SweepRequest {
  if (!older) return newer;
  if (older.scope.kind === "all" || newer.scope.kind === "all") return { ...newer, scope: ALL_KEYS };
  return { ...newer, scope: scopeOf([...older.scope.prefixes, ...newer.scope.prefixes]) };
}

/** Flushes app-owned caches during one term. A sweep stays pending in the state until it is done, so a new leader takes it up. */
export class Sweeper {
  readonly #parts: SweeperParts;
  readonly #term: AbortSignal;
  /** The names of the caches that are being swept. */
  readonly #running = new Set<string>();
  /** By cache, the sweep that is to come next. */
  readonly #queued = new Map<string, SweepRequest>();
  /** By cache, the sweep that is repeated once a lagging replica has caught up. */
  readonly #parked = new Map<string, SweepRequest>();
  /** By cache, the last request. Older ones that are repeated run under its definition, and the state holds its token. */
  readonly #latest = new Map<string, SweepRequest>();
  /** By cache, why its last sweep failed. */
  readonly #failures = new Map<string, string>();
  /** By cache, when a pass over all its keys last began. */
  readonly #wholePassAt = new Map<string, number>();

  constructor(parts: SweeperParts, term: AbortSignal) {
    this.#parts = parts;
    this.#term = term;
    // Each cache's sweep listens to it.
    setMaxListeners(0, term);
  }

  /** The caches whose last sweep failed, so that some of their keys may be stale. It is empty once the term is over. */
  get failing(): CacheFault[] {
    return this.#term.aborted ? [] : [...this.#failures].map(([cache, cause]) => ({ cache, cause }));
  }

  /** Has the status tell of a failure at once, and until a sweep of the cache has succeeded. */
  noteFailure(cache: string, cause: string): void {
    if (!this.#failures.has(cache)) this.#failures.set(cache, cause);
  }

  wasSweptAfter(cache: string, time: number): boolean {
    return (this.#wholePassAt.get(cache) ?? Number.NEGATIVE_INFINITY) >= time;
  }

  /** Requests that arrive during a sweep are merged into one more sweep after it. */
  start(request: SweepRequest): void {
    const { name } = request.definition.cache;
    this.#latest.set(name, request);
    this.#queued.set(name, merge(this.#queued.get(name), request));
    if (!this.#running.has(name)) void this.#runQueued(name);
  }

  async #runQueued(name: string): Promise<void> {
    this.#running.add(name);
    for (let request = this.#queued.get(name); request && !this.#term.aborted; request = this.#queued.get(name)) {
      this.#queued.delete(name);
      try {
        const timedOut = await this.#sweep(request);
        if (timedOut.length === 0) this.#failures.delete(name);
        else await this.#retry({ ...request, scope: scopeOf(timedOut) }, describeTimedOut(timedOut));
      } catch (error) {
        await this.#retry(request, messageWithoutValues(error));
      }
    }
    this.#running.delete(name);
  }

  /** Queues what is left of a sweep that has failed, and waits before it is tried. */
  async #retry(request: SweepRequest, cause: string): Promise<void> {
    const { clock, log } = this.#parts;
    const cache = request.definition.cache.name;
    this.#queueBeforeOthers(request);
    this.#failures.set(cache, cause);
    if (!this.#term.aborted) log.warn("sweep failed", { cache, error: cause });
    await clock.pause(RETRY_MS, this.#term);
  }

  /** Makes the first pass, and the second after the cache's `secondDelete`. Gives the keys that must be tried again. */
  async #sweep(request: SweepRequest): Promise<readonly string[]> {
    const { state, replicas, clock, log } = this.#parts;
    const { scope, visible } = request;
    const { definition, token } = this.#latest.get(request.definition.cache.name) ?? request;
    const { name, secondDeleteMs } = definition.cache;
    const first = await this.#pass(definition, scope);
    let second: Swept | undefined;
    if (secondDeleteMs !== undefined) {
      const lagging = visible === undefined ? [] : await replicas.lacking(visible);
      await clock.pause(secondDeleteMs, this.#term);
      // A newer sweep of everything has both its passes still to come, and its first serves as this one's second.
      if (this.#queued.get(name)?.scope.kind === "all") return first.timedOut;
      second = await this.#pass(definition, scope);
      if (lagging.length > 0) {
        void this.#park(request, lagging);
        return second.timedOut;
      }
    }
    const { timedOut } = second ?? first;
    // The state has one record for all sweeps of a cache, and only the last of them may clear it.
    if (timedOut.length > 0 || this.#parked.has(name) || this.#queued.has(name)) return timedOut;
    const outcome = await state.finishSweep(name, token);
    if (outcome === "finished" && scope.kind === "all")
      log.info("swept", { cache: name, keys: first.count + (second?.count ?? 0) });
    return [];
  }

  #pass(definition: AppDefinition, scope: SweepScope): Promise<Swept> {
    const { name } = definition.cache;
    if (scope.kind === "all") this.#wholePassAt.set(name, this.#parts.clock.now());
    const onTimeout = (): void => this.noteFailure(name, "A query ran past mysql.queryTimeout");
    return this.#parts.keySweep.run(definition, scope, { signal: this.#term, onTimeout });
  }

  /** Repeats the sweep once one of the lagging replicas has caught up. It stays pending, and holds up no later sweep. */
  async #park(request: SweepRequest, lagging: readonly string[]): Promise<void> {
    const { replicas, clock } = this.#parts;
    const { name } = request.definition.cache;
    const alreadyWaiting = this.#parked.has(name);
    this.#parked.set(name, merge(this.#parked.get(name), request));
    if (alreadyWaiting) return;

    const allStillLag = async (): Promise<boolean> =>
      (await replicas.lacking(request.visible ?? "", lagging)).length === lagging.length;
    let waitedMs = 0;
    while (waitedMs < MAX_REPLICA_LAG_MS && (await allStillLag())) {
      await clock.pause(lookAgainMs(waitedMs), this.#term);
      if (this.#term.aborted) return;
      waitedMs += lookAgainMs(waitedMs);
    }
    const parked = this.#parked.get(name) ?? request;
    this.#parked.delete(name);
    this.#queueBeforeOthers(waitedMs < MAX_REPLICA_LAG_MS ? parked : { ...parked, visible: undefined });
    if (!this.#running.has(name)) void this.#runQueued(name);
  }

  /** Queues an old request again. A request that is already queued is newer, so it decides which changes replicas must have. */
  #queueBeforeOthers(request: SweepRequest): void {
    const { name } = request.definition.cache;
    const newer = this.#queued.get(name);
    this.#queued.set(name, newer ? merge(request, newer) : request);
  }
}
