import { QueryTimeout } from "../../drivers/mysql/errors.ts";
import { type KeyRef, keyRefsOf, valuesAt, valuesUnder } from "../../mapping/keys.ts";
import { ALL_KEYS, type SweepScope, strategyOf } from "../../mapping/strategy.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import type { Invalidation } from "../../runtime/api-types.ts";
import { comparisonFor, MAX_FIELDS } from "../../store/compare/values.ts";
import { type Actions, stepAt, stepFor } from "../../tail/app-keys/actions.ts";
import { type FindParts, findKeyRefs, findMissingKeys } from "../../tail/app-keys/find.ts";
import { describeTimedOut, type KeySweep } from "../../tail/app-keys/key-sweep.ts";
import { type AppSubjectParts, compareAppKey } from "./app-subject.ts";
import type { CacheHandle, Held, Subject } from "./handle.ts";

/** What PTTL answers for a key that does not exist. */
const NO_SUCH_KEY = -2;

export interface AppHandleParts extends FindParts, AppSubjectParts {
  readonly actions: Actions;
  readonly keySweep: KeySweep;
  readonly protects: (key: string) => boolean;
}

/** What an operator can do with an app-owned cache. */
export class AppHandle implements CacheHandle {
  readonly definition: AppDefinition;
  readonly needsTailer = false;
  readonly writtenByApplication = true;
  readonly auditable: boolean;
  readonly purgeActions: CacheHandle["purgeActions"];
  readonly warm: CacheHandle["warm"];
  readonly #parts: AppHandleParts;

  constructor(definition: AppDefinition, parts: AppHandleParts) {
    const { action } = definition.cache;
    const rebuild = async (values: readonly string[]): Promise<"filled"> => {
      await parts.actions.perform(stepFor(definition, [values]));
      return "filled";
    };
    this.definition = definition;
    this.auditable = definition.select !== undefined;
    this.purgeActions = { ofKey: action, ofAll: action };
    this.warm = action === "rebuild" ? rebuild : undefined;
    this.#parts = parts;
  }

  /** A field of a hash follows its key after a space. Under a prefix, the last value is the rest of the key. */
  valuesOfKey(key: string): string[][] {
    if (this.definition.cache.prefix) return valuesUnder(this.definition, key).slice(-1);
    const spaces = this.definition.cache.field ? [...key.matchAll(/ /g)].map(({ index }) => index) : [];
    if (spaces.length === 0) return valuesAt(this.definition, [key]);
    // Both the key and the field can hold spaces of their own.
    return spaces.flatMap((space) => valuesAt(this.definition, [key.slice(0, space), key.slice(space + 1)]));
  }

  async keysUnder(values: readonly string[]): Promise<"unlisted" | undefined> {
    return this.definition.cache.prefix && this.#restOf(values) === "*" ? "unlisted" : undefined;
  }

  async firstToReach(values: readonly string[], items: readonly Invalidation[]): Promise<Invalidation | undefined> {
    const own = this.#refOf(values).join(" ");
    const reaches = (other: readonly string[]): boolean => {
      const name = this.#refOf(other).join(" ");
      return this.#standsForPrefix(other) ? own.startsWith(name.replace(/\*$/, "")) : own === name;
    };
    const { length } = this.definition.params;
    return items.find((item) =>
      (item.values ? [item.values.slice(0, length)] : this.valuesOfKey(item.key ?? "")).some(reaches),
    );
  }

  async held(values: readonly string[]): Promise<Held | undefined> {
    const { redis, store } = this.#parts;
    const ref = this.#refOf(values);
    const [key, field] = ref;
    const leftMs = await redis.pttl(key);
    if (leftMs === NO_SUCH_KEY || (field !== undefined && !(await store.has(ref)))) return undefined;
    // An application's own values may be sessions, which the token for reads gives no right to.
    return { value: undefined, expiresInMs: leftMs < 0 ? undefined : leftMs };
  }

  async differingFields(values: readonly string[]): Promise<string[] | undefined> {
    const { cache } = this.definition;
    const differences = await this.#subject(this.#refOf(values), values, false)?.compare(comparisonFor(cache));
    // Members are part of the value, which is not shown, so they are only counted.
    const count =
      ["set", "zset", "geo"].includes(cache.type) && differences?.filter((each) => !each.isBeyondRepair).length;
    if (count) return [`(${count} of its members)`];
    return differences?.slice(0, MAX_FIELDS).map(({ field }) => field);
  }

  async purgeKey(values: readonly string[]): Promise<void> {
    const { definition } = this;
    const { actions } = this.#parts;
    const effect = strategyOf(definition).onKeys([values]);
    if (effect.kind !== "sweep") {
      const step = stepFor(definition, [values]);
      await Promise.all([actions.perform(step), actions.respell(step)]);
    } else if (this.#standsForPrefix(values)) await this.#sweep(effect.scope);
    else await actions.perform(stepAt(definition, [this.#refOf(values)]));
  }

  async purgeAll(): Promise<void> {
    await this.#sweep(ALL_KEYS);
  }

  async #sweep(scope: SweepScope): Promise<void> {
    const { timedOut } = await this.#parts.keySweep.run(this.definition, scope);
    if (timedOut.length > 0) throw new QueryTimeout(describeTimedOut(timedOut));
  }

  async *subjects(): AsyncGenerator<Subject[]> {
    const { definition } = this;
    for await (const refs of findKeyRefs(this.#parts, definition)) {
      yield refs.flatMap(([key, field]) => this.subjectAt(field ? [String(key), String(field)] : [String(key)]) ?? []);
    }
    for await (const missing of findMissingKeys(this.#parts, definition))
      yield missing.flatMap((values) => this.#subject(this.#refOf(values), values, true) ?? []);
  }

  /** Undefined for a key that does not tell its parameters, or is protected. */
  subjectAt(ref: KeyRef): Subject | undefined {
    const [values, otherValues] = valuesAt(this.definition, ref);
    return values && !otherValues ? this.#subject(ref, values, false) : undefined;
  }

  #subject(ref: KeyRef, values: readonly string[], isRequired: boolean): Subject | undefined {
    const { definition } = this;
    const { actions, protects } = this.#parts;
    if (protects(ref[0])) return undefined;
    return {
      key: ref.join(" "),
      compare: (how) => compareAppKey(this.#parts, { definition, ref, values, isRequired }, how),
      repair: () => actions.perform(isRequired ? stepFor(definition, [values]) : stepAt(definition, [ref])),
    };
  }

  /** The prefix itself, with its star or without, stands for all keys under it. */
  #standsForPrefix(values: readonly string[]): boolean {
    return this.definition.cache.prefix && ["", "*"].includes(this.#restOf(values));
  }

  /** The text after a prefix. It is "" for a cache that has none. */
  #restOf(values: readonly string[]): string {
    return values[this.definition.params.length] ?? "";
  }

  #refOf(values: readonly string[]): KeyRef {
    const [usual] = keyRefsOf(this.definition, values) as [KeyRef];
    return this.definition.cache.prefix ? [usual[0] + this.#restOf(values)] : usual;
  }
}
