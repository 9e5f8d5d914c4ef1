import { toOperatorError } from "../read/to-read-error.ts";
import type { Gap, Inspection, Invalidation, Verdict } from "../runtime/api-types.ts";
import type { Clock } from "../runtime/clock.ts";
import { isGap, isInvalidation, type Journal, type JournalItem } from "../store/journal.ts";
import type { CacheDirectory, CacheKey } from "./caches/directory.ts";

const MAX_VALUE_LENGTH = 2000;
/** A key with a star is answered with this many of the keys that it stands for. */
const MAX_KEYS_UNDER = 5;
const COMPARE_WITHIN_MS = 3000;
/** A gap has the time of its last key, and may have begun this much earlier. */
const GAP_SPAN_MS = 200;

export interface InspectorParts {
  readonly caches: CacheDirectory;
  readonly journal: Journal;
  readonly clock: Clock;
}

/** Tells what Redis holds for a key, and why it was last invalidated. It fills nothing. */
export class Inspector {
  readonly #parts: InspectorParts;

  constructor(parts: InspectorParts) {
    this.#parts = parts;
  }

  /** Gives an answer for each cache that the key fits. With `compare`, it also runs the query of a key that is cached. */
  async inspect(typed: string, compare: boolean): Promise<Inspection[]> {
    const readings = this.#parts.caches.atKey(typed);
    const padded = readings.filter(({ key }) => key !== key.trim());
    const trimmed = readings.filter(({ key }) => key === key.trim());
    // White space has most often come along with a pasted key, so it counts only if such a key is cached.
    const held = await Promise.all(padded.map(({ cache, values }) => cache.held(values)));
    const meant = trimmed.length === 0 || held.some(Boolean) ? padded : trimmed;
    const answers = meant.map((found) => this.#expand(found, compare));
    return (await Promise.all(answers)).flat();
  }

  async #expand(found: CacheKey, compare: boolean): Promise<Inspection[]> {
    const { cache, values } = found;
    const under = await cache.keysUnder(values);
    if (under === undefined) return [await this.#inspect(found, null, compare)];
    if (under === "unlisted") {
      const note = "This stands for all keys that start so. Type one of them to see whether it is cached.";
      return [await this.#inspect(found, note, false)];
    }
    if (under.length === 0)
      return [await this.#inspect(found, "None of the keys that this stands for is cached.", false)];
    const note =
      under.length > MAX_KEYS_UNDER
        ? `${MAX_KEYS_UNDER} of the ${under.length} keys under ${found.key} are shown.`
        : null;
    return Promise.all(under.slice(0, MAX_KEYS_UNDER).map((one) => this.#inspect({ cache, ...one }, note, compare)));
  }

  async #inspect(found: CacheKey, note: string | null, compare: boolean): Promise<Inspection> {
    const { cache, key, values } = found;
    const held = await cache.held(values);
    const ageMs = held?.ageMs ?? null;
    const filledAt = ageMs === null ? Number.POSITIVE_INFINITY : this.#parts.clock.wallMs() - ageMs;
    return {
      cache: cache.definition.cache.name,
      key,
      cached: held !== undefined,
      value: held?.value?.slice(0, MAX_VALUE_LENGTH) ?? null,
      valueLength: held?.value?.length ?? null,
      ageMs,
      expiresInMs: held?.expiresInMs ?? null,
      ...(await this.#lastInvalidation(found, filledAt)),
      note,
      comparison: held && compare ? await this.#compare(found) : null,
    };
  }

  async #lastInvalidation(
    { cache, values }: CacheKey,
    filledAt: number,
  ): Promise<Pick<Inspection, "invalidation" | "gap">> {
    const { name } = cache.definition.cache;
    let gap: Gap | null = null;
    for await (const page of this.#parts.journal.pages()) {
      // The gap of an earlier release names no cache.
      const own = page.filter((item) => (item.cache ?? name) === name);
      const flushAt = own.findIndex((item) => isInvalidation(item) && item.flush);
      const sinceFlush = flushAt < 0 ? own : own.slice(0, flushAt);
      const ofKey = await cache.firstToReach(values, sinceFlush.filter(isInvalidation));
      const invalidation = ofKey ?? (own[flushAt] as Invalidation | undefined);
      gap ??= lastGapBefore(filledAt, invalidation ? own.slice(0, own.indexOf(invalidation)) : own);
      if (invalidation) return { invalidation, gap };
    }
    // A few seconds of writes can push a flush out of the journal.
    return { invalidation: (await this.#parts.journal.lastFlushes()).get(name) ?? null, gap };
  }

  async #compare({ cache, values }: CacheKey): Promise<Verdict> {
    if (!cache.auditable) return { outcome: "unknown", why: "The cache has no query to compare it with." };
    try {
      const fields = await this.#parts.clock.within(COMPARE_WITHIN_MS, "The query", cache.differingFields(values));
      if (!fields)
        return { outcome: "unknown", why: "It has expired, is protected, or is in a form that cannot be compared." };
      return fields.length > 0 ? { outcome: "differs", fields } : { outcome: "same" };
    } catch (error) {
      return { outcome: "unknown", why: toOperatorError(error).message };
    }
  }
}

/** A value that is still cached has had no invalidation since its fill, so no later gap can hide one. */
function lastGapBefore(filledAt: number, items: readonly JournalItem[]): Gap | null {
  const gap = items.filter(isGap).find(({ at }) => at - GAP_SPAN_MS <= filledAt);
  if (!gap || gap.at <= filledAt) return gap ?? null;
  return { ...gap, at: Math.round(filledAt), table: null, operation: null, transaction: null };
}
