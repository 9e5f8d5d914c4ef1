import { Counter, Gauge, Histogram, Registry } from "prom-client";
import type { CacheCounts, ReadCounts, ReadOutcome, Traffic } from "./api-types.ts";

export const METRICS_CONTENT_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

const SECONDS = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60];

const READ_OUTCOMES: readonly ReadOutcome[] = ["hit", "miss", "bypass", "stale", "error"];

/** Why cachetail sends MySQL a statement of its own. */
const PURPOSES = ["probe", "snapshot", "session", "tailer", "lookup", "schema", "fill", "rebuild", "audit"] as const;

export type Purpose = (typeof PURPOSES)[number];

export const noCounts = (): CacheCounts => ({
  hit: 0,
  miss: 0,
  bypass: 0,
  stale: 0,
  error: 0,
  flushes: 0,
  invalidated: 0,
  fills: 0,
  unchangedRefills: 0,
});

/** Labels hold only cache names and fixed words, so their number is bounded by the config. */
export class Metrics {
  readonly registry = new Registry();
  /** By cache, for each second's report. Summing them from prom-client's counters is slow with thousands of caches. */
  readonly #counts = new Map<string, CacheCounts>();
  /** Those of `#counts` that have had a read. Reads are counted only here, since labels would cost more than a hit does. */
  readonly #reads = new Map<string, ReadCounts>();
  readonly #fills = this.#counter("fills", "Fills, stored or revoked by a change.", ["cache", "outcome"]);
  readonly #unchangedRefills = this.#counter(
    "unchanged_refills",
    "Fills after an invalidation that brought the same value.",
    ["cache"],
  );
  readonly unsharedWrites = this.#counter(
    "unshared_writes",
    "Writes that went ahead before the other processes knew.",
    [],
  );
  readonly refreshes = this.#counter("refreshes", "Fills begun behind a logically expired answer.", ["cache"]);
  readonly bloomRejections = this.#counter("bloom_rejections", "Reads of absent keys that a Bloom filter answered.", [
    "cache",
  ]);
  readonly #flushes = this.#counter("flushes", "Whole caches invalidated, by reason.", ["cache", "reason"]);
  readonly #invalidatedKeys = this.#counter("invalidated_keys", "Single keys invalidated.", ["cache"]);
  readonly wrongTypeKeys = this.#counter("wrong_type_keys", "App-owned keys left alone for their Redis type.", [
    "cache",
  ]);
  readonly replicaFills = this.#counter("replica_fills", "Fills that a replica took, or left to the primary.", [
    "outcome",
  ]);
  readonly incompleteMessages = this.#counter(
    "incomplete_messages",
    "Changes published as Canal JSON without their rows.",
    [],
  );
  readonly auditChecked = this.#counter("audit_checked", "Values that the audit compared.", ["cache"]);
  readonly auditStale = this.#counter("audit_stale", "Values that the audit found stale.", ["cache"]);
  readonly auditRatio = this.gauge(
    "audit_stale_ratio",
    "The stale share of a cache in the audit's last pass.",
    ["cache"],
    "max",
  );
  readonly invalidationDelay = this.#histogram(
    "invalidation_delay",
    "From the commit of a batch's oldest change to its invalidation.",
    [],
  );
  /** Why the MySQL listener passed SELECTs on, counted apart for the same reason as `reads`. */
  readonly sqlBypasses = new Map<string, number>();
  /** These two are plain numbers too, and the MySQL listener reads them for its accounts. */
  readonly ownStatements = Object.fromEntries(PURPOSES.map((purpose) => [purpose, { count: 0, ms: 0 }])) as Record<
    Purpose,
    { count: number; ms: number }
  >;
  readonly sqlAccounts = { savedMs: 0, spentMs: 0, resting: 0 };
  readonly lockWaits = this.#histogram("lock_wait", "Time spent getting a cache's lock.", ["cache"]);
  readonly sqlOwnAnswers = this.#counter(
    "sql_own_answers",
    "Statements around a read that the listener answered itself.",
    [],
  );
  readonly sqlAuditRaces = this.#counter(
    "sql_audit_races",
    "Audited hits that differed while a write was on its way.",
    [],
  );
  readonly sqlConnections = this.gauge("sql_connections", "Clients of the MySQL listener.", [], "sum");
  readonly sqlRefusedLogins = this.#counter("sql_refused_logins", "Logins to the MySQL listener that failed.", [
    "reason",
  ]);

  constructor() {
    this.#counterOf("reads", "Reads, by where the answer came from.", ["cache", "outcome"], () =>
      [...this.#reads].flatMap(([cache, counts]) =>
        READ_OUTCOMES.map((outcome) => [{ cache, outcome }, counts[outcome]]),
      ),
    );
    this.#counterOf("sql_bypasses", "SELECTs that the MySQL listener passed on, by reason.", ["reason"], () =>
      [...this.sqlBypasses].map(([reason, count]) => [{ reason }, count]),
    );
    this.#counterOf("own_statements", "Statements that cachetail sent MySQL for itself.", ["purpose"], () =>
      PURPOSES.map((purpose) => [{ purpose }, this.ownStatements[purpose].count]),
    );
    const { sqlAccounts } = this;
    this.gauge("sql_net_saving_seconds", "MySQL's time that hits saved, less what they cost it.", [], "sum", (gauge) =>
      gauge.set((sqlAccounts.savedMs - sqlAccounts.spentMs) / 1000),
    );
    this.gauge("sql_resting_shapes", "Shapes that are only relayed, as caching did not pay.", [], "sum", (gauge) =>
      gauge.set(sqlAccounts.resting),
    );
  }

  /** The reads of all caches so far, and how many of them were hits. */
  get readTotals(): Traffic {
    const totals = { reads: 0, hits: 0 };
    for (const counts of this.#reads.values()) {
      for (const outcome of READ_OUTCOMES) totals.reads += counts[outcome];
      totals.hits += counts.hit;
    }
    return totals;
  }

  countRead(cache: string, outcome: ReadOutcome): void {
    let counts = this.#reads.get(cache);
    if (!counts) {
      counts = this.#countsOf(cache);
      this.#reads.set(cache, counts);
    }
    counts[outcome]++;
  }

  countOwnStatement(purpose: Purpose, ms = 0): void {
    const own = this.ownStatements[purpose];
    own.count++;
    own.ms += ms;
  }

  countFlush(cache: string, reason: string): void {
    this.#flushes.inc({ cache, reason });
    this.#countsOf(cache).flushes++;
  }

  countInvalidated(cache: string, keys: number): void {
    this.#invalidatedKeys.inc({ cache }, keys);
    this.#countsOf(cache).invalidated += keys;
  }

  countFill(cache: string, outcome: "stored" | "revoked"): void {
    this.#fills.inc({ cache, outcome });
    if (outcome === "stored") this.#countsOf(cache).fills++;
  }

  countUnchangedRefill(cache: string): void {
    this.#unchangedRefills.inc({ cache });
    this.#countsOf(cache).unchangedRefills++;
  }

  /** Leaves out the caches for which nothing was counted. The counts are not copies, so they go on rising. */
  countsByCache(isWanted: (cache: string) => boolean): Record<string, Readonly<CacheCounts>> {
    return Object.fromEntries([...this.#counts].filter(([cache]) => isWanted(cache)));
  }

  /** `aggregator` joins the values of several workers. */
  gauge<Label extends string>(
    name: string,
    help: string,
    labelNames: Label[],
    aggregator: "sum" | "max" | "min",
    collect?: (gauge: Gauge<Label>) => void | Promise<void>,
  ): Gauge<Label> {
    const gauge: Gauge<Label> = new Gauge({
      name: `cachetail_${name}`,
      help,
      labelNames,
      aggregator,
      collect: () => collect?.(gauge),
      registers: [this.registry],
    });
    return gauge;
  }

  #countsOf(cache: string): CacheCounts {
    const counts = this.#counts.get(cache) ?? noCounts();
    this.#counts.set(cache, counts);
    return counts;
  }

  #counter<Label extends string>(
    name: string,
    help: string,
    labelNames: Label[],
    collect?: () => void,
  ): Counter<Label> {
    return new Counter({ name: `cachetail_${name}_total`, help, labelNames, collect, registers: [this.registry] });
  }

  /** A counter whose values are kept elsewhere, and read at each scrape. */
  #counterOf<Label extends string>(
    name: string,
    help: string,
    labelNames: Label[],
    read: () => [labels: Record<Label, string>, count: number][],
  ): void {
    const counter = this.#counter(name, help, labelNames, () => {
      counter.reset();
      for (const [labels, count] of read()) counter.inc(labels, count);
    });
  }

  #histogram<Label extends string>(name: string, help: string, labelNames: Label[]): Histogram<Label> {
    return new Histogram({
      name: `cachetail_${name}_seconds`,
      help,
      labelNames,
      buckets: SECONDS,
      registers: [this.registry],
    });
  }
}
