import { type Config, cdcFormatOf } from "../../config/config.ts";
import { SCAN_COUNT } from "../../drivers/redis/keyspace.ts";
import type { Definition } from "../../plan/definition.ts";
import type { Gate } from "../../read/gate.ts";
import { inParallel } from "../../runtime/async.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Random } from "../../runtime/random.ts";
import { RateLimiter } from "../../runtime/rate-limiter.ts";
import { comparisonFor, type Difference, MAX_FIELDS } from "../../store/compare/values.ts";
import type { CacheHandle, Subject } from "../caches/handle.ts";

const QUERIES_AT_ONCE = 4;
/** Suspects are looked at again once there are this many, or at the end. */
const MAX_SUSPECTS = 1000;
const TAILER_TRIES = 30;
/** How long the queue is given to run a second delete that is due. */
const QUEUE_SLACK_MS = 500;

export interface StaleValue {
  readonly cache: string;
  readonly key: string;
  readonly fields: readonly string[];
  readonly repaired: boolean;
}

export interface Tally {
  checked: number;
  stale: number;
  /** Gone or expired by the time they were read, in a form that cannot be compared, or with an invalidation put off. */
  skipped: number;
}

export interface AuditOptions {
  /** Counts the values that are compared. */
  readonly limiter: RateLimiter;
  readonly repair: boolean;
  /** False where the application still invalidates by itself. It is then given `maxStaleness` to do so. */
  readonly tailed: boolean;
  readonly onStale: (found: StaleValue) => void;
  readonly signal?: AbortSignal;
}

/** One comparison of a cached value with its source. */
interface Look {
  readonly subject: Subject;
  readonly differences: readonly Difference[];
}

/** Compares cached values with their source. One that differs is stale only if it outlasts the change's invalidation. */
export class Auditor {
  readonly #gate: Gate;
  readonly #config: Pick<Config, "maxStalenessMs" | "kafka" | "sweepRate">;
  readonly #clock: Clock;

  constructor(gate: Gate, config: Pick<Config, "maxStalenessMs" | "kafka" | "sweepRate">, clock: Clock) {
    this.#gate = gate;
    this.#config = config;
    this.#clock = clock;
  }

  /** All of a cache's values, found at `sweepRate`. */
  async *everySubject(cache: CacheHandle, signal?: AbortSignal): AsyncGenerator<Subject> {
    const limiter = new RateLimiter(this.#config.sweepRate, this.#clock);
    for await (const subjects of cache.subjects()) {
      await limiter.take(SCAN_COUNT, signal);
      yield* subjects;
    }
  }

  async audit(
    cache: CacheHandle,
    subjects: Iterable<Subject> | AsyncIterable<Subject>,
    options: AuditOptions,
  ): Promise<Tally> {
    const { limiter, repair, onStale, signal } = options;
    const { name } = cache.definition.cache;
    const how = comparisonFor(cache.definition.cache);
    const tally: Tally = { checked: 0, stale: 0, skipped: 0 };
    const suspects: Look[] = [];

    const look = async (subject: Subject): Promise<Look | undefined> => {
      await limiter.take(1, signal);
      const differences = await subject.compare(how);
      return differences && { subject, differences };
    };
    const judgeSuspects = async (): Promise<void> => {
      let left = suspects.splice(0);
      // An application's value has no stamp of its own, so a row that changes to and fro could fool a single look.
      for (let looks = cache.writtenByApplication ? 2 : 1; looks > 0 && left.length > 0; looks--) {
        if (!(await this.#outlastInvalidation(cache.definition, options))) {
          tally.checked -= left.length;
          tally.skipped += left.length;
          return;
        }
        const stillDiffering: Look[] = [];
        await inParallel(left, QUERIES_AT_ONCE, async ({ subject, differences }) => {
          const stamps = new Set(differences.map(({ stamp }) => stamp));
          const lasting = (await look(subject))?.differences.filter(({ stamp }) => stamps.has(stamp)) ?? [];
          if (lasting.length > 0) stillDiffering.push({ subject, differences: lasting });
        });
        left = stillDiffering;
      }
      for (const { subject, differences } of left) {
        const repaired = repair && !differences.some(({ isBeyondRepair }) => isBeyondRepair);
        if (repaired) await subject.repair();
        tally.stale++;
        const fields = differences.slice(0, MAX_FIELDS).map(({ field }) => field);
        onStale({ cache: name, key: subject.key, fields, repaired });
      }
    };

    await inParallel(subjects, QUERIES_AT_ONCE, async (subject) => {
      const seen = await look(subject);
      tally[seen ? "checked" : "skipped"]++;
      if (seen && seen.differences.length > 0) suspects.push(seen);
      if (suspects.length >= MAX_SUSPECTS) await judgeSuspects();
    });
    await judgeSuspects();
    return tally;
  }

  /** Waits until every change committed so far has had its first delete and its second. False if one is put off for long. */
  async #outlastInvalidation({ cache }: Definition, { tailed, signal }: AuditOptions): Promise<boolean> {
    const clock = this.#clock;
    if (!tailed) return clock.pause(this.#config.maxStalenessMs, signal).then(() => true);
    // Nothing tells when another program has passed a change on.
    if (cdcFormatOf(this.#config)) await clock.pause(this.#config.maxStalenessMs, signal);
    for (let tries = 1; !(await this.#gate.passedHead()); tries++) {
      signal?.throwIfAborted();
      if (tries === TAILER_TRIES)
        throw new Error("The tailer is behind, so a stale value cannot be told from a change in flight");
      await clock.pause(QUEUE_SLACK_MS, signal);
    }
    if (!(await this.#outlastPendingWork(cache.name, signal))) return false;
    if (cache.secondDeleteMs !== undefined) await clock.pause(cache.secondDeleteMs + QUEUE_SLACK_MS, signal);
    return true;
  }

  /** Waits for the work that the tailer has put off for the cache so far. False if that takes too long. */
  async #outlastPendingWork(cache: string, signal: AbortSignal | undefined): Promise<boolean> {
    const counts = this.#gate.views.map((view) => view?.position.count ?? Number.POSITIVE_INFINITY);
    const isPending = (count: number, bucket: number): boolean => {
      const pending = this.#gate.coverage(bucket).pending.get(cache);
      return pending !== undefined && pending.count <= count;
    };
    for (let tries = 1; counts.some(isPending); tries++) {
      if (tries === TAILER_TRIES) return false;
      await this.#clock.pause(QUEUE_SLACK_MS, signal);
    }
    return true;
  }
}

/** Picks `size` of the subjects, each with the same chance. */
export async function sample(subjects: AsyncIterable<Subject>, size: number, random: Random): Promise<Subject[]> {
  const chosen: Subject[] = [];
  let seen = 0;
  for await (const subject of subjects) {
    const index = seen < size ? seen : Math.floor(random.fraction() * (seen + 1));
    if (index < size) chosen[index] = subject;
    seen++;
  }
  return chosen;
}
