import type { Mutant } from "../support/mutants.ts";
import { CLIENT_FAULTS, type ClientFaultName } from "./client-faults.ts";
import type { FaultName, TableFaultName } from "./faults.ts";
import { ROW_STATEMENT_KINDS, type RowStatementKind } from "./row-statements.ts";
import { ALL_FRAMES, ALL_WORKS, type Frame, type Work } from "./transaction-scripts.ts";

/** A duration from the first to the second, with each order of magnitude equally likely. */
export type Span = readonly [leastMs: number, mostMs: number];

export type Trouble =
  /** A fifth of the worlds have all faults of single tables. Each of the others has a random part of all faults. */
  | { readonly kind: "mixed" }
  /** Only such a world can be checked for P6. */
  | { readonly kind: "tables"; readonly faults: readonly TableFaultName[] }
  | { readonly kind: "anywhere"; readonly faults: readonly FaultName[] };

export interface TransactionClimate {
  /** What the clients draw their transactions from. */
  readonly frames: readonly Frame[];
  readonly works: readonly Work[];
  /** The mean times between transactions, and between the transfers that go straight to MySQL. */
  readonly gap: Span;
  readonly foreignTransferGap: Span;
  /** The time that a client takes before each statement. */
  readonly pause: Span;
  /** The share of replayed SETs that MySQL refuses, and of reads with autocommit off that lose a deadlock. */
  readonly mishapShare: number;
}

export interface ListenerClimate {
  /** The share of worlds that have the MySQL listener. */
  readonly share: number;
  /** The processes that take its writes. A process's own marks can hide that it lacks another's. */
  readonly writers: readonly ("first" | "last" | "all")[];
  /** The share of its writes that state a primary key, and their kinds. */
  readonly keyedShare: number;
  readonly keyedKinds: readonly RowStatementKind[];
  /** The mean times between its reads, and between its writes. */
  readonly readGap: Span;
  readonly writeGap: Span;
  /** The share of processes that may rest a shape. The others go on caching it, under rules that those have declined. */
  readonly steppingAsideShare: number;
  readonly transactions?: TransactionClimate;
}

/** Of the clients that have a near cache. */
export interface ClientClimate {
  readonly count: number;
  readonly faults: readonly ClientFaultName[];
  /** The mean times between their reads, and between their faults. */
  readonly readGap: Span;
  readonly faultGap: Span;
}

/** The choices from which each world's seed draws. */
export interface Climate {
  readonly trouble: Trouble;
  readonly processCounts: readonly number[];
  readonly maxStalenessMs: readonly number[];
  /** The share of worlds with 16 buckets. */
  readonly clusterShare: number;
  readonly strongShares: readonly number[];
  /** The mean times between reads, between writes, and between faults. */
  readonly readGap: Span;
  readonly writeGap: Span;
  readonly faultGap: Span;
  /** The share of bursts of writes that undo a chain of joins link by link. */
  readonly unravellingShare: number;
  readonly stormMs: number;
  /** How many short storms follow the long one, each after a quiet time. They have no reads through the proxy's own API. */
  readonly squalls: number;
  readonly listener: ListenerClimate | undefined;
  /** The mean time between the requests of an application that writes to rebuilt keys. Undefined if there are no such keys. */
  readonly applicationGap: Span | undefined;
  readonly clients: ClientClimate | undefined;
}

const repeated = (work: Work, times: number): Work[] => Array.from({ length: times }, () => work);

export const USUAL_CLIMATE: Climate = {
  trouble: { kind: "mixed" },
  processCounts: [2, 3, 4],
  maxStalenessMs: [500, 1000, 5000],
  clusterShare: 0.25,
  strongShares: [0.02, 0.1, 0.3],
  readGap: [0.2, 1],
  writeGap: [15, 400],
  faultGap: [300, 4000],
  unravellingShare: 0.05,
  stormMs: 20_000,
  squalls: 5,
  clients: {
    count: 3,
    faults: Object.keys(CLIENT_FAULTS) as ClientFaultName[],
    readGap: [0.5, 1],
    faultGap: [600, 2000],
  },
  applicationGap: [40, 200],
  listener: {
    share: 0.5,
    writers: ["first", "last", "all", "all"],
    keyedShare: 0.6,
    keyedKinds: ROW_STATEMENT_KINDS,
    readGap: [0.5, 2],
    writeGap: [40, 600],
    steppingAsideShare: 0.5,
    transactions: {
      frames: ALL_FRAMES,
      works: [...ALL_WORKS, ...repeated("audit", 12), ...repeated("read shops", 4)],
      gap: [8, 30],
      foreignTransferGap: [150, 1000],
      pause: [0.05, 20],
      mishapShare: 0.01,
    },
  },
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
    squalls: 0,
    listener: undefined,
    applicationGap: undefined,
    clients: undefined,
    ...rest,
  };
}

/** A short world in which nearly all reads and writes go through the MySQL listener. */
function ofListener(trouble: Trouble, listener: Partial<ListenerClimate> = {}, rest: Partial<Climate> = {}): Climate {
  return favouring(trouble, {
    maxStalenessMs: [5000],
    stormMs: 4000,
    readGap: [500, 1000],
    writeGap: [500, 1000],
    faultGap: [200, 400],
    listener: {
      share: 1,
      writers: ["last"],
      keyedShare: 0,
      keyedKinds: ROW_STATEMENT_KINDS,
      readGap: [2, 4],
      writeGap: [100, 200],
      steppingAsideShare: 0.5,
      ...listener,
    },
    ...rest,
  });
}

const anywhere = (...faults: FaultName[]): Trouble => ({ kind: "anywhere", faults });
/** One process writes and another reads, while a slow binlog keeps the old rows in the cache. */
function acrossProcesses(...faults: FaultName[]): Climate {
  const listener = { writers: ["first"], readGap: [3, 5], writeGap: [60, 120] } as const;
  return ofListener(anywhere("slow binlog", ...faults), listener, { processCounts: [2], stormMs: 6000 });
}

/** The clients send only these writes, each of which states a key. */
function ofKeyedWrites(keyedKinds: readonly RowStatementKind[], rest: Partial<Climate> = {}): Climate {
  return ofListener(anywhere("slow binlog"), { keyedShare: 1, keyedKinds }, rest);
}

/** The clients' transactions do only these works, while money moves behind the listener's back. */
function ofTransactions(
  works: readonly Work[],
  faults: FaultName[] = [],
  transactions: Partial<TransactionClimate> = {},
  rest: Partial<Climate> = {},
): Climate {
  const usual: TransactionClimate = {
    frames: ["BEGIN", "autocommit off"],
    works,
    gap: [8, 12],
    foreignTransferGap: [30, 60],
    pause: [0.5, 20],
    mishapShare: 0,
  };
  const listener = { writeGap: [500, 1000], transactions: { ...usual, ...transactions } } as const;
  return ofListener(anywhere(...faults), listener, { processCounts: [2], ...rest });
}

/** Many short storms in which the application and the tailer write to the same keys, and hardly anything else happens. */
function ofApplication(...faults: FaultName[]): Climate {
  return favouring(anywhere(...faults), {
    processCounts: [2],
    readGap: [500, 1000],
    writeGap: [500, 1000],
    faultGap: [100, 300],
    stormMs: 2000,
    squalls: 8,
    applicationGap: [40, 200],
  });
}

/** Nearly all reads are those of clients with a near cache. */
function ofClients(faults: readonly ClientFaultName[], ...others: FaultName[]): Climate {
  return favouring(anywhere(...others), {
    processCounts: [2],
    maxStalenessMs: [500],
    readGap: [500, 1000],
    writeGap: [40, 100],
    stormMs: 6000,
    clients: { count: 3, faults, readGap: [1, 2], faultGap: [500, 1000] },
  });
}

const onTables = (...faults: TableFaultName[]): Trouble => ({ kind: "tables", faults });

/** With faults far apart, the process rejoins before the next one. */
const LAPSING_UNAWARES: Climate = {
  ...acrossProcesses(),
  trouble: anywhere("a process lapses unawares while the binlog is stalled"),
  faultGap: [1000, 1500],
};

/** For each mutant, worlds that are rich in the events that need the protection which it lacks. */
export const WEAK_SPOTS: Readonly<Record<Mutant, Climate>> = {
  "no-barrier": favouring(anywhere("binlog far ahead of the commit")),
  "no-lease": favouring(anywhere("slow MySQL")),
  "no-min": favouring(anywhere("Redis rolls back behind a proxy")),
  "no-unregistering": favouring(anywhere("slow MySQL")),
  "no-lookup-hold": favouring(anywhere("slow binlog"), { writeGap: [8, 20], faultGap: [100, 300] }),
  "no-inherited-hold": favouring(anywhere("the binlog lags steadily"), {
    unravellingShare: 1,
    writeGap: [300, 600],
    readGap: [1, 2],
  }),
  "no-pending": favouring(anywhere("slow lookups")),
  "no-unfinished-flush": favouring(anywhere("slow lookups", "reset the binlog"), { writeGap: [80, 200] }),
  "no-shedding": favouring(onTables("a bulk write"), { maxStalenessMs: [1000], faultGap: [1000, 2000] }),
  "no-putting-off": favouring(onTables("DDL waits behind a transaction"), { maxStalenessMs: [500] }),
  "guard-after-select": favouring(anywhere("slow MySQL")),
  // Writes far outnumber reads, so the joins do not pay for their lookups.
  "no-flush-of-declined-rules": ofListener(
    anywhere(),
    { readGap: [10, 20], writeGap: [500, 1000], steppingAsideShare: 1 },
    { processCounts: [2], writeGap: [4, 6], stormMs: 12_000 },
  ),
  "no-check-after-write": ofApplication(),
  "no-make-up-pass": ofApplication("reset the tracking connection"),
  "voucher-ignores-digest": ofApplication("Redis has long turns"),
  "trust-from-arrival": ofClients(["pause a client as its ping is answered"]),
  "trust-never-ends": ofClients(["cut a client off silently"]),
  "no-drop-of-copies": ofClients([]),
  "copy-after-read": ofClients([], "slow Redis"),
  "copies-outlast-connection": ofClients(["close a client's connection"]),
  "no-marks": ofListener(anywhere("slow binlog")),
  "marks-at-ok": ofListener(anywhere("binlog far ahead of the commit")),
  "marks-end-at-ok": ofListener(anywhere("slow binlog")),
  "no-commit-marks": ofListener(anywhere("slow binlog")),
  "no-trigger-marks": ofListener(anywhere("slow binlog")),
  "no-commits-under-way": ofListener(anywhere("binlog far ahead of the commit")),
  "flight-after-select": ofListener(anywhere("slow MySQL")),
  "marks-end-at-gtid": ofKeyedWrites(["update to the same value"], { writeGap: [50, 100] }),
  "replace-marks-one-row": ofKeyedWrites(["replace", "insert"]),
  "upsert-marks-one-row": ofKeyedWrites(["upsert", "delete"]),
  "keys-compared-as-text": ofKeyedWrites(["update by a padded key"]),
  "no-shared-marks": acrossProcesses(),
  "no-confirmation": acrossProcesses("lose the messages about marks"),
  "no-trust-limit": acrossProcesses("cut a process off from Redis"),
  "renewal-before-messages": LAPSING_UNAWARES,
  "no-check-before-ok": acrossProcesses("pause a process as it passes a write on"),
  "no-wait-after-loss": { ...acrossProcesses("Redis restarts empty"), faultGap: [600, 1000] },
  "no-failover-check": {
    ...acrossProcesses("Redis fails over as a process starts, and another is not told"),
    faultGap: [400, 800],
  },
  "pause-counts-as-waiting": { ...acrossProcesses("pause a process"), faultGap: [100, 200] },
  "no-marks-on-joining": LAPSING_UNAWARES,
  "no-welcome": ofListener(
    anywhere("a process lapses, and rejoins unheard"),
    { writers: ["first"], readGap: [1, 2], writeGap: [30, 60] },
    { processCounts: [2], maxStalenessMs: [1000] },
  ),
  "no-write-wait-limit": acrossProcesses("cut a process off from Redis"),
  "no-plain-relay": ofListener(anywhere("Redis fails over")),
  "no-wait-limit": ofListener(anywhere("slow binlog", "stall the binlog")),
  "no-flight-wait-limit": ofListener(anywhere("slow MySQL")),
  "no-redis-wait-limit": ofListener(anywhere("slow Redis")),
  "value-newer-than-snapshot": ofTransactions(["audit"]),
  "no-bracket": ofTransactions(["audit"], ["slow binlog"]),
  "bracket-without-commits-under-way": ofTransactions(["audit"], ["binlog far ahead of the commit"]),
  "snapshot-ignores-pending": ofTransactions(["read shops"], ["slow lookups"], {}, { writeGap: [30, 60] }),
  "no-change-log": ofTransactions(["audit"]),
  "change-log-without-flushes": ofTransactions(["read shops"], ["DDL"], { pause: [10, 60] }),
  "snapshot-at-first-miss": ofTransactions(["audit"]),
  "no-rows-open-snapshot": ofTransactions(["no rows, then audit"]),
  "count-opens-snapshot": ofTransactions(["count nothing, then audit"]),
  "snapshot-at-begin": ofTransactions(["lock, then audit"]),
  "snapshot-kept-after-lock": ofTransactions(["audit, then lock"]),
  "snapshot-kept-after-write": ofTransactions(["transfer between audits"], [], { gap: [60, 100] }),
  "bracket-outlasts-chain": ofTransactions(["two chained audits"]),
  "bracket-outlasts-deadlock": ofTransactions(["audit"], [], { frames: ["autocommit off"], mishapShare: 0.2 }),
  "serializable-hits": ofTransactions(["audit"], [], { frames: ["Go"] }),
  "no-replay": ofTransactions(["transfer"]),
  "write-behind-replay": ofTransactions(["transfer"], [], { frames: ["autocommit off"], mishapShare: 0.2 }),
  "autocommit-held-in-transaction": ofTransactions(["transfer"], [], { frames: ["ended by autocommit"] }),
  "start-after-savepoint": ofTransactions(["audit in a savepoint"]),
  "no-end-of-read-only": ofTransactions(["audit"]),
};
