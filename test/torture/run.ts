import { setTimeout as sleep } from "node:timers/promises";
import { seeded } from "../support/random.ts";
import type { Application } from "./application.ts";
import { Database } from "./database.ts";
import { CLIENT_FAULTS } from "./faults.ts";
import { Fleet, type Subject } from "./fleet.ts";
import { LISTENER_FAULTS } from "./listener-faults.ts";
import { REBUILT_CACHES } from "./rebuilt-keys.ts";
import { recipeClient } from "./recipe.ts";
import { TOPOLOGIES } from "./topologies.ts";
import type { Rule, Violation } from "./verdicts.ts";
import { Workload } from "./workload.ts";

const LEAST_HIT_SHARE = 0.3;
/**
 * Lower, since a read that meets a mark of any process goes to MySQL, and many faults keep marks open for long. The join
 * meets the mark of every key, and the reads around a write hardly ever hit.
 */
const LEAST_LISTENER_HIT_SHARE = 0.2;
/** The share of the listener's reads that must have been checked across processes. */
const LEAST_ACROSS_SHARE = 0.05;
/** The share of the checked transactions that must have had both hits and reads from MySQL. */
const LEAST_MIXED_SHARE = 0.1;
/** The share of the clients' reads, outside quiet times, that must have been hits in their own memory. */
const LEAST_MEMORY_HIT_SHARE = 0.15;

export interface Options {
  readonly subject: Subject;
  readonly topology: string;
  readonly seed: string;
  readonly durationMs: number;
  /** Undefined for all. */
  readonly faults?: readonly string[];
  /** For a flawed subject: the run ends at a violation of one of these rules, and no other violation counts. */
  readonly expected?: readonly Rule[];
}

/** Prints its report. */
export async function torture(options: Options): Promise<"held" | "violated" | "meaningless"> {
  const { subject, seed, expected } = options;
  const database = await Database.start();
  const topology = await TOPOLOGIES[options.topology]?.(database);
  if (!topology) throw new Error(`--topology must be one of ${Object.keys(TOPOLOGIES).join(", ")}.`);
  const { redis } = topology;
  // A flawed subject runs without the parts of the workload that cannot catch it, which would only slow it down.
  const checks = (rule: Rule): boolean => subject !== "textbook" && (expected?.includes(rule) ?? true);
  const settings = { mysql: { url: database.url }, redis: redis.settings, ...topology.settings };
  const fleet = new Fleet(subject, settings, checks("P1 rebuilt") ? REBUILT_CACHES : []);
  const hasNearClients = checks("P1 client") || checks("P2 client");
  const faults = {
    ...topology.faults,
    ...(fleet.hasListener && LISTENER_FAULTS),
    ...(hasNearClients && CLIENT_FAULTS),
  };
  const names = options.faults ?? Object.keys(faults);
  if (names.some((name) => !faults[name])) throw new Error(`--faults takes ${Object.keys(faults).join(", ")}.`);

  await Promise.all([0, 1, 2].map((index) => fleet.start(index)));
  const recipe = subject === "textbook" ? recipeClient(redis.settings) : undefined;
  const workload = new Workload(database, fleet, seeded(`${seed} workload`), {
    recipe,
    applicationRedis: checks("P1 rebuilt") ? redis.settings : undefined,
    hasNearClients,
  });
  const isViolated = (): boolean => workload.verdicts.kept.some(({ rule }) => expected?.includes(rule) ?? true);
  const random = seeded(seed);
  const done: string[] = [];
  console.log(`\n${subject} on ${options.topology}, seed ${seed}`);

  workload.start();
  await workload.settle();
  const startedAt = performance.now();
  try {
    for (let round: string[] = []; performance.now() - startedAt < options.durationMs || done.length < names.length; ) {
      if (expected && isViolated()) break;
      if (round.length === 0) round = [...names];
      const [name = ""] = round.splice(random(round.length), 1);
      done.push(`${name}@${Math.round(performance.now())}`);
      await faults[name]?.({ database, redis, fleet, workload, random });
      if (expected && isViolated()) break;
      await sleep(300 + random(700));
      await workload.settle();
      await sleep(300);
    }
  } catch (error) {
    console.log(`After ${done.slice(-3).join(" ")}:`);
    for (const child of fleet.processes) console.log(child.stderr().slice(-3000));
    throw error;
  }
  await workload.stop();
  recipe?.disconnect();
  await Promise.all([fleet.stop(), topology.stop?.()]);
  await Promise.all([database.stop(), redis.stop()]);

  const { writes, reads, strong, hits, refused } = workload.counts;
  const kinds = new Set(done.map((fault) => fault.split("@")[0])).size;
  console.log(
    `  ${Math.round((performance.now() - startedAt) / 1000)} s, ${done.length} faults of ${kinds} kinds, ${writes} writes`,
  );
  console.log(
    `  ${reads} reads: ${strong} strong, ${Math.round((hits / reads) * 100)}% hits; ${refused} more were refused or cut off`,
  );
  const sql = workload.sql?.counts;
  const across = workload.across.counts;
  if (sql) {
    console.log(
      `  through the MySQL listener: ${sql.writes} more writes, and ${sql.excused} errors of MySQL or an outage`,
    );
    console.log(
      `  ${sql.reads} more reads: ${Math.round((sql.hits / sql.reads) * 100)}% hits, ${sql.afterOwnWrite} straight after a write's OK, ${sql.early} before the OK of a write that they had observed`,
    );
    console.log(
      `  across processes: ${across.checked} reads checked, ${across.hits} of them hits; ${across.exemptWrites} writes exempt because their process was cut off from Redis, which ${across.exemptStaleReads} reads missed`,
    );
  }
  if (workload.sql) {
    const { direct, throughListener } = workload.sql.transfers.counts;
    const { transactions, mixed, reads, hits } = workload.sql.audits.counts;
    console.log(
      `  ${transactions} transactions' sums checked: ${hits} of their ${reads} reads were hits, and ${mixed} mixed hits with misses; ${direct} transfers made directly, ${throughListener} through the listener`,
    );
  }
  if (workload.application) console.log(describeApplication(workload.application));
  const near = workload.nearClients?.counts;
  if (near) {
    console.log(
      `  clients with a near cache: ${near.reads} reads, ${Math.round((near.hits / near.reads) * 100)}% hits in their own memory; ${near.refused} more were refused or cut off; ${near.settled} reads after quiet times, ${near.settledHits} of them from memory`,
    );
  }
  const isChecked = (rule: string): unknown =>
    rule.startsWith("P7") ? sql : !rule.includes(" ") || checks(rule as Rule);
  const counts = Object.entries(workload.verdicts.counts).filter(([rule]) => isChecked(rule));
  console.log(`  violations: ${counts.map(([rule, count]) => `${rule} ${count}`).join(", ")}`);
  for (const violation of expected ? [] : workload.verdicts.kept) console.log(describe(violation, done));
  if (isViolated()) return "violated";
  const spoiled = workload.application?.counts;
  if (spoiled && (spoiled.deletes === 0 || spoiled.lateFills === 0)) {
    console.log(
      "  The application must spoil keys, by a delete and by a late fill, for their checks to mean anything.",
    );
    return "meaningless";
  }
  if (near && !hasEnoughHits(near, LEAST_MEMORY_HIT_SHARE)) {
    console.log(
      `  Under ${LEAST_MEMORY_HIT_SHARE * 100}% of the clients' reads were hits in their own memory, too few to mean anything.`,
    );
    return "meaningless";
  }
  if (sql && across.checked <= sql.reads * LEAST_ACROSS_SHARE) {
    console.log(
      `  Under ${LEAST_ACROSS_SHARE * 100}% of the listener's reads were checked across processes, too few to mean anything.`,
    );
    return "meaningless";
  }
  const audits = workload.sql?.audits.counts;
  if (audits && audits.mixed <= audits.couldHit * LEAST_MIXED_SHARE) {
    console.log(
      `  Under ${LEAST_MIXED_SHARE * 100}% of the transactions that could hit mixed hits with misses, too few to mean anything.`,
    );
    return "meaningless";
  }
  if (hasEnoughHits(workload.counts, LEAST_HIT_SHARE) && (!sql || hasEnoughHits(sql, LEAST_LISTENER_HIT_SHARE)))
    return "held";
  console.log(
    `  Under ${LEAST_HIT_SHARE * 100}% of the reads or ${LEAST_LISTENER_HIT_SHARE * 100}% of the listener's were hits, too few to mean anything.`,
  );
  return "meaningless";
}

function describeApplication({ counts: { deletes, oldFills, lateFills, checked }, waitsMs }: Application): string {
  const sorted = waitsMs.map(Math.round).sort((a, b) => a - b);
  return [
    `  the application spoiled rebuilt keys by ${deletes} deletes and ${oldFills} old fills, ${lateFills} of them later than secondDelete`,
    `  ${checked} rebuilt keys checked in ${sorted.length} quiet times, which waited ${sorted[sorted.length >> 1]} ms for them at the median, and ${sorted.at(-1)} ms at most`,
  ].join("\n");
}

function hasEnoughHits({ hits, reads }: { hits: number; reads: number }, leastShare: number): boolean {
  return hits >= reads * leastShare && hits > 0;
}

/** `faults` has the name and the time of each, as in `redis-full@4200`. */
function describe(violation: Violation, faults: readonly string[]): string {
  const json = (item: object): string =>
    JSON.stringify(item, (_, value) => (typeof value === "number" ? Math.round(value) : value));
  const [at, lines] =
    "at" in violation
      ? [violation.at, [json(violation)]]
      : [
          violation.read.endedAt,
          [`read  ${json(violation.read)}`, ...violation.writes.map((one) => `write ${json(one)}`)],
        ];
  const before = faults.filter((fault) => Number(fault.split("@")[1]) < at).slice(-2);
  return [`\n  ${violation.rule} after ${before.join(" ")}`, ...lines].join("\n    ");
}
