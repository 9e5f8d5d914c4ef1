import { withAnyEnd } from "../../config/template.ts";
import type { CurrentSnapshot } from "../../database/planner.ts";
import type { Weights } from "../../database/weights.ts";
import { isTimeout } from "../../drivers/mysql/errors.ts";
import { SCAN_COUNT } from "../../drivers/redis/keyspace.ts";
import { keyRefsOf } from "../../mapping/keys.ts";
import type { KeyValues, SweepScope } from "../../mapping/strategy.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import type { RateLimiter } from "../../runtime/rate-limiter.ts";
import type { AnyKeyRef } from "../../store/app-keys.ts";
import { type Actions, type Step, stepAt, stepFor } from "./actions.ts";
import { type FindParts, findKeyRefs, findMissingKeys } from "./find.ts";
import { foldedNames, hasText } from "./folded-names.ts";
import { belongsToAnother } from "./ownership.ts";

/** A rebuild runs a query, so it counts against the rate as this many keys. */
const KEYS_PER_REBUILD = 100;

export interface KeySweepParts extends FindParts {
  readonly planner: CurrentSnapshot;
  readonly actions: Actions;
  readonly weights: Weights;
  /** Counts the keys that are looked at. */
  readonly limiter: RateLimiter;
}

export interface SweepOptions {
  readonly signal?: AbortSignal;
  /** Called as soon as a rebuild has timed out. */
  readonly onTimeout?: () => void;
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
  async run(definition: AppDefinition, scope: SweepScope, { signal, onTimeout }: SweepOptions = {}): Promise<Swept> {
    const { planner, limiter } = this.#parts;
    // Another cache's key that is deleted is only filled or brought back. One that a rebuild removes would stay missing.
    const isOwn = (ref: AnyKeyRef): boolean =>
      definition.cache.action !== "rebuild" || !belongsToAnother(planner.current.plan, definition, ref);
    const keepInScope = await this.#filterFor(definition, scope);
    let count = 0;
    const timedOut: KeyValues[] = [];
    for await (const found of findKeyRefs(this.#parts, definition)) {
      const refs = await keepInScope(found.filter(isOwn));
      await limiter.take(SCAN_COUNT, signal);
      timedOut.push(...(await this.#perform(stepAt(definition, refs), { signal, onTimeout })));
      count += refs.length;
    }
    // An insert may be among the changes that were not seen.
    for await (const missing of findMissingKeys(this.#parts, definition)) {
      await limiter.take(SCAN_COUNT, signal);
      timedOut.push(...(await this.#perform(stepFor(definition, missing), { signal, onTimeout })));
      count += missing.length;
    }
    return { count, timedOut: timedOut.flatMap((values) => keyRefsOf(definition, values).map(([key]) => key)) };
  }

  /** A key is under a prefix too if it spells the prefix's values otherwise. */
  async #filterFor(definition: AppDefinition, scope: SweepScope): Promise<(refs: AnyKeyRef[]) => Promise<AnyKeyRef[]>> {
    if (scope.kind === "all") return async (refs) => refs;
    const { weights } = this.#parts;
    const { key: template, prefix } = definition.cache;
    const isRespelled = prefix && hasText(definition, template);
    const wanted = new Set(
      isRespelled ? (await foldedNames(definition, template, scope.prefixes, weights)).flat() : [],
    );
    return async (refs) => {
      const keys = refs.map(([key]) => key.toString());
      const names = isRespelled ? await foldedNames(definition, withAnyEnd(template), keys, weights) : [];
      return refs.filter(
        (_, at) =>
          scope.prefixes.some((start) => keys[at]?.startsWith(start)) || names[at]?.some((name) => wanted.has(name)),
      );
    };
  }

  /** Gives the values of the keys whose rebuild timed out. */
  async #perform(step: Step<AnyKeyRef>, options: SweepOptions): Promise<readonly KeyValues[]> {
    const { signal, onTimeout } = options;
    if (step.action === "rebuild") await this.#parts.limiter.take(step.values.length * KEYS_PER_REBUILD, signal);
    try {
      await this.#parts.actions.perform(step);
      return [];
    } catch (error) {
      if (step.action !== "rebuild" || !isTimeout(error)) throw error;
      onTimeout?.();
      if (step.values.length === 1) return step.values;
      // The failure ended the step part of the way, so each of its keys gets a try of its own.
      const timedOut: KeyValues[] = [];
      for (const values of step.values) timedOut.push(...(await this.#perform({ ...step, values: [values] }, options)));
      return timedOut;
    }
  }
}
