// The two kinds of cache differ in what an invalidation means. Mapping decides that here, once, as a union of effects.

import { renderTemplate } from "../config/template.ts";
import {
  type AppDefinition,
  type Coverable,
  type Definition,
  isAppOwned,
  isServed,
  type ServedDefinition,
  type SharedDefinition,
} from "../plan/definition.ts";
import { describeGuards } from "../plan/guards/guards.ts";
import { canonicalValue } from "../schema/canonical.ts";
import { MAX_CELL_BYTES } from "../schema/change.ts";
import type { ValueType } from "../schema/table.ts";
import { ANY_VALUE, keyRefsOf } from "./keys.ts";

/**
 * The canonical values of a key's selecting parameters, perhaps followed by the value that narrows it to some variants,
 * or to one member of a collection.
 * For a cache with guards: the index of a kind of guard, and a value for each of its parts.
 */
export type KeyValues = readonly string[];

/** Which keys of an app-owned cache a sweep takes. */
export type SweepScope = { readonly kind: "all" } | { readonly kind: "prefixes"; readonly prefixes: readonly string[] };

export const ALL_KEYS: SweepScope = { kind: "all" };

/** The caches whose entries and guards cachetail itself keeps in Redis. */
export type OwnDefinition = ServedDefinition | SharedDefinition;

export type ServedEffect =
  | { readonly kind: "delete-entries"; readonly definition: OwnDefinition; readonly keys: readonly KeyValues[] }
  | { readonly kind: "flush"; readonly definition: OwnDefinition };

export type AppEffect =
  /** The cache's own action: delete, expire or rebuild. */
  | { readonly kind: "act"; readonly definition: AppDefinition; readonly keys: readonly KeyValues[] }
  | { readonly kind: "sweep"; readonly definition: AppDefinition; readonly scope: SweepScope };

/** What must be done to one cache. */
export type Effect = ServedEffect | AppEffect;

export function isServedEffect(effect: Effect): effect is ServedEffect {
  return effect.kind === "delete-entries" || effect.kind === "flush";
}

export function isAppEffect(effect: Effect): effect is AppEffect {
  return !isServedEffect(effect);
}

export interface Strategy {
  /** Whether a flush takes effect with its commit. If so it makes single keys needless, and costs less than many. */
  readonly flushesAtOnce: boolean;
  /** False if the cache is set to do nothing on a flush, so that only single keys reach it. */
  readonly canFlush: boolean;
  onKeys(keys: readonly KeyValues[]): Effect;
  /** Undefined if the cache is set to do nothing. */
  onFlush(): Effect | undefined;
  /** The value of a parameter for a text that a lookup gave, or undefined if it can name no key. */
  lookedUpValue(type: ValueType, text: string): string | undefined;
}

const strategies = new WeakMap<Coverable, Strategy>();

export function strategyOf(definition: Coverable): Strategy {
  let strategy = strategies.get(definition);
  if (!strategy) {
    strategy = isAppOwned(definition) ? appOwnedStrategy(definition) : servedStrategy(definition);
    strategies.set(definition, strategy);
  }
  return strategy;
}

function servedStrategy(definition: OwnDefinition): Strategy {
  return {
    flushesAtOnce: true,
    canFlush: true,
    onKeys: (keys) => ({ kind: "delete-entries", definition, keys }),
    onFlush: () => ({ kind: "flush", definition }),
    lookedUpValue: (type, text) => (text.length > MAX_CELL_BYTES ? undefined : canonicalValue(type, text)),
  };
}

function appOwnedStrategy(definition: AppDefinition): Strategy {
  const { prefix, sweep } = definition.cache;
  return {
    // A sweep takes time, so the keys that are known are still handled one by one.
    flushesAtOnce: false,
    canFlush: sweep,
    onKeys(keys) {
      if (!prefix) return { kind: "act", definition, keys };
      const prefixes = keys.flatMap((values) => keyRefsOf(definition, values)).map(([key]) => key);
      return { kind: "sweep", definition, scope: { kind: "prefixes", prefixes } };
    },
    onFlush: () => (sweep ? { kind: "sweep", definition, scope: ALL_KEYS } : undefined),
    // The application may have put the text into its key as it is.
    lookedUpValue: (type, text) => canonicalValue(type, text) ?? text,
  };
}

/** The keys as an operator writes them. A `*` stands for any text. */
export function readableKeys(definition: Definition, values: KeyValues): string[] {
  if (!isServed(definition))
    return keyRefsOf(definition, values).map((ref) => ref.join(" ") + (definition.cache.prefix ? "*" : ""));
  const { guarding, params, cache } = definition;
  const selecting = params.filter((param) => param.selects);
  const all = params.map((param) => (guarding ? ANY_VALUE : (values[selecting.indexOf(param)] ?? ANY_VALUE)));
  const key = renderTemplate(cache.key, all);
  return [guarding ? `${key} with ${describeGuards(guarding, values)}` : key];
}
