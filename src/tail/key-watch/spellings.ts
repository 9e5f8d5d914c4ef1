import type { Weights } from "../../database/weights.ts";
import type { Redis } from "../../drivers/redis/client.ts";
import { SCAN_COUNT, scan, scanFields } from "../../drivers/redis/keyspace.ts";
import { type KeyRef, patternOf } from "../../mapping/keys.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { MultiMap } from "../../runtime/multi-map.ts";
import { messageWithoutValues } from "../../runtime/problem.ts";
import type { RateLimiter } from "../../runtime/rate-limiter.ts";
import { Signal } from "../../runtime/signal.ts";
import type { AppKeyStore } from "../../store/app-keys.ts";
import type { RespellingStore } from "../../store/respellings.ts";
import { type Actions, stepAt } from "../app-keys/actions.ts";
import { foldedNames, hasText } from "../app-keys/folded-names.ts";

/** Other processes add to the waiting keys too, and do not wake this one. */
const LOOK_EVERY_MS = 250;
/** Past this many keys the index is given up, and each round scans Redis. */
const MAX_INDEXED_KEYS = 300_000;
/** Each round is followed by a pause of this many times its length, up to a limit. */
const REST_PER_WORK = 4;
const LONGEST_REST_MS = 10_000;

export interface SpellingsParts {
  readonly redis: Redis;
  readonly store: AppKeyStore;
  readonly respellings: RespellingStore;
  readonly actions: Actions;
  readonly weights: Weights;
  readonly limiter: RateLimiter;
  /** Resolves once all earlier writes have been heard of, or a gap has been reported. */
  readonly catchUp: () => Promise<void>;
  readonly clock: Clock;
  readonly log: Log;
}

/**
 * Repeats one cache's action on the keys that spell a changed row otherwise than the row does, as `user:Bob` does `bob`.
 * A scan of Redis finds them. It also fills an index, which serves in its place for as long as every write is heard of.
 */
export class Spellings {
  /** Why its last round failed. */
  fault: string | undefined;
  readonly #definition: () => AppDefinition;
  readonly #parts: SpellingsParts;
  readonly #work: Signal;
  readonly #keysByName = new MultiMap();
  /** All keys that have been seen. Those of `#unnamed` are not in `#keysByName` yet. */
  readonly #seen = new Set<string>();
  #unnamed: string[] = [];
  #index: "none" | "filling" | "whole" = "none";

  constructor(definition: () => AppDefinition, parts: SpellingsParts) {
    this.#definition = definition;
    this.#parts = parts;
    this.#work = new Signal(parts.clock);
  }

  wake(): void {
    this.#work.notify();
  }

  noteWrite(key: string): void {
    if (this.#seen.has(key) || (this.#index === "none" && this.#definition().cache.sweep)) return;
    if (this.#seen.size >= MAX_INDEXED_KEYS) this.#forget();
    this.#seen.add(key);
    this.#unnamed.push(key);
  }

  /** A cache that may not be swept is not scanned either, so its index is all that there is. */
  noteGap(): void {
    if (this.#definition().cache.sweep) this.#forget();
  }

  async run(ended: AbortSignal): Promise<void> {
    const { clock, log } = this.#parts;
    ended.addEventListener("abort", () => this.wake());
    while (!ended.aborted) {
      const startedAt = clock.now();
      try {
        await this.#round(ended);
        this.fault = undefined;
      } catch (error) {
        this.noteGap();
        this.fault = messageWithoutValues(error);
        const cache = this.#definition().cache.name;
        if (!ended.aborted) log.warn("could not look for other spellings", { cache, error: this.fault });
        await clock.pause(LOOK_EVERY_MS, ended);
      }
      await clock.pause(Math.min((clock.now() - startedAt) * REST_PER_WORK, LONGEST_REST_MS), ended);
      await this.#work.wait(LOOK_EVERY_MS);
    }
  }

  async #round(ended: AbortSignal): Promise<void> {
    const { respellings, actions, store } = this.#parts;
    const definition = this.#definition();
    const waiting = await respellings.take(definition.cache.name);
    if (waiting.refs.length === 0) return this.#nameUnnamed();
    const keys = [...new Set(waiting.refs.map(([key]) => key))];
    const spellingsByKey = await this.#spellingsOf(keys, ended);
    const found = await this.#refsIn(waiting.refs, spellingsByKey);
    // The change itself has dealt with these.
    const handled = new Set(waiting.refs.map((ref) => JSON.stringify(ref)));
    const others = [...new Map(found.map((ref) => [JSON.stringify(ref), ref]))].filter(([id]) => !handled.has(id));
    const exist = await Promise.all(others.map(([, ref]) => store.has(ref)));
    const refs = others.flatMap(([, ref], at) => (exist[at] ? [ref] : []));
    if (refs.length > 0) await actions.perform(stepAt(definition, refs));
    await waiting.finish();
  }

  /** For each key, those in Redis that MySQL would take as equal to it. */
  async #spellingsOf(keys: readonly string[], ended: AbortSignal): Promise<Map<string, string[]>> {
    const definition = this.#definition();
    if (!hasText(definition, definition.cache.key)) return new Map(keys.map((key) => [key, [key]]));
    const names = await this.#namesOf(keys);
    await this.#parts.catchUp();
    await this.#nameUnnamed();
    const isKnown = this.#index === "whole" || !definition.cache.sweep;
    const byName = isKnown ? this.#keysByName : await this.#scanFor(new Set(names.flat()), ended);
    return new Map(keys.map((key, at) => [key, (names[at] ?? []).flatMap((name) => byName.get(name))]));
  }

  async #scanFor(wanted: ReadonlySet<string>, ended: AbortSignal): Promise<MultiMap> {
    const { redis, limiter, catchUp } = this.#parts;
    const definition = this.#definition();
    const found = new MultiMap();
    this.#forget();
    this.#index = "filling";
    for await (const page of scan(redis, patternOf(definition, definition.cache.key).glob)) {
      await limiter.take(SCAN_COUNT, ended);
      const keys = page.map(String);
      const names = await this.#namesOf(keys);
      for (const [at, key] of keys.entries()) {
        for (const name of names[at] ?? []) if (wanted.has(name)) found.add(name, key);
        if (this.#seen.size >= MAX_INDEXED_KEYS) this.#forget();
        if (this.#index === "filling") this.#add(key, names[at] ?? []);
      }
    }
    await catchUp();
    if (this.#index === "filling") this.#index = "whole";
    return found;
  }

  /** Redis does not say which field was written, so a hash whose fields have text is scanned each time. */
  async #refsIn(changed: readonly KeyRef[], spellingsByKey: ReadonlyMap<string, string[]>): Promise<KeyRef[]> {
    const { redis, weights } = this.#parts;
    const definition = this.#definition();
    const { field: template } = definition.cache;
    const refs = changed.flatMap(([key, ...field]) =>
      (spellingsByKey.get(key) ?? []).map((spelling): KeyRef => [spelling, ...field]),
    );
    if (!template || !hasText(definition, template)) return refs;
    const fieldsByKey = new MultiMap();
    for (const [key, field = ""] of refs) fieldsByKey.add(key, field);
    const found: KeyRef[] = [];
    for (const key of new Set(refs.map(([key]) => key))) {
      if ((await redis.type(key)) !== "hash") continue;
      const wanted = new Set((await foldedNames(definition, template, fieldsByKey.get(key), weights)).flat());
      for await (const page of scanFields(redis, key, patternOf(definition, template).glob)) {
        const names = await foldedNames(definition, template, page.map(String), weights);
        for (const [at, field] of page.entries())
          if (names[at]?.some((name) => wanted.has(name))) found.push([key, String(field)]);
      }
    }
    return found;
  }

  async #nameUnnamed(): Promise<void> {
    while (this.#unnamed.length > 0) {
      const unnamed = this.#unnamed;
      const keys = unnamed.slice(0, SCAN_COUNT);
      const names = await this.#namesOf(keys);
      // Not before, since folding can fail, and a key that has been seen is not added again.
      unnamed.splice(0, keys.length);
      for (const [at, key] of keys.entries()) if (this.#seen.has(key)) this.#add(key, names[at] ?? []);
      // Folding takes no turn of the event loop by itself.
      await new Promise<void>((resolve) => this.#parts.clock.soon(resolve));
      if (keys.length < SCAN_COUNT) return;
    }
  }

  #namesOf(keys: readonly string[]): Promise<string[][]> {
    const definition = this.#definition();
    return foldedNames(definition, definition.cache.key, keys, this.#parts.weights);
  }

  #add(key: string, names: readonly string[]): void {
    this.#seen.add(key);
    for (const name of names) this.#keysByName.add(name, key);
  }

  #forget(): void {
    this.#index = "none";
    this.#keysByName.clear();
    this.#seen.clear();
    this.#unnamed = [];
  }
}
