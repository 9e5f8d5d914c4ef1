import type { SqlConfig } from "../../../config/config.ts";
import type { SharedDefinition } from "../../../plan/definition.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Log } from "../../../runtime/log.ts";
import type { Metrics } from "../../../runtime/metrics.ts";
import { messageOf } from "../../../runtime/problem.ts";
import { RULE_REPORT_EVERY_MS, type RuleBill, type RuleReports } from "../../../store/rule-reports.ts";
import type { Hurry } from "../../../tail/hurry.ts";
import type { Shape } from "./shape.ts";

/** A wait that shares nothing costs a snapshot, a probe and a barrier. Any more in a quiet period are not its doing. */
const MOST_STATEMENTS_PER_WAIT = 3;
/** What a probe and a commit take of cachetail's and Redis's time, which clients wait for too. The unit is a plain statement. */
const WORK_PER_PROBE = 1;
const WORK_PER_COMMIT = 5;
/** Each period's probes count for this much of the time that a probe is taken to need. */
const PROBE_WEIGHT = 1 / 4;
/** Under load a client's statement queues for longer than a probe. So the quickest shape sets the price, up to this many probes. */
const MOST_PROBES_PER_STATEMENT = 2;
const FIRST_PROBE_MS = 0.2;

export interface AccountantParts {
  /** That of the moment. */
  readonly config: () => SqlConfig;
  /** Gives the shapes that have rules. */
  readonly shapes: () => Shape[];
  readonly reports: RuleReports;
  readonly hurry: Hurry;
  /** Tells this process from the others. */
  readonly process: string;
  readonly metrics: Metrics;
  readonly clock: Clock;
  readonly log: Log;
}

/** This process's own statements so far. */
interface Totals {
  readonly probes: number;
  readonly probeMs: number;
  readonly snapshots: number;
  /** The tailer's, of those that it has made in a hurry. Each takes a barrier. */
  readonly commits: number;
  readonly inquiries: number;
}

/** Shares out what cachetail's own statements cost MySQL among the shapes, and tells the tailer which rules pay. */
export class Accountant {
  readonly #parts: AccountantParts;
  #totals: Totals = { probes: 0, probeMs: 0, snapshots: 0, commits: 0, inquiries: 0 };
  #probeMs = FIRST_PROBE_MS;
  #bill: RuleBill | undefined;
  #hits = 0;

  constructor(parts: AccountantParts) {
    this.#parts = parts;
  }

  async run(stop: AbortSignal): Promise<void> {
    const { reports, metrics, clock, log } = this.#parts;
    const warn = (error: unknown): undefined => {
      if (!stop.aborted) log.warn("redis command failed", { error: messageOf(error) });
    };
    while (!stop.aborted) {
      await clock.pause(RULE_REPORT_EVERY_MS, stop);
      const shapes = this.#parts.shapes();
      if (stop.aborted) return;
      const hasLookups = shapes.some((shape) => rulesOf(shape).some(looksUp));
      const bill = hasLookups ? await reports.bill().catch(warn) : undefined;
      if (shapes.length > 0) this.#settle(shapes, this.#lookupsSinceLast(bill));
      metrics.sqlAccounts.resting = shapes.filter(({ account }) => account.standing === "resting").length;
      if (shapes.length > 0) await this.#reportWishes(shapes).catch(warn);
    }
  }

  #settle(shapes: readonly Shape[], lookupMsByRule: ReadonlyMap<string, number>): void {
    const { config, metrics, clock } = this.#parts;
    const cached = shapes.filter(({ account }) => account.standing !== "resting");
    const sum = (field: "reads" | "hits" | "waits"): number =>
      cached.reduce((total, { account }) => total + account.period[field], 0);
    const { probes, snapshots, commits, inquiries } = this.#ownSinceLast();
    const forWaits = probes + snapshots + commits;
    const waits = Math.max(sum("waits"), forWaits / MOST_STATEMENTS_PER_WAIT, 1);
    const work = ((probes * WORK_PER_PROBE + commits * WORK_PER_COMMIT) * sum("waits")) / waits;
    // Waits share their probes and commits, which would go on if one shape rested. So all that wait stand or fall together.
    const stakeOf = (shape: Shape): number => (shape.account.period.waits > 0 ? gainOf(shape) : 0);
    const stakes = cached.reduce((total, shape) => total + stakeOf(shape), Number.EPSILON);
    const perRead = inquiries / Math.max(sum("reads"), 1);
    const lookupMs = shareLookups(cached, lookupMsByRule);
    const statementMs = this.#statementMsAmong(shapes);
    const now = clock.now();
    this.#hits += sum("hits");
    for (const shape of shapes) {
      const { account, cost } = shape;
      const { savedMs, spentMs, standing, period } = account;
      const hitMs = cost.typicalMs || statementMs;
      const charges = {
        hitMs,
        statementMs: Math.min(statementMs, hitMs),
        statements: standing === "resting" ? 0 : (period.waits * forWaits) / waits + period.reads * perRead,
        ownWork: (work * stakeOf(shape)) / stakes,
        lookupMs: lookupMs.get(shape) ?? 0,
      };
      account.settle(charges, now, config().stepAside);
      metrics.sqlAccounts.savedMs += account.savedMs - savedMs;
      metrics.sqlAccounts.spentMs += account.spentMs - spentMs;
    }
  }

  /** What the plainest statement takes. */
  #statementMsAmong(shapes: readonly Shape[]): number {
    const read = shapes.filter(({ account, cost }) => account.period.reads > 0 && cost.typicalMs > 0);
    const quickestMs = read.reduce(
      (ms, { cost }) => Math.min(ms, cost.typicalMs),
      MOST_PROBES_PER_STATEMENT * this.#probeMs,
    );
    return Math.max(quickestMs, this.#probeMs);
  }

  #ownSinceLast(): Omit<Totals, "probeMs"> {
    const { metrics, hurry } = this.#parts;
    const { probe, snapshot, session } = metrics.ownStatements;
    const before = this.#totals;
    this.#totals = {
      probes: probe.count,
      probeMs: probe.ms,
      snapshots: snapshot.count,
      commits: hurry.commits,
      inquiries: session.count,
    };
    const more = (field: keyof Totals): number => this.#totals[field] - before[field];
    if (more("probes") > 0) this.#probeMs += (more("probeMs") / more("probes") - this.#probeMs) * PROBE_WEIGHT;
    return {
      probes: more("probes"),
      snapshots: more("snapshots"),
      commits: more("commits"),
      inquiries: more("inquiries"),
    };
  }

  #lookupsSinceLast(bill: RuleBill | undefined): Map<string, number> {
    if (!bill) return new Map();
    const before = this.#bill;
    this.#bill = bill;
    // What the first bill shows was spent for others.
    if (!before) return new Map();
    return new Map(
      Object.entries(bill.lookupMs).map(([rule, ms]) => {
        const billedMs = before.run === bill.run ? (before.lookupMs[rule] ?? 0) : 0;
        // The tailer starts again from nothing for a rule that had been declined.
        return [rule, ms >= billedMs ? ms - billedMs : ms];
      }),
    );
  }

  #reportWishes(shapes: readonly Shape[]): Promise<void> {
    const { config, reports, process, clock } = this.#parts;
    const [wanted, declined] = [new Set<string>(), new Set<string>()];
    const expiredAt = clock.now() - config().ttlMs;
    for (const shape of shapes) {
      if (shape.account.lastReadAt < expiredAt) continue;
      for (const rule of rulesOf(shape)) (wants(shape, rule) ? wanted : declined).add(rule.cache.name);
    }
    return reports.putWishes({ process, wanted: [...wanted], declined: [...declined], hits: this.#hits });
  }
}

function gainOf({ account, cost }: Shape): number {
  return account.period.hits * cost.typicalMs;
}

function rulesOf({ found }: Shape): SharedDefinition[] {
  return found?.uses.map(({ definition }) => definition) ?? [];
}

function looksUp({ rules }: SharedDefinition): boolean {
  return rules.some(({ target }) => target.kind === "lookup");
}

function wants({ account: { standing } }: Shape, rule: SharedDefinition): boolean {
  return standing === "precise" || (standing === "blunt" && !looksUp(rule));
}

/** The shapes that want a rule pay for its lookups by what each has gained, or alike if none has. */
function shareLookups(shapes: readonly Shape[], lookupMsByRule: ReadonlyMap<string, number>): Map<Shape, number> {
  const weightOf = (shape: Shape): number => gainOf(shape) + Number.EPSILON;
  const claims = shapes.flatMap((shape) =>
    rulesOf(shape)
      .filter((rule) => lookupMsByRule.has(rule.cache.name) && wants(shape, rule))
      .map(({ cache }) => ({ shape, rule: cache.name })),
  );
  const weights = new Map<string, number>();
  for (const { shape, rule } of claims) weights.set(rule, (weights.get(rule) ?? 0) + weightOf(shape));
  const shares = new Map<Shape, number>();
  for (const { shape, rule } of claims) {
    const ms = ((lookupMsByRule.get(rule) ?? 0) * weightOf(shape)) / (weights.get(rule) ?? 1);
    shares.set(shape, (shares.get(shape) ?? 0) + ms);
  }
  return shares;
}
