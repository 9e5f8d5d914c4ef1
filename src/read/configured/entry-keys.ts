import type { Weights } from "../../database/weights.ts";
import type { Guarding } from "../../plan/guards/guards.ts";
import { guardsOfRead, MAX_GUARDS } from "../../plan/guards/guards.ts";
import type { Log } from "../../runtime/log.ts";
import type { EntryKey } from "../../store/entries.ts";
import { guardNames } from "../../store/guard-names.ts";
import type { Names } from "../../store/names.ts";
import { selecting, variantOf } from "../../store/variant.ts";
import type { ReadRequest } from "./request.ts";

const NO_GUARDS: readonly string[] = [];

/** Tells where in Redis the value for a request lies. */
export class EntryKeys {
  readonly #names: Names;
  readonly #weights: Weights;
  readonly #log: Log;
  /** The listeners give the same request object for the same text, so this saves most of the work. */
  readonly #known = new WeakMap<ReadRequest, EntryKey>();

  constructor(names: Names, weights: Weights, log: Log) {
    this.#names = names;
    this.#weights = weights;
    this.#log = log;
  }

  /** Gives a promise only when a text may have to be folded by MySQL's collation. */
  of(request: ReadRequest, space: string): EntryKey | Promise<EntryKey> {
    const known = this.#known.get(request);
    if (known?.space === space) return known;
    const { definition, values } = request;
    const selectors = selecting(definition, values);
    if (definition.guarding) return this.#guarded(request, space, definition.guarding);
    if (!definition.params.some(({ selects, type }) => selects && type.kind === "text"))
      return this.#remember(request, space, this.#names.entry(space, selectors), NO_GUARDS);
    return this.#names
      .entries(definition, space, [selectors], this.#weights)
      .then(([entry = ""]) => this.#remember(request, space, entry, NO_GUARDS));
  }

  async #guarded(request: ReadRequest, space: string, guarding: Guarding): Promise<EntryKey> {
    const { definition, values } = request;
    const guards = guardsOfRead(guarding, definition.params, values);
    if (!guards) {
      const problem = `It would need more than ${MAX_GUARDS} guards, or a date or a UUID is not in its usual form.`;
      this.#log.warn("an entry depends on its whole tables", { cache: definition.cache.name, problem });
    }
    const entry = this.#names.entry(space, values);
    const parts = { names: this.#names, weights: this.#weights };
    const names = await guardNames(this.#names.bucketOf(entry), [{ space, guarding, guards }], parts);
    return this.#remember(request, space, entry, names);
  }

  #remember(request: ReadRequest, space: string, entry: string, guards: readonly string[]): EntryKey {
    const { definition, values } = request;
    const key = {
      definition,
      space,
      entry,
      bucket: this.#names.bucketOf(entry),
      variant: variantOf(definition, values),
      guards,
    };
    this.#known.set(request, key);
    return key;
  }
}
