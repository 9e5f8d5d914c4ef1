import { SharedRuleReader } from "../../database/shared-rules.ts";
import { isOutage } from "../../drivers/mysql/errors.ts";
import type { Session } from "../../drivers/mysql/session.ts";
import type { SharedDefinition } from "../../plan/definition.ts";
import { type Resolved, whyUnread } from "../../plan/resolve.ts";
import {
  cacheNameOf,
  FIXED_CACHES,
  fixedDefinition,
  type SharedRule,
  sharedCache,
  tablesOfRule,
} from "../../plan/shapes/shared-rule.ts";
import type { Clock } from "../../runtime/clock.ts";
import { failure } from "../../runtime/problem.ts";
import type { RuleList, SharedRuleStore } from "../../store/shared-rules.ts";

const LIST_EVERY_MS = 50;

/** The caches that the tailer covers for the MySQL listener, beside those of the config. */
export class SharedRules {
  readonly #store: SharedRuleStore;
  readonly #clock: Clock;
  #list: RuleList | undefined;
  #listedAt = Number.NEGATIVE_INFINITY;
  #rules: ReadonlyMap<string, SharedRule> = new Map();

  constructor(store: SharedRuleStore, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  has(cache: string): boolean {
    return this.#rules.has(cache) || FIXED_CACHES.some((name) => name === cache);
  }

  get names(): string[] {
    return [...FIXED_CACHES, ...this.#rules.keys()];
  }

  /** Asks Redis for the rules, unless it did so a moment ago. Says whether they have changed. */
  async refresh(): Promise<boolean> {
    if (this.#clock.now() - this.#listedAt < LIST_EVERY_MS) return false;
    this.#listedAt = this.#clock.now();
    const list = await this.#store.list(this.#list);
    if (list === this.#list) return false;
    this.#list = list;
    this.#rules = new Map(list.rules.map((rule) => [cacheNameOf(rule), rule]));
    return true;
  }

  /** One of these caches, as far as it is known without the schema. */
  unread(cache: string): Resolved<SharedDefinition> {
    const rule = this.#rules.get(cache);
    if (!rule) return resolvedAs(fixedDefinition(cache));
    const unknown = { definition: undefined, usable: undefined, problems: [], locked: false };
    return { ...unknown, cache: sharedCache(cache), names: tablesOfRule(rule) };
  }

  /** Resolves those of the caches that are its own. */
  async read(session: Session, caches: readonly string[]): Promise<Resolved<SharedDefinition>[]> {
    const own = caches
      .filter((cache) => this.has(cache))
      .map((cache) => [this.unread(cache), this.#rules.get(cache)] as const);
    if (own.length === 0) return [];
    const reader = await SharedRuleReader.open(session);
    const all: Resolved<SharedDefinition>[] = [];
    for (const [unread, rule] of own) all.push(rule ? await resolveRule(unread, rule, reader) : unread);
    return all;
  }
}

async function resolveRule(
  unread: Resolved<SharedDefinition>,
  rule: SharedRule,
  reader: SharedRuleReader,
): Promise<Resolved<SharedDefinition>> {
  try {
    const definition = await reader.define(rule);
    if (definition) return resolvedAs(definition);
    return { ...unread, problems: [failure("rule-unfit", "sql", "A rule no longer fits the schema.")] };
  } catch (error) {
    if (isOutage(error)) throw error;
    return { ...unread, problems: [whyUnread("sql", error)], locked: true };
  }
}

function resolvedAs(definition: SharedDefinition): Resolved<SharedDefinition> {
  const { cache, names } = definition;
  return { cache, definition, usable: definition, names, problems: [], locked: false };
}
