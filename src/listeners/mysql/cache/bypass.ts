/** Why a SELECT went to MySQL and was not stored. The keys are the values of a metric's label. */
export const BYPASS_REASONS = {
  statement: "Its text rules that out.",
  shape: "What it reads rules that out.",
  resting: "Caching it cost more than it saved. It will be tried again within a minute.",
  new: "It has not been seen often enough, or its rules are not covered yet.",
  "tailer-behind": "The tailer is behind, or Redis cannot be reached.",
  written: "It had to see a write that the tailer had not handled yet, and MySQL was quicker than the wait.",
  transaction: "Its transaction has done more than read, or is under READ UNCOMMITTED or SERIALIZABLE.",
  snapshot: "The cached result could not be shown to be that of its transaction's snapshot.",
  session: "Its session has temporary tables, locked tables, or a state that is not known.",
  server: "Its connection is not to the server that the tailer follows.",
  protocol:
    "It has a cursor, long data, query attributes or a bound TIME, or it keeps other settings or parameter types.",
  busy: "Another client's run of it took too long or gave nothing to keep, or there was no room for its reply.",
  result: "Its reply has an error or a warning, or is larger than 1 MiB.",
} as const;

export type BypassReason = keyof typeof BYPASS_REASONS;
