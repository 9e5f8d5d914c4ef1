import { patternOf } from "../../mapping/keys.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import { Doubling } from "../../runtime/backoff.ts";
import { messageWithoutValues } from "../../runtime/problem.ts";
import { Signal } from "../../runtime/signal.ts";
import type { Voucher } from "../../store/names.ts";
import { hasSpellings, hasText } from "../app-keys/folded-names.ts";
import { Doubts } from "./doubts.ts";
import { Spellings, type SpellingsParts } from "./spellings.ts";
import { Suspects, type SuspectsParts } from "./suspects.ts";

/** A pass over all keys begins this long after a gap, since gaps come in bursts and a sweep may come too. */
const MAKE_UP_AFTER_MS = 1000;
/** A pass that has failed begins again from the start, so the wait doubles up to this. */
const LONGEST_WAIT_MS = 60_000;
const EVICTING_PASS_EVERY_MS = 600_000;
const IDLE_MS = 60_000;

export interface CacheWatchParts extends SpellingsParts, Omit<SuspectsParts, "onOverflow"> {
  /** Whether a sweep of all the cache's keys has begun after this time. */
  readonly wasSweptAfter: (cache: string, time: number) => boolean;
}

/** A refused or broken cache has no query to compare with. */
export function isMended({ cache, select }: AppDefinition): boolean {
  return cache.action === "rebuild" && select !== undefined;
}

/** A sweep finds the other spellings of a prefix by itself. */
export function isRespelled(definition: AppDefinition): boolean {
  return !definition.cache.prefix && hasSpellings(definition);
}

/** Whether cachetail wants to hear of the writes to the cache's keys. */
export function isTracked(definition: AppDefinition): boolean {
  return isMended(definition) || (isRespelled(definition) && hasText(definition, definition.cache.key));
}

/** All that one term of the tailer does about other programs' writes to one cache. */
export class CacheWatch {
  /** A reload may replace it by one with the same id. */
  definition: AppDefinition;
  readonly spellings: Spellings | undefined;
  readonly #suspects: Suspects | undefined;
  readonly #doubts: Doubts | undefined;
  readonly #parts: CacheWatchParts;
  readonly #pattern: RegExp;
  readonly #ended = new AbortController();
  readonly #gaps: Signal;
  /** When the last gap ended that has not been made up for. */
  #gapEndedAt: number | undefined;
  #makeUpFault: string | undefined;
  #evictingSince: number | undefined;

  constructor(definition: AppDefinition, parts: CacheWatchParts) {
    const current = (): AppDefinition => this.definition;
    const onOverflow = (): void => this.noteGapEnded();
    this.definition = definition;
    this.#parts = parts;
    this.#pattern = patternOf(definition, definition.cache.key).exact;
    this.#gaps = new Signal(parts.clock);
    this.spellings = isRespelled(definition) ? new Spellings(current, parts) : undefined;
    const suspects = isMended(definition) ? new Suspects(current, { ...parts, onOverflow }) : undefined;
    this.#suspects = suspects;
    this.#doubts = suspects && new Doubts((key) => suspects.checkOnce([key]), parts.clock);
    const { signal } = this.#ended;
    void this.spellings?.run(signal);
    void this.#suspects?.run(signal);
    void this.#doubts?.run(signal);
    if (suspects) void this.#makeUp(suspects, signal);
  }

  get troubles(): string[] {
    const spellingFault = this.spellings?.fault;
    return [
      ...(this.#suspects?.troubles ?? []),
      ...(spellingFault ? [`Keys that spell a row otherwise may be stale: ${spellingFault}`] : []),
      ...(this.#makeUpFault
        ? [`Its keys could not all be checked, and that is being tried again: ${this.#makeUpFault}`]
        : []),
    ];
  }

  noteWrite(key: string): void {
    if (!this.#pattern.test(key)) return;
    this.spellings?.noteWrite(key);
    this.#suspects?.noteWrite(key);
  }

  noteVoucher({ key, isBySize }: Voucher): void {
    if (!this.#pattern.test(key)) return;
    // With no room for the doubt, the write stays a suspect.
    if (!isBySize || this.#doubts?.add(key)) this.#suspects?.noteVoucher(key);
  }

  /** Call this when every write is being heard of again. */
  noteGapEnded(): void {
    this.#gapEndedAt = this.#parts.clock.now();
    this.#gaps.notify();
  }

  /**
   * Redis may have evicted the digests of a hash, without which a deleted field is not noticed. So all fields are compared
   * once evictions have ended, and now and then while they last.
   */
  followEvictions(isEvicting: boolean): void {
    const now = this.#parts.clock.now();
    if (isEvicting && this.definition.cache.field) this.#evictingSince ??= now;
    if (this.#evictingSince === undefined || (isEvicting && now - this.#evictingSince < EVICTING_PASS_EVERY_MS)) return;
    this.#evictingSince = undefined;
    this.noteGapEnded();
  }

  close(): void {
    this.#ended.abort();
    this.#gaps.notify();
  }

  async #makeUp(suspects: Suspects, ended: AbortSignal): Promise<void> {
    const { wasSweptAfter, clock, log } = this.#parts;
    const waits = new Doubling(MAKE_UP_AFTER_MS, LONGEST_WAIT_MS);
    while (!ended.aborted) {
      await this.#gaps.wait(IDLE_MS);
      if (this.#makeUpFault === undefined) waits.reset();
      await clock.pause(waits.next(), ended);
      const [{ name: cache, sweep }, gapEndedAt] = [this.definition.cache, this.#gapEndedAt];
      this.#gapEndedAt = undefined;
      if (gapEndedAt === undefined || !sweep || wasSweptAfter(cache, gapEndedAt) || ended.aborted) {
        this.#makeUpFault = undefined;
        continue;
      }
      try {
        await suspects.checkAll(ended);
        this.#makeUpFault = undefined;
        log.info("checked all keys", { cache });
      } catch (error) {
        this.#makeUpFault = messageWithoutValues(error);
        if (!ended.aborted) log.warn("could not check all keys", { cache, error: this.#makeUpFault });
        this.noteGapEnded();
      }
    }
  }
}
