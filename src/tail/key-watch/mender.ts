import { type KeyRef, keyRefsOf, valuesAt } from "../../mapping/keys.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import type { Clock } from "../../runtime/clock.ts";
import { RateLimiter } from "../../runtime/rate-limiter.ts";
import type { Vouchers } from "../../store/vouchers.ts";
import type { ActionParts } from "../app-keys/actions.ts";
import { belongsToAnother } from "../app-keys/ownership.ts";
import { configuredLifeMs, mend } from "../app-keys/rebuild.ts";
import { rebuildCollection } from "../app-keys/rebuild-collection.ts";

/** While Redis evicts, each key that is brought back pushes out another. */
const RESTORE_GAP_WHILE_EVICTING_MS = 200;
const MOST_QUERIES_PER_SECOND = 500;

export interface MenderParts extends ActionParts {
  readonly vouchers: Vouchers;
  readonly clock: Clock;
}

/** `later` is for a missing key that must wait, because Redis is short of memory. */
export type Mended = "asked" | "needless" | "later";

/** Compares a value of a rebuilt cache with its query, and rewrites it if it is wrong or missing. */
export class Mender {
  readonly #parts: MenderParts;
  readonly #limiter: RateLimiter;
  #restoredAt = Number.NEGATIVE_INFINITY;

  constructor(parts: MenderParts) {
    this.#parts = parts;
    this.#limiter = new RateLimiter(MOST_QUERIES_PER_SECOND, parts.clock);
  }

  /** Whether a missing value would be told to wait. */
  holdsBack(isEvicting: boolean): boolean {
    return isEvicting && this.#parts.clock.now() - this.#restoredAt < RESTORE_GAP_WHILE_EVICTING_MS;
  }

  /** `isEvicting` is asked only about a missing value, after it has been found missing. */
  async mend(definition: AppDefinition, ref: KeyRef, isEvicting: () => Promise<boolean>): Promise<Mended> {
    const { store, vouchers, planner, clock } = this.#parts;
    const ways = valuesAt(definition, ref).filter((values) =>
      keyRefsOf(definition, values).some(([key, field]) => key === ref[0] && field === ref[1]),
    );
    if (ways.length === 0 || store.allowed([ref]).length === 0) return "needless";
    if (belongsToAnother(planner.current.plan, definition, ref)) return "needless";
    if (!(await store.has(ref))) {
      if (configuredLifeMs(definition) > 0 && !(await vouchers.shouldStillLive(ref[0]))) return "needless";
      if (this.holdsBack(await isEvicting())) return "later";
      this.#restoredAt = clock.now();
    }
    await this.#limiter.take(ways.length);
    const [values = [], ...otherWays] = ways;
    if (definition.cache.type === "string") await mend(this.#parts, definition, ref, ways);
    else await rebuildCollection(this.#parts, definition, { values, members: undefined, suspect: ref[0], otherWays });
    // A subscriber may have copied what the other program wrote.
    await this.#parts.notices.ofKeys(definition, [ref]);
    return "asked";
  }
}
