import { Doubling } from "../../../runtime/backoff.ts";

/** A shape may lose as much as this many plain statements cost, and one of its own reads, before it first rests. */
const FIRST_ALLOWANCE = 300;
/** After a rest it may lose this many, and this share of what its reads took MySQL during the rest. */
const LATER_ALLOWANCE = 30;
const ALLOWANCE_PER_RESTING_READ = 0.02;
/** What a shape has gained beyond its first allowance halves in this time, so that old gains hide no new loss. */
const GAINS_HALF_LIFE_MS = 6000;
/** A trial begins with a cold cache, so its losses are forgiven for this long, provided that this share of its reads hit. */
const WARMING_MS = 2500;
const PROMISING_HITS = 0.1;
const FIRST_REST_MS = 4000;
const LAST_REST_MS = 45_000;
/** A read that the cache handles in vain costs its client about this share of a plain statement. */
const STATEMENTS_PER_VAIN_READ = 1 / 3;
/** While at least one miss in this many is of a statement that has come before, the cache may only be cold. */
const MISSES_PER_REPEAT = 30;
/** A client's wait takes nobody's CPU, so it counts for this share of MySQL's time. */
const WEIGHT_OF_DELAY = 1 / 8;

/** A `blunt` shape is cached without lookups, so any write to a joined table removes its entries. */
export type Standing = "precise" | "blunt" | "resting";

/** What a shape's reads have done since its account was last settled. */
export class Period {
  reads = 0;
  hits = 0;
  /** The hits that MySQL ran even so, for the audit. */
  audited = 0;
  /** The reads that needed a probe or a bracket. */
  waits = 0;
  /** The reads that had to fill an entry again, or that went through the cache and left nothing in it. */
  vainReads = 0;
  /** The misses whose statements were seen for the first time, and the others. */
  newMisses = 0;
  repeatedMisses = 0;
  /** How long the cache held reads before it answered them or passed them on. */
  delayMs = 0;
}

/** The prices of one period, in MySQL's time. */
export interface Charges {
  /** What a hit saves. */
  readonly hitMs: number;
  /** What the plainest statement takes. */
  readonly statementMs: number;
  /** The shape's share of cachetail's own statements, apart from lookups. */
  readonly statements: number;
  /** What those cost cachetail itself, counted in plain statements. */
  readonly ownWork: number;
  readonly lookupMs: number;
}

/** What caching one shape has saved and cost in this process, and so whether it goes on. */
export class ShapeAccount {
  /** Estimates of MySQL's time: what the hits have saved, and what cachetail's own statements have taken. */
  savedMs = 0;
  spentMs = 0;
  lastReadAt = Number.NEGATIVE_INFINITY;
  standing: Standing = "precise";
  period = new Period();
  readonly #rests = new Doubling(FIRST_REST_MS, LAST_REST_MS);
  /** What it may still lose. Undefined until its first period is settled. */
  #balanceMs: number | undefined;
  #settledAt = 0;
  /** When it last became precise, or will again. */
  #preciseFrom: number | undefined;

  /** Ends the period. Without `mayStepAside` it only keeps the sums. */
  settle(charges: Charges, now: number, mayStepAside: boolean): void {
    const { hitMs, statementMs, statements, ownWork, lookupMs } = charges;
    const { reads, hits, audited, vainReads, newMisses, repeatedMisses, delayMs } = this.period;
    const [savedMs, spentMs] = [hits * hitMs, statements * statementMs + lookupMs];
    this.period = new Period();
    this.savedMs += savedMs;
    // The operator has asked for the audit, so its cost makes no shape rest.
    this.spentMs += spentMs + audited * hitMs;
    if (reads > 0) this.lastReadAt = now;
    if (!mayStepAside) return;

    const inVain = vainReads + Math.max(0, newMisses - MISSES_PER_REPEAT * (repeatedMisses + hits));
    const burdenMs = (inVain * STATEMENTS_PER_VAIN_READ + ownWork) * statementMs + delayMs * WEIGHT_OF_DELAY;
    const gainMs =
      this.standing === "resting" ? reads * hitMs * ALLOWANCE_PER_RESTING_READ : savedMs - spentMs - burdenMs;
    const preciseForMs = now - (this.#preciseFrom ??= now);
    const isWarming = this.standing === "precise" && preciseForMs < WARMING_MS && hits > reads * PROMISING_HITS;
    const balanceMs =
      this.#fadedBalanceMs(FIRST_ALLOWANCE * statementMs + hitMs, now) + (isWarming ? Math.max(gainMs, 0) : gainMs);
    const laterAllowanceMs = LATER_ALLOWANCE * statementMs + hitMs;
    [this.#balanceMs, this.#settledAt] = [balanceMs, now];
    if (balanceMs < 0) {
      const paysWithoutLookups = this.standing === "precise" && hits > 0 && gainMs + lookupMs > 0;
      this.#stepDown(paysWithoutLookups ? "blunt" : "resting", preciseForMs, now);
      this.#balanceMs = paysWithoutLookups ? laterAllowanceMs : 0;
    } else if (this.standing !== "precise" && preciseForMs >= 0 && reads > 0) {
      [this.standing, this.#preciseFrom] = ["precise", now];
      this.#balanceMs += laterAllowanceMs;
    }
  }

  #fadedBalanceMs(firstAllowanceMs: number, now: number): number {
    const balanceMs = this.#balanceMs ?? firstAllowanceMs;
    if (this.standing === "resting" || balanceMs <= firstAllowanceMs) return balanceMs;
    return firstAllowanceMs + (balanceMs - firstAllowanceMs) * 0.5 ** ((now - this.#settledAt) / GAINS_HALF_LIFE_MS);
  }

  /** Each trial that soon fails doubles the time to the next. */
  #stepDown(standing: Standing, preciseForMs: number, now: number): void {
    if (this.standing === "precise") {
      if (preciseForMs > LAST_REST_MS) this.#rests.reset();
      this.#preciseFrom = now + this.#rests.next();
    }
    this.standing = standing;
  }
}
