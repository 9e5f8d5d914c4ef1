import type { StaleRead } from "./history.ts";

const KEPT_OF_EACH_RULE = 3;

/** A statement through the MySQL listener that failed while MySQL and its process were up. */
interface FailedStatement {
  readonly rule: "P7 failed";
  readonly at: number;
  readonly process: number;
  readonly error: string;
}

export type Violation = StaleRead | FailedStatement;
export type Rule = Violation["rule"];

/** Counts the violations of a run, and keeps the first of each rule. */
export class Verdicts {
  readonly counts: Record<Rule, number> = {
    P1: 0,
    P2: 0,
    P3: 0,
    P7: 0,
    "P7 observed": 0,
    "P7 across": 0,
    "P7 failed": 0,
  };
  readonly kept: Violation[] = [];

  add(violation: Violation | undefined): void {
    if (violation && ++this.counts[violation.rule] <= KEPT_OF_EACH_RULE) this.kept.push(violation);
  }
}
