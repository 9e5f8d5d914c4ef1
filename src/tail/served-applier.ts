import type { Weights } from "../database/weights.ts";
import { isOutage } from "../drivers/mysql/errors.ts";
import type { Batch } from "../mapping/batch.ts";
import type { KeyValues, OwnDefinition, ServedEffect } from "../mapping/strategy.ts";
import { isServed, type ServedDefinition } from "../plan/definition.ts";
import type { Guarding } from "../plan/guards/guards.ts";
import { ANY_ROW, guardsOfRow } from "../plan/guards/guards.ts";
import { numberInRange } from "../schema/order.ts";
import { guardIds } from "../store/guard-names.ts";
import type { Names } from "../store/names.ts";
import type { Deletion, Narrowed } from "../store/state.ts";
import { partOfVariant } from "../store/variant.ts";
import type { Ledger } from "./ledger.ts";
import type { SecondDeleteSet } from "./second-delete.ts";

/** To remove only some variants takes a look at all of an entry's. Past these limits, whole entries are deleted. */
const MAX_NARROWED_ENTRIES = 100;
const MAX_VALUES_PER_ENTRY = 32;

/** What a commit does to served caches. */
export interface ServedWork {
  readonly deletions: readonly Deletion[];
  /** The names of the caches to flush. */
  readonly flushed: readonly string[];
}

/** Turns the effects on served caches into what the commit script does. All of it takes place inside that script. */
export class ServedApplier {
  readonly #names: Names;
  readonly #weights: Weights;

  constructor(names: Names, weights: Weights) {
    this.#names = names;
    this.#weights = weights;
  }

  /** A cache whose entries cannot be named is flushed, and the batch is told why. */
  async prepare(
    effects: readonly ServedEffect[],
    batch: Pick<Batch, "fail">,
    ledger: Ledger,
    secondDeletes: SecondDeleteSet,
  ): Promise<ServedWork> {
    const deletions: Deletion[] = [];
    const flushed: string[] = [];
    const flush = (definition: OwnDefinition): void => {
      flushed.push(definition.cache.name);
      secondDeletes.of(definition)?.flushed.push(definition.cache.name);
    };
    for (const effect of effects) {
      const { definition } = effect;
      if (effect.kind === "flush") {
        flush(definition);
        continue;
      }
      const space = ledger.spaceOf(definition);
      // A definition that is not covered has no entries. If this commit covers it, it starts empty.
      if (space === undefined) continue;
      try {
        const deletion = await this.#deletionOf(definition, space, effect.keys);
        deletions.push(deletion);
        const secondDelete = secondDeletes.of(definition);
        for (const entry of deletion.entries) secondDelete?.entries.push(entry);
      } catch (error) {
        if (isOutage(error)) throw error;
        batch.fail(definition, error);
        flush(definition);
      }
    }
    return { deletions, flushed };
  }

  #deletionOf(definition: OwnDefinition, space: string, keys: readonly KeyValues[]): Promise<Deletion> {
    if (definition.guarding) return this.#ofGuards(definition.guarding, space, keys);
    if (isServed(definition)) return this.#ofEntries(definition, space, keys);
    throw new Error(`${definition.cache.name} has neither guards nor keys`);
  }

  /** Each bucket has its own guards, so that one script reads an entry together with all that it depends on. */
  async #ofGuards(guarding: Guarding, space: string, keys: readonly KeyValues[]): Promise<Deletion> {
    const guards = [ANY_ROW, ...keys.flatMap((key) => guardsOfRow(guarding, key))];
    const ids = await guardIds(guarding, guards, this.#weights);
    return { entries: this.#names.buckets.flatMap((bucket) => ids.map((id) => this.#names.guard(bucket, space, id))) };
  }

  async #ofEntries(definition: ServedDefinition, space: string, keys: readonly KeyValues[]): Promise<Deletion> {
    const { narrowing, params, cache } = definition;
    const filter = cache.bloom ? space : undefined;
    if (!narrowing) return { entries: await this.#names.entries(definition, space, keys, this.#weights), filter };

    const width = params.filter(({ selects }) => selects).length;
    const entries = await this.#names.entries(
      definition,
      space,
      keys.map((key) => key.slice(0, width)),
      this.#weights,
    );
    const values = new Map(entries.map((entry): [string, (string | undefined)[]] => [entry, []]));
    entries.forEach((entry, index) => values.get(entry)?.push(keys[index]?.[width]));
    const range = {
      from: partOfVariant(definition, narrowing.from),
      to: partOfVariant(definition, narrowing.to),
      byDate: narrowing.byDate,
    };
    const narrowed = new Map<string, Narrowed>();
    for (const [entry, own] of values) {
      const fits = narrowed.size < MAX_NARROWED_ENTRIES && own.length <= MAX_VALUES_PER_ENTRY;
      if (fits && own.every((value) => value !== undefined))
        narrowed.set(entry, { range, values: own.map((value) => numberInRange(narrowing, value)) });
    }
    return { entries: [...values.keys()], filter, narrowed };
  }
}
