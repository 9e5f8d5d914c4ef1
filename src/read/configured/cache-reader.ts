import type { CurrentSnapshot } from "../../database/planner.ts";
import type { Resolved } from "../../plan/resolve.ts";
import type { Log } from "../../runtime/log.ts";
import { hasErrors, messageOf } from "../../runtime/problem.ts";
import { Overloaded } from "../../runtime/semaphore.ts";
import type { EntryKey, EntryStore } from "../../store/entries.ts";
import type { Gate } from "../gate.ts";
import { type Answer, BOUNDED } from "../read.ts";
import type { ReadError } from "../read-error.ts";
import type { Reader } from "../reader.ts";
import { toReadError } from "../to-read-error.ts";
import { type Caller, UNLIMITED_CALLER } from "./caller.ts";
import type { EntryKeys } from "./entry-keys.ts";
import type { HotKeys } from "./hot-keys.ts";
import { bypassIfCallerLeft, QueryFill, type QueryFillParts } from "./query-fill.ts";
import { brokenCache, type ReadRequest } from "./request.ts";

const MAX_PENDING_READS = 50_000;

export interface CacheReaderParts extends QueryFillParts {
  readonly planner: CurrentSnapshot;
  readonly gate: Gate;
  readonly reader: Reader;
  readonly keys: EntryKeys;
  readonly entries: EntryStore;
  readonly hotKeys: HotKeys;
  /** False when changes come from another program, whose head says nothing about MySQL's. */
  readonly headIsMysqls: boolean;
  readonly log: Log;
}

/** Reads the configured caches, and asks MySQL or gives a stale value when the read path has no answer. */
export class CacheReader {
  readonly #parts: CacheReaderParts;
  #inProgress = 0;

  constructor(parts: CacheReaderParts) {
    this.#parts = parts;
  }

  /** A hit in the near cache is given at once, with no promise in between. */
  read(
    request: ReadRequest,
    strong: boolean,
    caller: Caller = UNLIMITED_CALLER,
    now = this.#parts.clock.now(),
  ): Answer | Promise<Answer> {
    const { reader, hotKeys, metrics } = this.#parts;
    hotKeys.count(request);
    const hit = strong
      ? undefined
      : reader.fromMemory({ id: request.id, dependencies: [request.definition], notBefore: BOUNDED }, now);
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
    const { reader, headIsMysqls, clock } = this.#parts;
    // Having heard of every write proves nothing about a result that changes without one.
    if (strong && (!headIsMysqls || request.definition.volatile)) return undefined;
    try {
      const answer = await reader.fetch({
        id: request.id,
        dependencies: [request.definition],
        notBefore: strong ? clock.now() : BOUNDED,
        // Each wait has a limit of its own, and a bypass would only add to the load on MySQL.
        patienceMs: Number.POSITIVE_INFINITY,
        deadline: Number.POSITIVE_INFINITY,
        mayJoin: true,
        locate: () => this.keyOf(request),
        fill: new QueryFill(request, caller, this.#parts),
      });
      return typeof answer === "object" ? answer : undefined;
    } catch (error) {
      return bypassIfCallerLeft(error);
    }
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
