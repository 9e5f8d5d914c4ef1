import type { ShapeText } from "../../../plan/shapes/needs.ts";
import { fixedDefinition, SCHEMA_CACHE } from "../../../plan/shapes/shared-rule.ts";
import type { Gate } from "../../../read/gate.ts";
import type { Refill } from "../../../read/read.ts";
import type { Advice } from "../../../runtime/api-types.ts";
import { Doubling } from "../../../runtime/backoff.ts";
import type { Analyst, Applicant, Finding } from "./analyst.ts";
import type { Dependencies } from "./dependencies.ts";
import { ShapeAccount } from "./shape-account.ts";
import { ShapeCost } from "./shape-cost.ts";
import { ShapeTally } from "./shape-tally.ts";

export const SCHEMA_DEFINITION = fixedDefinition(SCHEMA_CACHE);
const RENEW_EVERY_MS = 60_000;
/** A shape that is refused or not covered is analysed again after this long, and then ever more seldom. */
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 60_000;
/** After DDL it is analysed again at once, but no more often than this. */
const LEAST_GAP_MS = 100;

export interface ShapeParts {
  readonly gate: Gate;
  readonly analyst: Analyst;
}

/** A statement with its literals taken out, and what this process knows of it. */
export class Shape implements Applicant {
  readonly text: ShapeText;
  readonly account = new ShapeAccount();
  readonly cost = new ShapeCost();
  readonly tally = new ShapeTally();
  /** Why it cannot be cached, if that is what its last analysis found. */
  refusal: Advice | undefined;
  /** Otherwise, what it depends on. */
  found: Dependencies | undefined;
  readonly #parts: ShapeParts;
  #analysing = false;
  #analysedAt = Number.NEGATIVE_INFINITY;
  /** Which schema the last analysis saw. Any DDL changes this token. */
  #schemaVersion: string | undefined;
  readonly #retries = new Doubling(FIRST_RETRY_MS, LAST_RETRY_MS);
  #retryMs = FIRST_RETRY_MS;
  #renewedAt = Number.NEGATIVE_INFINITY;

  constructor(text: ShapeText, parts: ShapeParts) {
    this.text = text;
    this.#parts = parts;
  }

  /** Undefined unless the tailer covers all its rules, under the schema that it was analysed against. */
  get covered(): Dependencies | undefined {
    const coverage = this.#parts.gate.coverage(0);
    const { found } = this;
    return found?.definitions.every((definition) => coverage.of(definition)) ? found : undefined;
  }

  /** The same for a read. It keeps the rules in use, or else may start an analysis, and never waits for it. */
  dependencies(now: number): Dependencies | undefined {
    const { gate, analyst } = this.#parts;
    const found = this.covered;
    if (found) {
      this.#retries.reset();
      this.#retryMs = FIRST_RETRY_MS;
      if (now - this.#renewedAt > RENEW_EVERY_MS) {
        this.#renewedAt = now;
        analyst.renew(found.rules);
      }
      return found;
    }
    const waitMs = schemaVersionIn(gate) === this.#schemaVersion ? this.#retryMs : LEAST_GAP_MS;
    // A statement that comes only once is not worth a rule.
    if (this.tally.reads > 1 && !this.#analysing && now - this.#analysedAt >= waitMs) analyst.ask(this);
    return undefined;
  }

  noteRead(): void {
    this.tally.reads++;
    this.account.period.reads++;
  }

  noteHit(): void {
    this.tally.hits++;
    this.account.period.hits++;
    this.cost.noteHit();
  }

  noteMiss(refill: Refill | undefined): void {
    this.tally.misses++;
    if (!refill) return;
    this.account.period.vainReads++;
    this.tally.refills++;
    if (refill === "unchanged") this.tally.unchangedRefills++;
  }

  beginAnalysis(now: number): void {
    const schemaVersion = schemaVersionIn(this.#parts.gate);
    if (schemaVersion !== this.#schemaVersion) this.#retries.reset();
    this.#retryMs = this.#retries.next();
    [this.#analysing, this.#schemaVersion, this.#analysedAt, this.#renewedAt] = [true, schemaVersion, now, now];
  }

  endAnalysis(finding: Finding): void {
    [this.refusal, this.found] = "why" in finding ? [finding, undefined] : [undefined, finding];
    this.#analysing = false;
  }
}

/** A token that any DDL changes, once the tailer has handled it. */
export function schemaVersionIn(gate: Gate): string | undefined {
  return gate.coverage(0).of(SCHEMA_DEFINITION)?.generation;
}
