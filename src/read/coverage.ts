import type { Plan } from "../plan/plan.ts";
import type { Notice } from "../store/broadcasts.ts";
import { type Coverage, parseCoverage } from "../store/coverage.ts";
import type { Verifications } from "./verifications.ts";

/** All that a reader needs of something that the tailer covers: a configured cache, or a rule of the MySQL listener. */
export interface Covered {
  readonly id: string;
  readonly cache: { readonly name: string; readonly invalidateEveryMs?: number };
}

export interface PendingSince {
  /** That of the commit which first went ahead without the work. */
  readonly count: number;
  /** When the proxy was last verified before that commit. The cache stays verified as of then. */
  readonly verifiedAt: number;
}

/** What one bucket's state says of each cache, as far as this proxy has heard. */
export class BucketCoverage {
  readonly #covered = new Map<string, Coverage>();
  #pending = new Map<string, PendingSince>();
  /** The last answer of `uncoveredIn`. It is asked every second, and working it out takes a look at every cache. */
  #uncovered: { readonly plan: Plan; readonly caches: readonly string[] } | undefined;
  /** The last answer of `of`. Every hit asks, and to compare two equal ids takes a twentieth of a hit's time. */
  #last: { readonly definition: Covered; readonly coverage: Coverage | undefined } | undefined;

  /** The caches for which the tailer has put off work. */
  get pending(): ReadonlyMap<string, PendingSince> {
    return this.#pending;
  }

  get(cache: string): Coverage | undefined {
    return this.#covered.get(cache);
  }

  /** Undefined unless the tailer covers this very definition. */
  of(definition: Covered): Coverage | undefined {
    if (this.#last?.definition !== definition) {
      const coverage = this.#covered.get(definition.cache.name);
      this.#last = { definition, coverage: coverage?.id === definition.id ? coverage : undefined };
    }
    return this.#last.coverage;
  }

  /** The names of the plan's caches that the tailer defines otherwise, or not at all. */
  uncoveredIn(plan: Plan): readonly string[] {
    if (this.#uncovered?.plan !== plan) {
      const uncovered = plan.caches.filter(({ usable }) => !(usable && this.of(usable)));
      this.#uncovered = { plan, caches: uncovered.map(({ cache }) => cache.name) };
    }
    return this.#uncovered.caches;
  }

  apply({ caches, pending, whole }: Notice, verifications: Verifications): void {
    const before = this.#pending;
    this.#last = undefined;
    if (whole) {
      this.#covered.clear();
      this.#uncovered = undefined;
      this.#pending = new Map();
    }
    for (const [cache, text] of Object.entries(caches)) {
      const coverage = text === false ? undefined : parseCoverage(text);
      if (coverage?.id !== this.#covered.get(cache)?.id) this.#uncovered = undefined;
      if (coverage) this.#covered.set(cache, coverage);
      else this.#covered.delete(cache);
    }
    for (const [cache, count] of Object.entries(pending)) {
      if (count === false) this.#pending.delete(cache);
      else {
        const known = before.get(cache);
        this.#pending.set(
          cache,
          known?.count === count ? known : { count, verifiedAt: verifications.lastBefore(count) },
        );
      }
    }
  }

  /** Call this when earlier verifications no longer count. */
  unverify(): void {
    for (const [cache, { count }] of this.#pending)
      this.#pending.set(cache, { count, verifiedAt: Number.NEGATIVE_INFINITY });
  }
}
