import type { CurrentSnapshot } from "../../database/planner.ts";
import { type KeyRef, keyRefsOf, valuesAt } from "../../mapping/keys.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import { inParallel } from "../../runtime/async.ts";
import type { AnyKeyRef } from "../../store/app-keys.ts";
import type { Notices } from "../../store/notices.ts";
import type { RespellingStore } from "../../store/respellings.ts";
import { hasSpellings } from "./folded-names.ts";
import { rebuild } from "./rebuild.ts";
import { type CollectionParts, rebuildCollection, workByKey } from "./rebuild-collection.ts";

const REBUILDS_AT_ONCE = 4;

/** What is to be done to some values. A job of version 0.1 names the cache only for a rebuild. */
export type Step<Where extends AnyKeyRef = KeyRef> =
  /** With `flush`, it has no keys, and only tells the cache's subscribers to drop all. */
  | { readonly action: "delete"; readonly cache?: string; readonly refs: readonly Where[]; readonly flush?: true }
  | { readonly action: "expire"; readonly cache?: string; readonly refs: readonly Where[]; readonly field: string }
  | { readonly action: "rebuild"; readonly cache: string; readonly values: readonly (readonly string[])[] };

/** The cache's action, for these canonical values. */
export function stepFor(definition: AppDefinition, values: readonly (readonly string[])[]): Step {
  const { action, name } = definition.cache;
  if (action === "rebuild") return { action, cache: name, values };
  return invalidating(
    definition,
    values.flatMap((tuple) => keyRefsOf(definition, tuple)),
  );
}

/** The cache's action, for values that were found in Redis. */
export function stepAt(definition: AppDefinition, refs: readonly AnyKeyRef[]): Step<AnyKeyRef> {
  if (definition.cache.action !== "rebuild") return invalidating(definition, refs);
  return stepFor(
    definition,
    refs.flatMap(([key, field]) => valuesAt(definition, [key.toString(), field?.toString()])),
  );
}

/** Deletes the values, or expires them if that is the cache's action. */
export function invalidating<Where extends AnyKeyRef>({ cache }: AppDefinition, refs: readonly Where[]): Step<Where> {
  const field = cache.action === "expire" ? cache.envelope?.expiry : undefined;
  return field === undefined
    ? { action: "delete", cache: cache.name, refs }
    : { action: "expire", cache: cache.name, refs, field };
}

function refsOf<Where extends AnyKeyRef>(definition: AppDefinition, step: Step<Where>): readonly (Where | KeyRef)[] {
  if (step.action !== "rebuild") return step.refs;
  const refs = step.values.flatMap((values) => keyRefsOf(definition, values));
  // Several members of a collection have one key.
  return [...new Map(refs.map((ref) => [JSON.stringify(ref), ref])).values()];
}

export interface ActionParts extends CollectionParts {
  readonly planner: CurrentSnapshot;
  readonly respellings: RespellingStore;
  readonly notices: Notices;
}

/** Carries out steps on app-owned keys. */
export class Actions {
  readonly #parts: ActionParts;

  constructor(parts: ActionParts) {
    this.#parts = parts;
  }

  /**
   * Has the tailer repeat a step on the keys that spell its values otherwise. It gives `full` if too many wait for that
   * already. A cache with no text in its keys has no other spellings.
   */
  async respell(step: Step): Promise<"waiting" | "needless" | "full"> {
    const { planner, respellings } = this.#parts;
    const definition = planner.current.plan.appOwnedNamed(step.cache ?? "");
    if (!definition || !hasSpellings(definition)) return "needless";
    return (await respellings.add(definition.cache.name, refsOf(definition, step))) ? "waiting" : "full";
  }

  /** `dueAt` is when a second delete was due, in ms since 1970. */
  async perform(step: Step<AnyKeyRef>, dueAt?: number): Promise<void> {
    // Subscribers are told even of a step that has failed, since its keys have changed all the same.
    await this.#act(step, dueAt).finally(() => this.#publish(step));
  }

  async #publish(step: Step<AnyKeyRef>): Promise<void> {
    const { planner, notices } = this.#parts;
    const definition = planner.current.plan.appOwnedNamed(step.cache ?? "");
    if (definition?.cache.publish === undefined) return;
    if (step.action === "delete" && step.flush) await notices.ofFlush(definition);
    else await notices.ofKeys(definition, refsOf(definition, step));
  }

  async #act(step: Step<AnyKeyRef>, dueAt: number | undefined): Promise<void> {
    const { store, planner } = this.#parts;
    if (step.action === "delete") return store.delete(step.refs, step.cache);
    if (step.action === "expire") return store.expire(step.refs, step.field, step.cache);
    const definition = planner.current.plan.appOwnedNamed(step.cache);
    // The config has changed since the step was queued, and the new definition had its own sweep.
    if (definition?.cache.action !== "rebuild") return;
    if (definition.cache.type !== "string") {
      const keys = workByKey(definition, step.values);
      return inParallel(keys, REBUILDS_AT_ONCE, (work) => rebuildCollection(this.#parts, definition, work, dueAt));
    }
    const fitting = step.values.filter((values) => values.length === definition.params.length);
    await inParallel(fitting, REBUILDS_AT_ONCE, (values) => rebuild(this.#parts, definition, values));
  }
}
