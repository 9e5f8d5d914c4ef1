import { type Claim, reported, shareAtLeast } from "../claim.ts";
import { figure, printColumns, quantile } from "../measure.ts";

export type Side = "through" | "straight";
const SIDES: readonly Side[] = ["through", "straight"];

/** What one round took. The round's write counts in everything but `seconds`. */
export interface Sample {
  readonly pages: number;
  readonly selects: number;
  readonly mysqlCpuSeconds: number;
  readonly cacheCpuSeconds: number;
  readonly seconds: number;
}

type Samples = ReadonlyMap<string, readonly Sample[]>;

function total(samples: Samples, side: Side, field: keyof Sample): number {
  return (samples.get(side) ?? []).reduce((sum, sample) => sum + sample[field], 0);
}

export function printSides(title: string, samples: Samples, writes: string): void {
  const perPage = (side: Side, field: keyof Sample): number =>
    total(samples, side, field) / total(samples, side, "pages");
  const row = (what: string, field: keyof Sample, scale: number): string[] => [
    what,
    ...SIDES.map((side) => figure(scale * perPage(side, field))),
  ];
  console.log(`\n${title}, the mean of ${total(samples, "through", "pages")} pages on each side, with ${writes}`);
  printColumns([
    ["", "through cachetail", "straight to MySQL"],
    row("SELECTs that MySQL ran, cachetail's own too", "selects", 1),
    row("CPU of MySQL, ms", "mysqlCpuSeconds", 1000),
    row("CPU of cachetail and Redis, ms", "cacheCpuSeconds", 1000),
    row("Time to serve the page, ms", "seconds", 1000),
    ["Pages a second", ...SIDES.map((side) => figure(1 / perPage(side, "seconds")))],
  ]);
}

export function savingClaims(
  samples: Samples,
  hitRatios: readonly number[],
  leastSavedPercent: number | undefined,
): Claim[] {
  const sent = total(samples, "straight", "selects");
  const [what, saved] = ["SELECTs that never reach MySQL", sent - total(samples, "through", "selects")];
  return [
    reported("Hits, in the median round", `${figure(100 * quantile(hitRatios, 0.5))}%`),
    leastSavedPercent === undefined
      ? reported(what, `${figure((100 * saved) / sent)}%`)
      : shareAtLeast(what, saved, sent, leastSavedPercent),
  ];
}
