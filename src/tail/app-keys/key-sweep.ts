import { isTimeout } from "../../drivers/mysql/errors.ts";
import { SCAN_COUNT } from "../../drivers/redis/keyspace.ts";
import { keyRefsOf } from "../../mapping/keys.ts";
import type { KeyValues, SweepScope } from "../../mapping/strategy.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import type { RateLimiter } from "../../runtime/rate-limiter.ts";
import type { AnyKeyRef } from "../../store/app-keys.ts";
import { type Actions, type Step, stepAt, stepFor } from "./actions.ts";
import { type FindParts, findKeyRefs, findMissingKeys } from "./find.ts";

/** A rebuild runs a query, so it counts against the rate as this many keys. */
const KEYS_PER_REBUILD = 100;

export interface KeySweepParts extends FindParts {
  readonly actions: Actions;
  /** Counts the keys that are looked at. */
  readonly limiter: RateLimiter;
}

export interface Swept {
  /** How many keys it acted on. */
  readonly count: number;
  /** The keys whose rebuild timed out. They keep their old values. */
  readonly timedOut: readonly string[];
}

/** The sentence is logged, so it names no key. */
export function describeTimedOut({ length }: readonly string[]): string {
  return `The query for ${length === 1 ? "1 key" : `${length} keys`} ran past mysql.queryTimeout`;
}

/** One pass over the keys of an app-owned cache, which repeats the cache's action on each. */
export class KeySweep {
  readonly #parts: KeySweepParts;

  constructor(parts: KeySweepParts) {
    this.#parts = parts;
  }

  /** It goes on past a rebuild that times out, since one slow key must not keep the others stale. Other errors are thrown. */
  async run(definition: AppDefinition, scope: SweepScope, signal?: AbortSignal): Promise<Swept> {
    const { limiter } = this.#parts;
    const inScope = ([key]: AnyKeyRef): boolean =>
      scope.kind === "all" || scope.prefixes.some((prefix) => key.toString().startsWith(prefix));
    let count = 0;
    const timedOut: KeyValues[] = [];
    for await (const found of findKeyRefs(this.#parts, definition)) {
      const refs = found.filter(inScope);
      await limiter.take(SCAN_COUNT, signal);
      timedOut.push(...(await this.#perform(stepAt(definition, refs), signal)));
      count += refs.length;
    }
    // An insert may be among the changes that were not seen.
    for await (const missing of findMissingKeys(this.#parts, definition)) {
      await limiter.take(SCAN_COUNT, signal);
      timedOut.push(...(await this.#perform(stepFor(definition, missing), signal)));
      count += missing.length;
    }
    return { count, timedOut: timedOut.flatMap((values) => keyRefsOf(definition, values).map(([key]) => key)) };
  }

  /** Gives the values of the keys whose rebuild timed out. */
  async #perform(step: Step<AnyKeyRef>, signal?: AbortSignal): Promise<readonly KeyValues[]> {
    if (step.action === "rebuild") await this.#parts.limiter.take(step.values.length * KEYS_PER_REBUILD, signal);
    try {
      await this.#parts.actions.perform(step);
      return [];
    } catch (error) {
      if (step.action !== "rebuild" || !isTimeout(error)) throw error;
      if (step.values.length === 1) return step.values;
      // The failure ended the step part of the way, so each of its keys gets a try of its own.
      const timedOut: KeyValues[] = [];
      for (const values of step.values) timedOut.push(...(await this.#perform({ ...step, values: [values] }, signal)));
      return timedOut;
    }
  }
}
