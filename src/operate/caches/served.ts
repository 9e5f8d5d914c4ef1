import { renderTemplate } from "../../config/template.ts";
import type { Weights } from "../../database/weights.ts";
import type { Redis } from "../../drivers/redis/client.ts";
import { scan } from "../../drivers/redis/keyspace.ts";
import { ANY_VALUE, valuesAtPattern } from "../../mapping/keys.ts";
import type { ServedDefinition } from "../../plan/definition.ts";
import type { CacheReader } from "../../read/configured/cache-reader.ts";
import type { EntryKeys } from "../../read/configured/entry-keys.ts";
import type { Loader } from "../../read/configured/loader.ts";
import { requestOf } from "../../read/configured/request.ts";
import type { Invalidation } from "../../runtime/api-types.ts";
import { jsonOf } from "../../store/body.ts";
import { comparisonFor, parseValue, valueDifferences } from "../../store/compare/values.ts";
import type { EntryKey, EntryStore } from "../../store/entries.ts";
import type { FilterStore } from "../../store/filters.ts";
import type { Names } from "../../store/names.ts";
import type { StateStore } from "../../store/state.ts";
import { valuesOf } from "../../store/variant.ts";
import type { CacheHandle, Held, NamedKey, Subject } from "./handle.ts";
import { firstToReach } from "./served-reach.ts";

export interface ServedHandleParts {
  readonly redis: Redis;
  readonly names: Names;
  readonly state: StateStore;
  readonly entries: EntryStore;
  readonly filters: FilterStore;
  readonly keys: EntryKeys;
  readonly weights: Weights;
  readonly reader: CacheReader;
  readonly loader: Loader;
}

/** What an operator can do with a served cache. */
export class ServedHandle implements CacheHandle {
  readonly definition: ServedDefinition;
  readonly needsTailer = true;
  readonly writtenByApplication = false;
  readonly auditable = true;
  readonly purgeActions = { ofKey: "delete", ofAll: "flush" } as const;
  readonly #parts: ServedHandleParts;

  constructor(definition: ServedDefinition, parts: ServedHandleParts) {
    this.definition = definition;
    this.#parts = parts;
  }

  readonly warm = async (values: readonly string[]): Promise<"filled" | "cached"> => {
    const { outcome } = await this.#parts.reader.read(requestOf(this.definition, values), false);
    if (outcome === "hit") return "cached";
    if (outcome === "miss") return "filled";
    throw new Error("It was not stored, since the tailer is behind or the key's lock is taken.");
  };

  valuesOfKey(key: string): string[][] {
    return valuesAtPattern(this.definition, key);
  }

  async keysUnder(values: readonly string[]): Promise<NamedKey[] | undefined> {
    const { definition } = this;
    const { names, entries } = this.#parts;
    const isAny = (at: number): boolean => values[at] === ANY_VALUE && !definition.params[at]?.selects;
    if (definition.guarding || !values.some((_, at) => isAny(at))) return undefined;
    const key = await this.#keyOf(values);
    if (!key) return [];
    const variants = await entries.variants(key.entry);
    // All variants of an entry have one generation, so the first tells whether a flush has ended them.
    if (variants.length === 0 || !(await entries.peek({ ...key, variant: variants[0] as string }))) return [];
    return variants
      .map((variant) => valuesOf(definition, names.selectorsOf(key.entry), variant))
      .filter((stored) =>
        stored.every((value, at) => isAny(at) || definition.params[at]?.selects || value === values[at]),
      )
      .map((stored) => ({ key: renderTemplate(definition.cache.key, stored), values: stored }))
      .sort((a, b) => a.key.localeCompare(b.key, "en", { numeric: true }));
  }

  firstToReach(values: readonly string[], items: readonly Invalidation[]): Promise<Invalidation | undefined> {
    return firstToReach(this.definition, values, items, this.#parts.weights);
  }

  async held(values: readonly string[]): Promise<Held | undefined> {
    const key = await this.#keyOf(values);
    const stored = key && (await this.#parts.entries.peek(key));
    return stored && { value: jsonOf(stored.body), ageMs: stored.ageMs, expiresInMs: stored.leftMs };
  }

  async differingFields(values: readonly string[]): Promise<string[] | undefined> {
    const key = await this.#keyOf(values);
    const subject = key && this.#subject(key.space, key.entry, key.variant);
    return (await subject?.compare(comparisonFor(this.definition.cache)))?.map(({ field }) => field);
  }

  async purgeKey(values: readonly string[]): Promise<void> {
    const { filters, state } = this.#parts;
    const key = await this.#keyOf(values);
    if (!key) return;
    // The key may have gained its first row unseen, and then the filter would go on denying it.
    if (this.definition.cache.bloom) await filters.add(key.space, key.entry);
    await state.purgeEntries([key.entry]);
  }

  purgeAll(): Promise<void> {
    return this.#parts.state.purgeCache(this.definition.cache.name);
  }

  async *subjects(): AsyncGenerator<Subject[]> {
    const { redis, names, entries } = this.#parts;
    const space = await this.#space();
    if (space === undefined) return;
    for await (const found of scan(redis, names.entriesOf(space))) {
      const subjects = found.map(String).map(async (entry) => {
        const variants = await entries.variants(entry);
        return variants.map((variant) => this.#subject(space, entry, variant));
      });
      yield (await Promise.all(subjects)).flat();
    }
  }

  /** Undefined if no tailer covers the definition, which then has no entries. */
  async #space(): Promise<string | undefined> {
    const [first] = await this.#parts.state.coverageOf(this.definition.cache.name);
    return first?.coverage?.id === this.definition.id ? first.coverage.space : undefined;
  }

  async #keyOf(values: readonly string[]): Promise<EntryKey | undefined> {
    const space = await this.#space();
    return space === undefined ? undefined : this.#parts.keys.of(requestOf(this.definition, values), space);
  }

  #subject(space: string, entry: string, variant: string): Subject {
    const { definition } = this;
    const { names, keys, entries, loader, state } = this.#parts;
    const values = valuesOf(definition, names.selectorsOf(entry), variant);
    return {
      key: renderTemplate(definition.cache.key, values),
      async compare(how) {
        const { guards = [] } = definition.guarding ? await keys.of(requestOf(definition, values), space) : {};
        const stored = await entries.peek({ definition, space, bucket: names.bucketOf(entry), entry, variant, guards });
        if (!stored || (stored.leftMs <= 0 && !definition.cache.logicalExpiry)) return undefined;
        const cached = { value: parseValue(jsonOf(stored.body)), stamp: `${stored.expiry}${stored.body}` };
        const { body } = await loader.load(requestOf(definition, values));
        return valueDifferences(cached, parseValue(jsonOf(body)), how);
      },
      repair: () => state.purgeEntries([entry]),
    };
  }
}
