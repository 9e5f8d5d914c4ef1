import { type Coverable, isShared } from "../plan/definition.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import { RULE_REPORT_EVERY_MS, type RuleReports, type RuleWishes } from "../store/rule-reports.ts";

/** A rule that no listener has named for this long counts as declined. Its shapes were forgotten, or their process has ended. */
const FORGOTTEN_AFTER_MS = 30_000;
/** A commit that only the listeners need is made at once if they have earned it. Each ten hits earn one. */
const COMMITS_PER_HIT = 1 / 10;
const FREE_COMMITS_PER_MS = 10 / 1000;
const MOST_COMMITS_IN_HAND = 200;

export interface DemandParts {
  readonly reports: RuleReports;
  /** Tells this run of the tailer from others. */
  readonly run: string;
  readonly clock: Clock;
  readonly log: Log;
}

/** What the MySQL listeners want of one run of the tailer, and what their rules have cost it. */
export class Demand {
  readonly #parts: DemandParts;
  /** For each rule that is wanted, by how many listeners. */
  #wanters = new Map<string, number>();
  #declined = new Set<string>();
  /** When each rule was last wanted, or first met. */
  readonly #wantedAt = new WeakMap<Coverable, number>();
  #hitsByProcess = new Map<string, number>();
  readonly #lookupMs = new Map<string, number>();
  #commitsInHand = MOST_COMMITS_IN_HAND;
  #exchangedAt: number;

  constructor(parts: DemandParts) {
    this.#parts = parts;
    this.#exchangedAt = parts.clock.now();
  }

  /** Reads the listeners' reports and writes its own, until the signal aborts. */
  async follow(ended: AbortSignal): Promise<void> {
    const { reports, run, clock, log } = this.#parts;
    while (!ended.aborted) {
      try {
        this.#take(await reports.wishes());
        if (this.#lookupMs.size > 0) await reports.putBill({ run, lookupMs: Object.fromEntries(this.#lookupMs) });
      } catch (error) {
        if (!ended.aborted) log.warn("redis command failed", { error: messageOf(error) });
      }
      await clock.pause(RULE_REPORT_EVERY_MS / 2, ended);
    }
  }

  /** Whether no listener gains from the keys of this rule. A changed row then flushes it, which takes no work. */
  isUnwanted(definition: Coverable): boolean {
    if (!isShared(definition)) return false;
    const [{ name }, now] = [definition.cache, this.#exchangedAt];
    const isWanted = this.#wanters.has(name);
    if (isWanted || !this.#wantedAt.has(definition)) this.#wantedAt.set(definition, now);
    return (
      !isWanted && (this.#declined.has(name) || now - (this.#wantedAt.get(definition) ?? now) > FORGOTTEN_AFTER_MS)
    );
  }

  noteLookups({ cache: { name } }: Coverable, ms: number): void {
    const wanters = this.#wanters.get(name);
    if (wanters) this.#lookupMs.set(name, (this.#lookupMs.get(name) ?? 0) + ms / wanters);
  }

  /** Says whether the listeners have earned a commit, and uses it up. */
  takeCommit(): boolean {
    if (this.#commitsInHand < 1) return false;
    this.#commitsInHand--;
    return true;
  }

  #take(all: readonly RuleWishes[]): void {
    const now = this.#parts.clock.now();
    this.#wanters = new Map();
    for (const rule of all.flatMap(({ wanted }) => wanted)) this.#wanters.set(rule, (this.#wanters.get(rule) ?? 0) + 1);
    this.#declined = new Set(all.flatMap(({ declined }) => declined));
    for (const rule of this.#lookupMs.keys()) if (!this.#wanters.has(rule)) this.#lookupMs.delete(rule);

    let earned = (now - this.#exchangedAt) * FREE_COMMITS_PER_MS;
    for (const { process, hits } of all)
      earned += (hits - (this.#hitsByProcess.get(process) ?? hits)) * COMMITS_PER_HIT;
    this.#commitsInHand = Math.min(this.#commitsInHand + earned, MOST_COMMITS_IN_HAND);
    this.#hitsByProcess = new Map(all.map(({ process, hits }) => [process, hits]));
    this.#exchangedAt = now;
  }
}
