import type { CurrentSnapshot } from "../database/planner.ts";
import type { Resolved } from "../plan/resolve.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Metrics } from "../runtime/metrics.ts";
import { hasErrors, messageOf } from "../runtime/problem.ts";
import { Overloaded } from "../runtime/semaphore.ts";
import type { EntryKey, EntryStore } from "../store/entries.ts";
import { type Caller, UNLIMITED_CALLER } from "./caller.ts";
import type { EntryKeys } from "./configured/entry-keys.ts";
import type { HotKeys } from "./configured/hot-keys.ts";
import type { Loader } from "./configured/loader.ts";
import type { Answer, ReadRequest } from "./configured/request.ts";
import { brokenCache } from "./configured/request.ts";
import type { Filler } from "./filler.ts";
import type { Flights } from "./flights.ts";
import type { Gate } from "./gate.ts";
import type { NearCache } from "./near-cache.ts";
import type { ReadError } from "./read-error.ts";
import { toReadError } from "./to-read-error.ts";

const MAX_PENDING_READS = 50_000;

export interface ReaderParts {
  readonly planner: CurrentSnapshot;
  readonly gate: Gate;
  /** Undefined when the config turns it off. */
  readonly near: NearCache | undefined;
  readonly flights: Flights<Answer | undefined>;
  readonly keys: EntryKeys;
  readonly filler: Filler;
  readonly loader: Loader;
  readonly entries: EntryStore;
  readonly hotKeys: HotKeys;
  /** False when changes come from another program, whose head says nothing about MySQL's. */
  readonly headIsMysqls: boolean;
  readonly clock: Clock;
  readonly metrics: Metrics;
  readonly log: Log;
}

/** The read path: gate, near cache, flight; or a bypass when the cache cannot be trusted. */
export class Reader {
  readonly #parts: ReaderParts;
  #inProgress = 0;

  constructor(parts: ReaderParts) {
    this.#parts = parts;
  }

  /** A hit in the near cache is given at once, with no promise in between. */
  read(request: ReadRequest, strong: boolean, caller: Caller = UNLIMITED_CALLER): Answer | Promise<Answer> {
    const { gate, near, hotKeys, clock, metrics } = this.#parts;
    const now = clock.now();
    hotKeys.count(request);
    const hit = strong ? undefined : near?.get(request, gate, now);
    if (!hit) return this.#readAndCount(request, strong, caller);
    metrics.countRead(request.definition.cache.name, "hit");
    return hit;
  }

  /** Fills the entry if it is missing. It counts as no read, and never bypasses. */
  async prefetch(request: ReadRequest): Promise<void> {
    await this.#fromCache(request, false, UNLIMITED_CALLER);
  }

  /** Where the request's value lies. Undefined if the tailer was not last heard to cover its definition. */
  keyOf(request: ReadRequest): EntryKey | Promise<EntryKey> | undefined {
    const { gate, keys } = this.#parts;
    const coverage = gate.coverage(0).of(request.definition);
    return coverage && keys.of(request, coverage.space);
  }

  async #readAndCount(request: ReadRequest, strong: boolean, caller: Caller): Promise<Answer> {
    const { name } = request.definition.cache;
    let answer: Answer | undefined;
    this.#inProgress++;
    try {
      if (this.#inProgress > MAX_PENDING_READS) throw new Overloaded(`${MAX_PENDING_READS} reads are already waiting`);
      answer = (await this.#fromCache(request, strong, caller)) ?? (await this.#withoutCache(request, strong, caller));
    } catch (thrown) {
      const error = toReadError(thrown);
      answer = strong ? undefined : await this.#staleInsteadOf(error, request);
      if (!answer) throw withCause(error, this.#parts.planner.current.plan.resolved(name));
    } finally {
      this.#inProgress--;
      this.#parts.metrics.countRead(name, answer?.outcome ?? "error");
    }
    return answer;
  }

  /** Gives undefined when the read must bypass. */
  async #fromCache(request: ReadRequest, strong: boolean, caller: Caller): Promise<Answer | undefined> {
    const { planner, gate, near, flights, filler, headIsMysqls, clock } = this.#parts;
    // Having heard of every write proves nothing about a result that changes without one.
    if (!gate.verified || (strong && (!headIsMysqls || request.definition.volatile))) return undefined;
    const found = this.keyOf(request);
    const key = found instanceof Promise ? await found : found;
    if (!key) return undefined;
    const head = strong ? await gate.passedHead() : undefined;

    // From here to the flight there is no await, or a rollback's older checkpoint could arrive after the check.
    const { definition, bucket } = key;
    const view = gate.views[bucket];
    const generation = strong
      ? head && gate.generationAt(head, definition, bucket)
      : gate.trustedGeneration(definition, bucket, clock.now());
    if (!view || generation === undefined || gate.coverage(bucket).of(definition)?.space !== key.space)
      return undefined;
    const keep = (answer: Answer | undefined): void => {
      if (answer) near?.set(request, key, generation, answer);
    };
    const now = clock.now();
    const hit = near?.get(request, gate, now);
    if (hit) return hit;
    const { volatile, cache } = request.definition;
    if (!volatile || cache.ttlIsGiven) return flights.join(key, () => filler.fly(request, key, view, caller), keep);

    const boundMs = planner.current.config.maxStalenessMs + cache.invalidateEveryMs;
    const answer = await flights.join(key, () => filler.flyWithoutRedis(request, view, caller, boundMs), keep);
    // A slow flight may have begun too long before this read.
    return answer?.until !== undefined && answer.until > now ? answer : undefined;
  }

  async #withoutCache(request: ReadRequest, strong: boolean, caller: Caller): Promise<Answer> {
    const { gate, loader } = this.#parts;
    if (!strong && request.definition.cache.whenBehind === "stale" && !gate.verified) {
      const stale = await this.#stale(request, 0);
      if (stale) return stale;
    }
    return caller.inTurn(request, () => loader.bypass(request));
  }

  /** A value in Redis was right when the proxy was last verified, so `staleIfError` counts from then. */
  async #staleInsteadOf(error: ReadError, request: ReadRequest): Promise<Answer | undefined> {
    const { staleIfErrorMs } = request.definition.cache;
    const sourceFailed = error.status > 500;
    return sourceFailed && this.#parts.gate.sinceVerifiedMs <= staleIfErrorMs
      ? this.#stale(request, staleIfErrorMs)
      : undefined;
  }

  /** What Redis holds, if it expired no longer ago than `pastMs` and no rollback can have brought it back. */
  async #stale(request: ReadRequest, pastMs: number): Promise<Answer | undefined> {
    const { gate, entries, log } = this.#parts;
    try {
      const key = await this.keyOf(request);
      const floor = key && gate.floor(key.bucket);
      const stored = floor && (await entries.peek(key, floor));
      return stored && stored.leftMs > -pastMs ? { outcome: "stale", body: stored.body } : undefined;
    } catch (error) {
      log.warn("no stale answer could be read", { cache: request.definition.cache.name, error: messageOf(error) });
      return undefined;
    }
  }
}

/** A query that MySQL refuses because its cache is broken fails with what is wrong with the cache. */
function withCause(error: ReadError, resolved: Resolved | undefined): ReadError {
  const isBroken = error.code === "query-failed" && resolved && hasErrors(resolved.problems);
  return isBroken ? brokenCache(resolved) : error;
}
