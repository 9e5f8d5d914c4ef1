import { atLeast, atMost, type Claim, isMissed, reported } from "../claim.ts";
import { figure, printColumns } from "../measure.ts";
import type { Measured } from "./phase.ts";
import type { Sample } from "./sides.ts";

const MOST_CPU_OVER_RELAY = 1.1;
const LEAST_RATE_OVER_RELAY = 0.8;
const MOST_CPU_OVER_DIRECT = 0.333;

/** From the totals, because a median of rounds would leave out work that comes only every few seconds. */
function perOperation(samples: readonly Sample[], field: keyof Sample): number {
  const total = (name: keyof Sample): number => samples.reduce((sum, sample) => sum + sample[name], 0);
  return total(field) / total("operations");
}

export function claimsOf({ hitRatio, cachetail, relay, direct }: Measured, mustSave: boolean): Claim[] {
  const over = (peer: readonly Sample[], field: keyof Sample): number =>
    perOperation(cachetail, field) / perOperation(peer, field);
  const [ofDirect, cpuOverDirect] = ["CPU over no proxy", over(direct, "mysqlCpuSeconds")];
  const isMeasured = direct.length > 0;
  return [
    reported("Hits", Number.isNaN(hitRatio) ? "no reads" : `${(100 * hitRatio).toFixed(1)}%`),
    atMost("CPU over relay", over(relay, "mysqlCpuSeconds"), MOST_CPU_OVER_RELAY),
    atLeast("Rate over relay", 1 / over(relay, "seconds"), LEAST_RATE_OVER_RELAY),
    isMeasured && mustSave
      ? atMost(ofDirect, cpuOverDirect, MOST_CPU_OVER_DIRECT)
      : reported(ofDirect, isMeasured ? figure(cpuOverDirect) : "skipped"),
    reported("Statements over relay", figure(over(relay, "statements"))),
  ];
}

export function printSides({ cachetail, relay, direct }: Measured): void {
  const sides = Object.entries({ cachetail, "a bare Node relay": relay, "no proxy": direct });
  printColumns([
    ["", "operations/s", "MySQL's CPU for each, µs", "MySQL's statements for each"],
    ...sides
      .filter(([, samples]) => samples.length > 0)
      .map(([name, samples]) => [
        name,
        figure(1 / perOperation(samples, "seconds")),
        figure(1e6 * perOperation(samples, "mysqlCpuSeconds")),
        figure(perOperation(samples, "statements")),
      ]),
  ]);
}

export function printSummary(claimsByTitle: ReadonlyMap<string, readonly Claim[]>): void {
  const [first = []] = claimsByTitle.values();
  const cell = (claim: Claim): string => `${claim.found}${isMissed(claim) ? " MISSED" : ""}`;
  console.log("\nThe mixes. CPU and statements are MySQL's, for one operation.");
  printColumns([
    ["", ...first.map(({ what }) => what)],
    ...[...claimsByTitle].map(([title, claims]) => [title, ...claims.map(cell)]),
  ]);
}
