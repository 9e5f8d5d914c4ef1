import type { Batch } from "../mapping/batch.ts";
import { recordOf } from "../mapping/record.ts";
import { labelOf } from "../plan/shapes/shared-rule.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import type { Metrics } from "../runtime/metrics.ts";
import type { FlushReason } from "../schema/change.ts";
import type { JournalWriter } from "./journal-writer.ts";

/** These can come with every write to some table. They are warnings because the log collapses those that repeat. */
const REPEATING: readonly string[] = ["inexact", "cascade", "tailer-behind", "mapping-failed"] satisfies FlushReason[];

export interface BatchReportParts {
  readonly journal: JournalWriter;
  readonly metrics: Metrics;
  readonly clock: Clock;
  readonly log: Log;
}

/** Tells operators of a committed batch, in the journal, the metrics and the log. */
export function reportBatch(batch: Batch, { journal, metrics, clock, log }: BatchReportParts): void {
  const at = clock.wallMs();
  const record = recordOf(batch, at);
  journal.note(record);
  const committedAtMs = batch.oldest?.committedAtMs;
  if (committedAtMs !== undefined) metrics.invalidationDelay.observe(Math.max(0, at - committedAtMs) / 1000);
  for (const [{ cache }, { size }] of batch.keys) metrics.countInvalidated(labelOf(cache.name), size);
  for (const { cache, part, flush } of record.flushes) {
    if (!flush) continue;
    metrics.countFlush(cache, flush.reason);
    log[REPEATING.includes(flush.reason) ? "warn" : "info"]("flush", { cache, part, ...flush });
  }
}
