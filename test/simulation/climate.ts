import type { Mutant } from "../support/mutants.ts";
import type { FaultName, TableFaultName } from "./faults.ts";

/** A duration from the first to the second, with each order of magnitude equally likely. */
export type Span = readonly [leastMs: number, mostMs: number];

export type Trouble =
  /** A fifth of the worlds have all faults of single tables. Each of the others has a random part of all faults. */
  | { readonly kind: "mixed" }
  /** Only such a world can be checked for P6. */
  | { readonly kind: "tables"; readonly faults: readonly TableFaultName[] }
  | { readonly kind: "anywhere"; readonly faults: readonly FaultName[] };

export interface ListenerClimate {
  /** The share of worlds that have the MySQL listener, and the share of those that have workers. */
  readonly share: number;
  readonly workersShare: number;
  /** The share in which all its writes go through one process. A worker's own marks can hide that it lacks another's. */
  readonly oneWriterShare: number;
  /** The mean times between its reads, and between its writes. */
  readonly readGap: Span;
  readonly writeGap: Span;
}

/** The choices from which each world's seed draws. */
export interface Climate {
  readonly trouble: Trouble;
  readonly maxStalenessMs: readonly number[];
  /** The share of worlds with 16 buckets. */
  readonly clusterShare: number;
  readonly strongShares: readonly number[];
  /** The mean times between reads, between writes, and between faults. */
  readonly readGap: Span;
  readonly writeGap: Span;
  readonly faultGap: Span;
  readonly stormMs: number;
  readonly listener: ListenerClimate | undefined;
}

export const USUAL_CLIMATE: Climate = {
  trouble: { kind: "mixed" },
  maxStalenessMs: [500, 1000, 5000],
  clusterShare: 0.25,
  strongShares: [0.02, 0.1, 0.3],
  readGap: [0.2, 1],
  writeGap: [15, 400],
  faultGap: [300, 4000],
  stormMs: 20_000,
  listener: { share: 0.5, workersShare: 0.6, oneWriterShare: 0.5, readGap: [0.5, 2], writeGap: [40, 600] },
};

/** Reads and buckets take most of a world's real time. This has few of both, and many writes and faults. */
function favouring(trouble: Trouble, rest: Partial<Climate> = {}): Climate {
  return {
    ...USUAL_CLIMATE,
    trouble,
    clusterShare: 0,
    strongShares: [0.3],
    readGap: [2, 4],
    writeGap: [20, 60],
    faultGap: [300, 1000],
    listener: undefined,
    ...rest,
  };
}

/** A short world in which nearly all reads and writes go through the MySQL listener. */
function ofListener(trouble: Trouble, on: "processes" | "workers", rest: Partial<Climate> = {}): Climate {
  return favouring(trouble, {
    maxStalenessMs: [5000],
    stormMs: 4000,
    readGap: [500, 1000],
    writeGap: [500, 1000],
    faultGap: [200, 400],
    listener: {
      share: 1,
      workersShare: on === "workers" ? 1 : 0,
      oneWriterShare: 1,
      readGap: [2, 4],
      writeGap: [100, 200],
    },
    ...rest,
  });
}

const anywhere = (...faults: FaultName[]): Trouble => ({ kind: "anywhere", faults });
const onTables = (...faults: TableFaultName[]): Trouble => ({ kind: "tables", faults });

/** For each mutant, worlds that are rich in the events that need the protection which it lacks. */
export const WEAK_SPOTS: Readonly<Record<Mutant, Climate>> = {
  "no-barrier": favouring(anywhere("binlog far ahead of the commit")),
  "no-lease": favouring(anywhere("slow MySQL")),
  "no-min": favouring(anywhere("Redis rolls back behind a proxy")),
  "no-unregistering": favouring(anywhere("slow MySQL")),
  "no-lookup-hold": favouring(anywhere("slow binlog"), { writeGap: [8, 20], faultGap: [100, 300] }),
  "no-pending": favouring(anywhere("slow lookups")),
  "no-unfinished-flush": favouring(anywhere("slow lookups", "reset the binlog"), { writeGap: [80, 200] }),
  "no-shedding": favouring(onTables("a bulk write"), { maxStalenessMs: [1000], faultGap: [1000, 2000] }),
  "no-putting-off": favouring(onTables("DDL waits behind a transaction"), { maxStalenessMs: [500] }),
  "guard-after-select": favouring(anywhere("slow MySQL")),
  "no-marks": ofListener(anywhere("slow binlog"), "processes"),
  "marks-at-ok": ofListener(anywhere("binlog far ahead of the commit"), "processes"),
  "marks-end-at-ok": ofListener(anywhere("slow binlog"), "processes"),
  "no-commit-marks": ofListener(anywhere("slow binlog"), "processes"),
  "no-trigger-marks": ofListener(anywhere("slow binlog"), "processes"),
  "no-commits-under-way": ofListener(anywhere("binlog far ahead of the commit"), "processes"),
  "flight-after-select": ofListener(anywhere("slow MySQL"), "processes"),
  "no-shared-marks": ofListener(anywhere("slow binlog"), "workers"),
  "no-confirmation": ofListener(anywhere("slow channels to the workers", "slow binlog"), "workers"),
  "no-trust-limit": ofListener(anywhere("stall a worker's channel", "slow binlog"), "workers", { stormMs: 8000 }),
  "no-plain-relay": ofListener(anywhere("Redis fails over"), "processes"),
  "no-wait-limit": ofListener(anywhere("slow binlog", "stall the binlog"), "processes"),
  "no-redis-wait-limit": ofListener(anywhere("slow Redis"), "processes"),
};
