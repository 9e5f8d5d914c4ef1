import { setTimeout as sleep } from "node:timers/promises";
import { seeded } from "../support/random.ts";
import { Database } from "./database.ts";
import { Fleet, type Subject } from "./fleet.ts";
import { recipeClient } from "./recipe.ts";
import { TOPOLOGIES } from "./topologies.ts";
import { Workload } from "./workload.ts";

const LEAST_HIT_SHARE = 0.3;

export interface Options {
  readonly subject: Subject;
  readonly topology: string;
  readonly seed: string;
  readonly durationMs: number;
  /** Undefined for all. */
  readonly faults?: readonly string[];
  readonly stopAtViolation?: boolean;
}

/** Prints its report. */
export async function torture(options: Options): Promise<"held" | "violated" | "meaningless"> {
  const { subject, seed } = options;
  const database = await Database.start();
  const topology = await TOPOLOGIES[options.topology]?.(database);
  if (!topology) throw new Error(`--topology must be one of ${Object.keys(TOPOLOGIES).join(", ")}.`);
  const { redis, faults } = topology;
  const names = options.faults ?? Object.keys(faults);
  if (names.some((name) => !faults[name])) throw new Error(`--faults takes ${Object.keys(faults).join(", ")}.`);

  const fleet = new Fleet(subject, { mysql: { url: database.url }, redis: redis.settings, ...topology.settings });
  await Promise.all([0, 1, 2].map((index) => fleet.start(index)));
  const recipe = subject === "textbook" ? recipeClient(redis.settings) : undefined;
  const workload = new Workload(database, fleet, seeded(`${seed} workload`), recipe);
  const random = seeded(seed);
  const done: string[] = [];
  console.log(`\n${subject} on ${options.topology}, seed ${seed}`);

  workload.start();
  await workload.settle();
  const startedAt = performance.now();
  try {
    for (let round: string[] = []; performance.now() - startedAt < options.durationMs || done.length < names.length; ) {
      if (options.stopAtViolation && workload.violations.length > 0) break;
      if (round.length === 0) round = [...names];
      const [name = ""] = round.splice(random(round.length), 1);
      done.push(`${name}@${Math.round(performance.now())}`);
      await faults[name]?.({ database, redis, fleet, workload, random });
      await sleep(300 + random(700));
      await workload.settle();
      await sleep(500);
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

  const { writes, reads, strong, hits, refused, P1, P2, P3 } = workload.counts;
  const kinds = new Set(done.map((fault) => fault.split("@")[0])).size;
  console.log(
    `  ${Math.round((performance.now() - startedAt) / 1000)} s, ${done.length} faults of ${kinds} kinds, ${writes} writes`,
  );
  console.log(
    `  ${reads} reads: ${strong} strong, ${Math.round((hits / reads) * 100)}% hits; ${refused} more were refused or cut off`,
  );
  console.log(`  violations: P1 ${P1}, P2 ${P2}, P3 ${P3}`);
  for (const { rule, read, writes: around } of options.stopAtViolation ? [] : workload.violations) {
    const before = done.filter((fault) => Number(fault.split("@")[1]) < read.endedAt).slice(-2);
    const line = (item: object): string =>
      JSON.stringify(item, (_, value) => (typeof value === "number" ? Math.round(value) : value));
    console.log(
      `\n  ${rule} after ${before.join(" ")}\n    read  ${line(read)}\n${around.map((write) => `    write ${line(write)}`).join("\n")}`,
    );
  }
  if (workload.violations.length > 0) return "violated";
  if (hits >= reads * LEAST_HIT_SHARE && hits > 0) return "held";
  console.log(`  Under ${LEAST_HIT_SHARE * 100}% of the reads were hits, too few to mean anything.`);
  return "meaningless";
}
