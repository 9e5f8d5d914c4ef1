// An audited hit runs on the client's own connection after all, and the client gets MySQL's reply. A difference from the
// cached result may be a race:
//   A       commits a write
//   B       has a hit, which the audit runs on MySQL
//   tailer  removes the result
// So the result is stale only if it is still there once the tailer has passed all that MySQL could have shown.

import type { Config } from "../../../config/config.ts";
import { SQL_CACHE } from "../../../config/sql.ts";
import type { ChangeLog, Moment } from "../../../read/change-log.ts";
import type { Gate } from "../../../read/gate.ts";
import type { Wanted } from "../../../read/read.ts";
import type { Reader } from "../../../read/reader.ts";
import type { AuditCounts } from "../../../runtime/api-types.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Log } from "../../../runtime/log.ts";
import type { Metrics } from "../../../runtime/metrics.ts";
import { messageOf } from "../../../runtime/problem.ts";
import type { Random } from "../../../runtime/random.ts";
import type { Body } from "../../../store/body.ts";
import type { SelectReads } from "../cache/select-reads.ts";
import type { Reply } from "../conversation.ts";
import { offsetOf } from "./select.ts";
import type { Cacheable, SelectRuns } from "./select-runs.ts";
import { digestOf, MAX_STORED_BYTES, toStored, whyUnstorable } from "./stored-reply.ts";

/** From one check to the next lies this many times the time of the first, so that slow shapes do not load MySQL. */
const SPACING = 10;
const MOST_SPACING_MS = 60_000;
const MOST_SKIPPED = 1000;
const LATELY_MS = 600_000;

export interface HitAuditParts {
  /** Those of the moment. */
  readonly settings: () => Config["audit"];
  /** Empties the listener's cache, in all processes. */
  readonly purge: () => Promise<unknown>;
  readonly gate: Gate;
  readonly reader: Reader;
  readonly reads: SelectReads;
  readonly runs: SelectRuns;
  readonly changes: ChangeLog;
  readonly clock: Clock;
  readonly random: Random;
  readonly metrics: Metrics;
  readonly log: Log;
}

/** Compares a sample of the listener's hits with MySQL, one at a time. */
export class HitAudit {
  readonly counts: AuditCounts = { checked: 0, raced: 0, stale: 0 };
  readonly #parts: HitAuditParts;
  #dueAt = Number.NEGATIVE_INFINITY;
  /** The hits that came too soon after the last check, and those that are still to be passed over. */
  #unchecked = 0;
  #toSkip: number | undefined;
  #staleAt = Number.NEGATIVE_INFINITY;

  constructor(parts: HitAuditParts) {
    this.#parts = parts;
  }

  get hasLatelyFoundStale(): boolean {
    return this.#parts.clock.now() - this.#staleAt < LATELY_MS;
  }

  /** Call this once for each hit. */
  isDue({ session, access, arrivedAt }: Cacheable): boolean {
    const { settings, random } = this.#parts;
    if (!settings()) return false;
    if (arrivedAt < this.#dueAt) {
      this.#unchecked++;
      return false;
    }
    // The first hit that is due would be the first statement of a page every time, if pages come with pauses between them.
    this.#toSkip ??= Math.floor(random.fraction() * Math.min(this.#unchecked + 1, MOST_SKIPPED));
    if (this.#toSkip-- > 0) return false;
    // MySQL would answer it from a snapshot, which may be older than the cached result.
    return access !== "loose" || session.state.transaction.isUntouched;
  }

  /** Answers the read from MySQL. The client does not wait for the verdict. */
  async check(read: Cacheable, wanted: Wanted, cached: Body): Promise<void> {
    const { settings, runs, changes, clock, metrics } = this.#parts;
    const [since, startedAt, leastSpacingMs] = [changes.now(), clock.now(), 1000 / (settings()?.rate ?? 1)];
    [this.#dueAt, this.#unchecked, this.#toSkip] = [Number.POSITIVE_INFINITY, 0, undefined];
    read.shape.account.period.audited++;
    metrics.countOwnStatement("audit");
    const reply = await runs.pass(read, { readsTable: true, keepBytes: MAX_STORED_BYTES }).finally(() => {
      const spacingMs = Math.min(SPACING * (clock.now() - startedAt), MOST_SPACING_MS);
      this.#dueAt = startedAt + Math.max(leastSpacingMs, spacingMs);
    });
    const outcome = compare(read, cached, reply);
    if (outcome === "same") this.#count(read, "same");
    if (outcome === "differs")
      void this.#outlasts(read, wanted, cached, since).then((isStale) =>
        this.#count(read, isStale ? "stale" : "raced"),
      );
  }

  /** Whether the cached result is still in memory once every write that MySQL has shown so far is handled. */
  async #outlasts(read: Cacheable, { id, dependencies }: Wanted, cached: Body, since: Moment): Promise<boolean> {
    const { gate, reader, reads, clock } = this.#parts;
    if (!(await gate.passedHead("commits-under-way"))) return false;
    const now = clock.now();
    const notBefore = reads.notBeforeInSnapshot(read.dependencies, now);
    return notBefore !== undefined && reader.fromBefore(since, { id, dependencies, notBefore }, now)?.body === cached;
  }

  #count({ shape }: Cacheable, verdict: "same" | "raced" | "stale"): void {
    const { settings, purge, clock, metrics, log } = this.#parts;
    const labels = { cache: SQL_CACHE };
    this.counts.checked++;
    shape.tally.audited++;
    metrics.auditChecked.inc(labels);
    metrics.auditStale.inc(labels, verdict === "stale" ? 1 : 0);
    if (verdict === "raced") {
      this.counts.raced++;
      metrics.sqlAuditRaces.inc();
    }
    if (verdict !== "stale") return;
    this.counts.stale++;
    this.#staleAt = clock.now();
    shape.tally.stale++;
    const repaired = settings()?.repair === true;
    log.warn("stale value", { ...labels, repaired });
    // Whatever wrote past the binlog may have changed other results too.
    if (repaired) purge().catch((error: unknown) => log.warn("redis command failed", { error: messageOf(error) }));
  }
}

/** `unknown` is for a reply that tells nothing of the rows, such as an error. */
function compare({ select, config }: Cacheable, cached: Body, reply: Reply): "same" | "differs" | "unknown" {
  const [{ shape }, offset] = [select.statement, offsetOf(select)];
  const fresh = toStored(reply, offset);
  if (fresh === undefined) {
    const cause = whyUnstorable(reply, offset);
    return cause === "too-large" || cause === "past-last-row" ? "differs" : "unknown";
  }
  if (fresh === cached) return "same";
  return digestOf(fresh, shape) === (config.observe ? cached : digestOf(cached, shape)) ? "same" : "differs";
}
