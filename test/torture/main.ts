// The servers and processes end with this one, however it ends.
import { randomInt } from "node:crypto";
import { Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../../src/config/duration.ts";
import { type Subject, TORTURED_MUTANTS } from "./fleet.ts";
import { torture } from "./run.ts";
import { TOPOLOGIES } from "./topologies.ts";
import type { Rule } from "./verdicts.ts";

const STALE: Rule[] = ["P1", "P2", "P3"];

/** The faults under which each flawed subject fails soonest, and the rules of which it must break one. */
const WEAK_SPOTS: [Subject, string[], Rule[]][] = [
  ["textbook", ["slow-fills", "redis-restart-snapshot"], STALE],
  ["no-barrier", ["binlog-ahead"], STALE],
  ["no-lease", ["slow-fills"], STALE],
  ["no-min", ["redis-silent-rollback"], STALE],
  ["no-marks", ["binlog-stutters"], ["P7"]],
  ["marks-at-ok", ["late-oks"], ["P7 observed"]],
  ["marks-end-at-ok", ["binlog-stutters"], ["P7"]],
  ["no-shared-marks", ["binlog-stutters"], ["P7 across"]],
  ["no-bracket", ["binlog-stutters"], ["P7 snapshot"]],
  ["no-change-log", ["slow-fills"], ["P7 snapshot"]],
  ["no-plain-relay", ["binlog-half-open"], ["P7 failed"]],
];

function duration(text: string): number {
  const ms = parseDuration(text);
  if (typeof ms === "string") throw new InvalidArgumentError(ms);
  return ms;
}

const {
  selfTest,
  duration: durationMs,
  ...options
} = new Command("npm run torture --")
  .option("--duration <time>", "such as 30m; each fault comes at least once", duration, 60_000)
  .option("--seed <text>", "repeats a schedule of faults", String(randomInt(1e6)))
  .option("--faults <names...>", "only these")
  .addOption(new Option("--topology <name>").choices(Object.keys(TOPOLOGIES)).default("sentinel"))
  .addOption(
    new Option("--subject <name>").choices(["cachetail", "textbook", ...TORTURED_MUTANTS]).default("cachetail"),
  )
  .option("--self-test", "succeed only if every flawed subject shows a violation")
  .parse()
  .opts<{
    duration: number;
    seed: string;
    faults?: string[];
    topology: string;
    subject: Subject;
    selfTest?: boolean;
  }>();

let passed = true;
if (selfTest) {
  for (const [subject, faults, expected] of WEAK_SPOTS) {
    const result = await torture({ ...options, subject, faults, expected, durationMs: durationMs * 2 });
    if (result !== "violated") console.log(`  NOT caught: no violation of ${expected.join(" or ")}.`);
    passed &&= result === "violated";
  }
} else {
  passed = (await torture({ ...options, durationMs })) === "held";
}
console.log(passed ? "\nPassed." : `\nFailed. Repeat the schedule with --seed ${options.seed}`);
process.exit(passed ? 0 : 1);
