import type { Batch } from "../mapping/batch.ts";
import { recordOf, reportedFlushes } from "../mapping/record.ts";
import { labelOf } from "../plan/shapes/shared-rule.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Metrics } from "../runtime/metrics.ts";
import type { FlushReason } from "../schema/change.ts";
import type { JournalWriter } from "./journal-writer.ts";

/** These can come with every write to some table. They are warnings because the log collapses those that repeat. */
const REPEATING: readonly FlushReason[] = ["inexact", "cascade", "tailer-behind", "mapping-failed"];

export interface BatchReportParts {
  readonly journal: JournalWriter;
  readonly metrics: Metrics;
  readonly clock: Clock;
  readonly log: Log;
}

/** Tells operators of a committed batch, in the journal, the metrics and the log. */
export function reportBatch(batch: Batch, { journal, metrics, clock, log }: BatchReportParts): void {
  const at = clock.wallMs();
  journal.note(recordOf(batch, at));
  const committedAtMs = batch.oldest?.committedAtMs;
  if (committedAtMs !== undefined) metrics.invalidationDelay.observe(Math.max(0, at - committedAtMs) / 1000);
  for (const [{ cache }, { size }] of batch.keys) metrics.countInvalidated(labelOf(cache.name), size);
  const flushes = reportedFlushes(batch);
  for (const [cache, { reason, detail }] of new Map(flushes.map(([name, flush]) => [labelOf(name), flush]))) {
    metrics.countFlush(cache, reason);
    log[REPEATING.includes(reason) ? "warn" : "info"]("flush", { cache, reason, detail });
  }
}
