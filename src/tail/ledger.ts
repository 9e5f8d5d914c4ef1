import { UNREAD_LAYOUT } from "../mapping/survive.ts";
import type { Coverable } from "../plan/definition.ts";
import { isSharedCache } from "../plan/shapes/shared-rule.ts";
import type { Cover } from "../store/coverage.ts";
import type { CoverageChanges, State } from "../store/state.ts";
import type { Covering, Pending } from "./sink.ts";

/** Hears which spaces hold entries that can be hits. */
export interface SpaceListener {
  retire(space: string): void;
  revive(space: string): void;
}

/** Remembers what the state says of each cache, so that a commit carries only what has changed. */
export class Ledger {
  readonly #spaces: SpaceListener;
  /** Undefined for a cache on which the buckets disagree, as after a crash between their commits. */
  readonly #covers = new Map<string, Cover | undefined>();
  /** For each pending cache, the count of the commit since which it is pending. Undefined if an earlier run left it so. */
  #pending: ReadonlyMap<string, number | undefined>;
  #covering: Covering | undefined;

  /** `states` has one state for each bucket. */
  constructor(states: readonly State[], spaces: SpaceListener) {
    this.#spaces = spaces;
    this.#pending = new Map(states.flatMap(({ pending }) => pending.map((cache) => [cache, undefined])));
    for (const [cache, cover] of new Map(states.flatMap(({ covered }) => [...covered]))) {
      const agreed = states.every(({ covered }) => isSame(covered.get(cache), cover));
      this.#covers.set(cache, agreed ? cover : undefined);
    }
  }

  get covered(): Map<string, Cover> {
    return new Map([...this.#covers].filter((pair): pair is [string, Cover] => pair[1] !== undefined));
  }

  /** Undefined if this definition is not the one that is covered. */
  spaceOf({ cache, id }: Coverable): string | undefined {
    const cover = this.#covers.get(cache.name);
    return cover?.id === id ? cover.space : undefined;
  }

  /** Takes in what the next commit is to store, and gives the difference. `flushed` has the caches that start empty. */
  advance(covering: Covering, pending: Pending): CoverageChanges {
    const changes = covering === this.#covering ? { covered: [], uncovered: [], flushed: [] } : this.#cover(covering);
    this.#covering = covering;
    return { ...changes, pending: this.#putOff(pending) };
  }

  #cover({ plan, inDoubt }: Covering): Omit<CoverageChanges, "pending"> {
    const definitions = plan.definitions.filter(({ cache }) => !inDoubt.has(cache.name));
    const names = new Set(definitions.map(({ cache }) => cache.name));
    const uncovered = [...this.#covers.keys()].filter((cache) => !names.has(cache));
    for (const cache of uncovered) this.#drop(cache);

    const covered: [string, Cover][] = [];
    const flushed: string[] = [];
    for (const definition of definitions) {
      const { id, layout, cache } = definition;
      const kept = this.spaceOf(definition);
      if (kept !== undefined && this.#covers.get(cache.name)?.layout === layout) continue;
      const space = kept ?? (layout === UNREAD_LAYOUT ? id : layout);
      if (kept === undefined) {
        this.#drop(cache.name);
        this.#spaces.revive(space);
        flushed.push(cache.name);
      }
      this.#covers.set(cache.name, { space, id, layout });
      covered.push([cache.name, { space, id, layout }]);
    }
    return { covered, uncovered, flushed };
  }

  #drop(cache: string): void {
    const cover = this.#covers.get(cache);
    // A shared rule has no entries, so there is nothing for which to scan Redis. Its guards expire by themselves.
    if (cover && !isSharedCache(cache)) this.#spaces.retire(cover.space);
    this.#covers.delete(cache);
  }

  #putOff(all: Pending): CoverageChanges["pending"] {
    const oldest = new Map<string, number>();
    for (const [cache, count] of all) oldest.set(cache, Math.min(count, oldest.get(cache) ?? count));
    const before = this.#pending;
    this.#pending = oldest;
    return [
      ...[...before.keys()].filter((cache) => !oldest.has(cache)).map((cache) => [cache, false] as const),
      ...[...oldest].filter(([cache, count]) => before.get(cache) !== count),
    ];
  }
}

function isSame(one: Cover | undefined, other: Cover): boolean {
  return one?.space === other.space && one.id === other.id && one.layout === other.layout;
}
