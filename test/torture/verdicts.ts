import type { StaleRead } from "./history.ts";

const KEPT_OF_EACH_RULE = 3;

/** A statement through the MySQL listener that failed while MySQL and its process were up. */
interface FailedStatement {
  readonly rule: "P7 failed";
  readonly at: number;
  readonly process: number;
  readonly error: string;
}

export interface BalanceRead {
  readonly account: number;
  readonly balance: number;
  readonly isHit: boolean;
}

/** A transaction whose reads of all accounts cannot have come from one snapshot. */
interface BrokenSum {
  readonly rule: "P7 snapshot";
  readonly at: number;
  readonly process: number;
  readonly style: string;
  readonly isPrepared: boolean;
  /** The sum of the reads, less the money that there is. */
  readonly excess: number;
  readonly reads: readonly BalanceRead[];
}

/** A rebuilt key or field that did not come to equal its query in a quiet time. */
export interface WrongKey {
  readonly rule: "P1 rebuilt";
  readonly at: number;
  readonly key: string;
  readonly found: readonly string[];
  readonly wanted: readonly string[];
}

export type Violation = StaleRead | FailedStatement | BrokenSum | WrongKey;
export type Rule = Violation["rule"];

/** Counts the violations of a run, and keeps the first of each rule. */
export class Verdicts {
  readonly counts: Record<Rule, number> = {
    P1: 0,
    "P1 rebuilt": 0,
    P2: 0,
    "P1 client": 0,
    "P2 client": 0,
    P3: 0,
    P7: 0,
    "P7 observed": 0,
    "P7 across": 0,
    "P7 snapshot": 0,
    "P7 failed": 0,
  };
  readonly kept: Violation[] = [];

  add(violation: Violation | undefined): void {
    if (violation && ++this.counts[violation.rule] <= KEPT_OF_EACH_RULE) this.kept.push(violation);
  }
}
