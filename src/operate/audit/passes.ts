import { isDeepStrictEqual } from "node:util";
import type { Config } from "../../config/config.ts";
import type { Gate } from "../../read/gate.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import { messageWithoutValues } from "../../runtime/problem.ts";
import { RateLimiter } from "../../runtime/rate-limiter.ts";
import type { CacheDirectory } from "../caches/directory.ts";
import type { Auditor, StaleValue } from "./audit.ts";

const REST_MS = 1000;

export interface AuditPassParts {
  /** Those of the moment. */
  readonly settings: () => Config["audit"];
  readonly auditor: Auditor;
  readonly caches: CacheDirectory;
  readonly gate: Gate;
  readonly clock: Clock;
  readonly metrics: Metrics;
  readonly log: Log;
}

/** Audits cache after cache while the config asks for that, until the signal aborts. */
export async function auditContinuously(parts: AuditPassParts, signal: AbortSignal): Promise<void> {
  const { gate, clock, metrics } = parts;
  while (!signal.aborted) {
    const settings = parts.settings();
    if (!settings) metrics.auditRatio.reset();
    else if (gate.verified) await auditOnce(parts, settings, signal);
    await clock.pause(REST_MS, signal);
  }
  metrics.auditRatio.reset();
}

/** The pass ends early if a reload changes its settings. */
async function auditOnce(
  parts: AuditPassParts,
  settings: NonNullable<Config["audit"]>,
  signal: AbortSignal,
): Promise<void> {
  const { auditor, caches, clock, metrics, log } = parts;
  const onStale = ({ cache, fields, repaired }: StaleValue): void => {
    metrics.auditStale.inc({ cache });
    // The key holds values of a row, and so do the fields of a set, which are its members.
    log.warn("stale value", { cache, differences: fields.length, repaired });
  };
  const limiter = new RateLimiter(settings.rate, clock);
  const options = { limiter, repair: settings.repair, tailed: true, onStale, signal };
  const isWanted = (): boolean => isDeepStrictEqual(parts.settings(), settings);
  for (const handle of caches.all.filter(({ auditable }) => auditable)) {
    if (!isWanted()) return;
    const cache = handle.definition.cache.name;
    try {
      const subjects = takeWhile(auditor.everySubject(handle, signal), isWanted);
      const { checked, stale } = await auditor.audit(handle, subjects, options);
      metrics.auditChecked.inc({ cache }, checked);
      metrics.auditRatio.set({ cache }, checked > 0 ? stale / checked : 0);
    } catch (error) {
      if (!signal.aborted) log.warn("audit failed", { cache, error: messageWithoutValues(error) });
    }
  }
}

async function* takeWhile<Item>(items: AsyncIterable<Item>, goesOn: () => boolean): AsyncGenerator<Item> {
  for await (const item of items) {
    if (!goesOn()) return;
    yield item;
  }
}
