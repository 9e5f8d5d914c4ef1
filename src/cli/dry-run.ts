import type { Config } from "../config/config.ts";
import { connectorFor } from "../drivers/mysql/connector.ts";
import type { Batch } from "../mapping/batch.ts";
import { keyRefsOf } from "../mapping/keys.ts";
import { invalidationLine, recordOf } from "../mapping/record.ts";
import type { KeyValues } from "../mapping/strategy.ts";
import { type AuditOptions, Auditor, type Tally } from "../operate/audit/audit.ts";
import type { CacheDirectory } from "../operate/caches/directory.ts";
import type { Subject } from "../operate/caches/handle.ts";
import { type AppDefinition, isAppOwned } from "../plan/definition.ts";
import { systemClock } from "../runtime/clock.ts";
import { createLog } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import { systemRandom } from "../runtime/random.ts";
import { RateLimiter } from "../runtime/rate-limiter.ts";
import { sourceOf } from "../source/source.ts";
import type { Inherited, Progress, Sink } from "../tail/sink.ts";
import { tail } from "../tail/tailer.ts";
import { staleLine, tallyLine } from "./audit.ts";
import { withProxy } from "./connect.ts";
import { Exit } from "./exit.ts";
import { printable } from "./shell.ts";

const KEYS_PER_SECOND = 200;
/** Changed keys past this many are not compared. */
const MAX_WAITING_KEYS = 2000;
const LOOK_EVERY_MS = 100;

/** For each app-owned cache, the keys that have changed and are still to be compared. */
type ChangedKeys = Map<AppDefinition, Map<string, Subject>>;

/** Prints what would be invalidated, and which of the application's own keys stay stale. It writes nothing to Redis. */
export function dryRun(config: Config, stop: AbortSignal): Promise<Exit> {
  return withProxy(config, async ({ caches, gate }, planner) => {
    const clock = systemClock;
    const log = createLog(config.log);
    const changed: ChangedKeys = new Map();
    const sink = new PrintingSink(caches, changed);
    const mysql = connectorFor(config.mysql);
    const source = await sourceOf(config.kafka, mysql, clock);
    const tailer = {
      planner,
      mysqlFor: () => mysql,
      source,
      random: systemRandom,
      openSink: async () => sink,
      openOutlets: async () => [],
      clock,
      log,
    };
    const tailing = tail(tailer, stop);

    const auditor = new Auditor(gate, config, clock);
    const options: AuditOptions = {
      limiter: new RateLimiter(KEYS_PER_SECOND, clock),
      repair: false,
      tailed: false,
      onStale: (found) => console.log(staleLine(found)),
      signal: stop,
    };
    const tallies = new Map<string, Tally>();
    while (!stop.aborted) {
      for (const [definition, subjects] of changed) {
        const { name } = definition.cache;
        const sum = tallies.get(name) ?? { checked: 0, stale: 0, skipped: 0 };
        tallies.set(name, sum);
        changed.delete(definition);
        try {
          const tally = await auditor.audit(caches.appOwned(definition), subjects.values(), options);
          for (const field of ["checked", "stale", "skipped"] as const) sum[field] += tally[field];
        } catch (error) {
          if (!stop.aborted) log.warn("audit failed", { cache: name, error: messageOf(error) });
        }
      }
      await clock.pause(LOOK_EVERY_MS, stop);
    }
    await tailing;
    for (const [cache, tally] of tallies) console.log(tallyLine(cache, tally));
    return Exit.fine;
  });
}

/** Takes the place of Redis. It keeps the checkpoint in memory, and prints each batch. */
class PrintingSink implements Sink {
  inherited: Inherited = { checkpoint: undefined, covered: new Map(), pending: new Set() };
  /** Counts matter only to the gates of proxies, and none hears of these commits. */
  readonly nextCount = 0;
  readonly #caches: CacheDirectory;
  readonly #changed: ChangedKeys;

  constructor(caches: CacheDirectory, changed: ChangedKeys) {
    this.#caches = caches;
    this.#changed = changed;
  }

  async commit(batch: Batch, { covering, postponers, checkpoint }: Progress): Promise<void> {
    // The first batch flushes everything for want of a checkpoint, which says nothing about the application.
    if (this.inherited.checkpoint) {
      const { flushes, keys } = recordOf(batch, Date.now());
      for (const item of [...flushes, ...keys.flatMap(({ each }) => [...each])])
        console.log(printable(invalidationLine(item)));
    }
    const covered = new Map(covering.plan.definitions.map((definition) => [definition.cache.name, definition]));
    const pending = new Set(postponers.flatMap((postponer) => postponer.pending.map(([cache]) => cache)));
    this.inherited = { checkpoint, covered, pending };
    for (const [definition, tuples] of batch.keys) if (isAppOwned(definition)) this.#note(definition, tuples.list());
  }

  #note(definition: AppDefinition, keys: readonly KeyValues[]): void {
    const cache = this.#caches.appOwned(definition);
    if (!cache.auditable) return;
    const waiting = this.#changed.get(definition) ?? new Map<string, Subject>();
    this.#changed.set(definition, waiting);
    for (const ref of keys.flatMap((values) => keyRefsOf(definition, values))) {
      const subject = waiting.size < MAX_WAITING_KEYS ? cache.subjectAt(ref) : undefined;
      if (subject) waiting.set(subject.key, subject);
    }
  }
}
