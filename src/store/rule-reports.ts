// What the MySQL listeners and the tailer tell each other of the shared rules. It decides only how precisely the tailer
// invalidates, and how soon, so a report that is lost or late makes no read wrong.

import type { Redis } from "../drivers/redis/client.ts";
import type { Names } from "./names.ts";
import { ReportStore } from "./reports.ts";

/** Both sides report this often. */
export const RULE_REPORT_EVERY_MS = 500;
const TERMS = { lifetimeMs: 5000 };

/** One listener's report. Rules go by the names of their caches. */
export interface RuleWishes {
  readonly process: string;
  /** Those for which a changed row should remove only its own entries. */
  readonly wanted: readonly string[];
  /** Those that it has found not to pay. */
  readonly declined: readonly string[];
  /** Its hits since it started. */
  readonly hits: number;
}

/** The tailer's report. */
export interface RuleBill {
  /** Tells the runs of the tailer apart. */
  readonly run: string;
  /** By rule, the time that its lookups have taken in this run. Each is divided by the listeners that wanted the rule. */
  readonly lookupMs: Readonly<Record<string, number>>;
}

export class RuleReports {
  readonly #wishes: ReportStore<RuleWishes>;
  readonly #bills: ReportStore<RuleBill>;

  constructor(redis: Redis, names: Names) {
    this.#wishes = new ReportStore(redis, names.ruleWishes, TERMS);
    this.#bills = new ReportStore(redis, names.ruleBill, TERMS);
  }

  putWishes(wishes: RuleWishes): Promise<void> {
    return this.#wishes.put(wishes.process, wishes);
  }

  wishes(): Promise<RuleWishes[]> {
    return this.#wishes.all();
  }

  putBill(bill: RuleBill): Promise<void> {
    return this.#bills.put("tailer", bill);
  }

  async bill(): Promise<RuleBill | undefined> {
    return (await this.#bills.all())[0];
  }
}
