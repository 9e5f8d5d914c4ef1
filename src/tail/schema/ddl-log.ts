import type { Ddl } from "../../mapping/ddl.ts";
import type { Coverable } from "../../plan/definition.ts";
import { Plan, type Reach } from "../../plan/plan.ts";
import type { Resolved } from "../../plan/resolve.ts";

const MAX_REMEMBERED = 1000;

/**
 * The DDL that a run has mapped, numbered. The schema is read beside the run, so a reading may be out of date by the
 * time that it arrives. It notes `visible` when it starts, and counts only for the caches that no later DDL reaches.
 */
export class DdlLog {
  readonly #recent: (readonly Reach[])[] = [];
  #count = 0;
  #visible = 0;

  /** How many statements were mapped. */
  get count(): number {
    return this.#count;
  }

  /** How many of them a new connection is certain to see. */
  get visible(): number {
    return this.#visible;
  }

  add(ddl: Ddl): void {
    this.#count++;
    this.#recent.push([...ddl.alters, ...ddl.extends]);
    if (this.#recent.length > MAX_REMEMBERED) this.#recent.shift();
  }

  /** Call this after a barrier. */
  markVisible(): void {
    this.#visible = this.#count;
  }

  /** Those of `caches` that DDL has reached since the first `seen` statements. */
  outdated(caches: readonly Resolved<Coverable>[], seen: number): ReadonlySet<Resolved<Coverable>> {
    const missed = this.#count - seen;
    if (missed === 0) return new Set();
    if (missed > this.#recent.length) return new Set(caches);
    const plan = new Plan(caches);
    return new Set(this.#recent.slice(-missed).flatMap((reaches) => reaches.flatMap((reach) => plan.reachedBy(reach))));
  }
}
