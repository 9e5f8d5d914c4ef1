import { type Deferred, deferred } from "../runtime/async.ts";
import type { Clock } from "../runtime/clock.ts";
import { Signal } from "../runtime/signal.ts";
import { SuspensionWatch } from "../runtime/suspension.ts";
import { type Checkpoint, contains, type Place } from "../source/checkpoint.ts";
import type { Head } from "../source/head.ts";
import type { Broadcast } from "../store/broadcasts.ts";
import { containsPosition, type Position, parsePosition } from "../store/position.ts";
import type { Waiting } from "../tail/hurry.ts";
import { BucketCoverage, type Covered } from "./coverage.ts";
import { Verifications } from "./verifications.ts";
import { WaitTimes } from "./wait-times.ts";

const STRONG_WAIT_MS = 1000;
const MAX_UNANSWERED = 1024;
const READS_PER_EARLY_PROBE = 4;

/** A head has every acknowledged commit. With `commits-under-way`, it also has those that are visible but not acknowledged. */
export type ProbeKind = "head" | "commits-under-way";

/** What a proxy knows of the tailer's work on one bucket, from the last broadcast. */
export interface TailerView {
  readonly position: Position;
  readonly checkpoint: Checkpoint;
}

/** A probe that is on its way to MySQL. The prober must end it in one of the two ways. */
export interface SentProbe {
  /** The tailer's checkpoint when the probe was sent. */
  readonly expected: Checkpoint | undefined;
  /** Whether a read waits for the commits that are under way. */
  readonly withCommitsUnderWay: boolean;
  /** `underWay` has the GTIDs of those commits, as MySQL gave them before the head. */
  arrive(head: Head, underWay?: string): void;
  fail(): void;
}

type StrongReads = Deferred<Head | undefined>;

/** A probe whose head the checkpoint does not contain yet. */
interface UnansweredProbe {
  readonly sentAt: number;
  readonly head: Head;
  readonly waiters: StrongReads[];
}

/** Whether the binlog has all that happened between the checkpoint and the head. */
function leadsTo(checkpoint: Checkpoint, head: Head): boolean {
  const comparable = checkpoint.unlogged !== undefined && head.unlogged !== undefined;
  if (comparable && checkpoint.unlogged !== head.unlogged) return false;
  return checkpoint.gap === undefined && contains(head, checkpoint);
}

/**
 * Decides whether the cache may be read. Probes tell it where MySQL's head was at some time, and broadcasts tell it
 * the tailer's checkpoint. Once the checkpoint contains that head, the proxy is verified as of that time.
 */
export class Gate {
  /** Notified when a probe is wanted sooner than its turn. */
  readonly probeWanted: Signal;
  /** Called when something begins to wait for the tailer, and after each commit that leaves it waiting. */
  onWait: (waiting: Waiting) => void = () => {};
  readonly #views: (TailerView | undefined)[];
  readonly #coverage: readonly BucketCoverage[];
  readonly #verifications: Verifications;
  readonly #maxStalenessMs: number;
  readonly #clock: Clock;
  readonly #suspension: SuspensionWatch;
  readonly #startedAt: number;
  readonly #floors: (Position | undefined)[] = [];
  /** Counts the breaks in the chain of broadcasts. */
  #breaks = 0;
  #verifiedAt = Number.NEGATIVE_INFINITY;
  /** Unlike `#verifiedAt`, this is not taken back by a break. */
  #lastVerifiedAt = Number.NEGATIVE_INFINITY;
  /** Oldest first. */
  #unanswered: UnansweredProbe[] = [];
  /** The reads that wait for the next probe to be sent, by what they wait for after that. */
  readonly #awaitingProbe = new Map<ProbeKind, StrongReads>();
  /** What waits for a place with commits that were under way. It stands apart, so that a stuck commit holds up no others. */
  readonly #awaitingPlaces = new Map<(isPassed: boolean) => void, Place>();
  readonly #waits: Readonly<Record<ProbeKind, WaitTimes>> = {
    head: new WaitTimes(),
    "commits-under-way": new WaitTimes(),
  };
  #impatientReads = 0;

  constructor(maxStalenessMs: number, buckets: number, clock: Clock) {
    this.probeWanted = new Signal(clock);
    this.#views = Array.from({ length: buckets });
    this.#coverage = Array.from({ length: buckets }, () => new BucketCoverage());
    this.#verifications = new Verifications(maxStalenessMs);
    this.#maxStalenessMs = maxStalenessMs;
    this.#clock = clock;
    this.#suspension = new SuspensionWatch(clock);
    this.#startedAt = clock.now();
  }

  /** One for each bucket. A bucket has none while its whole state is not known. */
  get views(): readonly (TailerView | undefined)[] {
    return this.#views;
  }

  /** It is out of date while the bucket has no view. */
  coverage(bucket: number): BucketCoverage {
    return this.#coverage[bucket] as BucketCoverage;
  }

  /** The generation of the entries that a read may take now without waiting for a probe. Undefined if it must bypass. */
  trustedGeneration(definition: Covered, bucket: number, now: number): string | undefined {
    const coverage = this.coverage(bucket);
    const { name, invalidateEveryMs = 0 } = definition.cache;
    const pending = coverage.pending.get(name);
    const isOverdue = pending && now - pending.verifiedAt > this.#maxStalenessMs + invalidateEveryMs;
    return this.isVerifiedAt(now) && !isOverdue ? coverage.of(definition)?.generation : undefined;
  }

  /** The last time as of which all changes to the cache are known to be handled. */
  verifiedAsOf({ cache }: Covered, bucket: number): number {
    return Math.min(this.#verifiedAt, this.coverage(bucket).pending.get(cache.name)?.verifiedAt ?? this.#verifiedAt);
  }

  /** The time since the last moment whose changes were all known to be handled. */
  get sinceVerifiedMs(): number {
    return this.#clock.now() - this.#lastVerifiedAt;
  }

  /** No cached value was overwritten longer ago than this. It is never more than the time that the process has run. */
  get stalenessBoundMs(): number {
    return Math.min(this.sinceVerifiedMs, this.#clock.now() - this.#startedAt);
  }

  /** How long the tailer has failed to pass a head. With no probe to go by, it is the bound on staleness. */
  get lagMs(): number {
    const [oldest] = this.#unanswered;
    if (oldest) return this.#clock.now() - oldest.sentAt;
    return this.verified ? 0 : this.stalenessBoundMs;
  }

  /** The last time as of which all changes are known to be handled, apart from those of pending caches. */
  get verifiedAt(): number {
    return this.#verifiedAt;
  }

  get verified(): boolean {
    return this.isVerifiedAt(this.#clock.now());
  }

  isVerifiedAt(now: number): boolean {
    if (this.#suspension.hasWoken(now)) this.#break();
    return now - this.#verifiedAt <= this.#maxStalenessMs;
  }

  /**
   * The position that Redis must have for a stale answer, so that the answer is not a value that a rollback brought back.
   * Unlike a view, it outlasts a lost connection, and it does not follow a tailer that resumes from a rolled-back Redis.
   * It is undefined until the first verification, because a new process cannot know what Redis lost before it started.
   */
  floor(bucket: number): Position | undefined {
    return this.#floors[bucket];
  }

  hasPassed(head: Place, bucket: number): boolean {
    const view = this.#views[bucket];
    return view !== undefined && contains(view.checkpoint, head);
  }

  /** For a strong read: a head taken after this call, once the tailer has passed it. Undefined if that takes too long. */
  passedHead(kind: ProbeKind = "head"): Promise<Head | undefined> {
    const waiting = this.#awaitingProbe.get(kind);
    if (waiting) return waiting.promise;
    const reads: StrongReads = deferred();
    const askedAt = this.#clock.now();
    const timer = this.#clock.after(STRONG_WAIT_MS, () => {
      reads.resolve(undefined);
      if (this.#awaitingProbe.get(kind) === reads) this.#awaitingProbe.delete(kind);
    });
    void reads.promise.then(() => {
      timer.cancel();
      this.#waits[kind].note(askedAt, this.#clock.now());
    });
    this.#awaitingProbe.set(kind, reads);
    this.probeWanted.notify();
    this.onWait("reads");
    return reads.promise;
  }

  /** Calls `end` once: when the tailer has passed the place, or with false after a break or too long a wait. */
  whenPassed(place: Place, end: (isPassed: boolean) => void): void {
    if (this.#hasPassedEverywhere(place)) return end(true);
    const timer = this.#clock.after(STRONG_WAIT_MS, () => endOnce(false));
    const endOnce = (isPassed: boolean): void => {
      timer.cancel();
      this.#awaitingPlaces.delete(endOnce);
      end(isPassed);
    };
    this.#awaitingPlaces.set(endOnce, place);
    this.onWait("reads");
  }

  /** About how long `passedHead` would take. */
  expectedWaitMs(kind: ProbeKind): number {
    return Math.max(this.lagMs, this.#waits[kind].expectedMs(this.#clock.now()));
  }

  /** Counts a read that went to MySQL rather than wait for a probe. After a few of them, a probe is the cheaper way. */
  noteImpatientRead(): void {
    if (++this.#impatientReads === READS_PER_EARLY_PROBE) this.probeWanted.notify();
  }

  /** Takes in a broadcast. After a `break`, earlier broadcasts may have been missed. */
  adopt(message: Broadcast): "continues" | "break" {
    const { bucket } = message;
    const view = this.#views[bucket];
    if (!("checkpoint" in message)) {
      this.coverage(bucket).apply(message, this.#verifications);
      return "continues";
    }
    const [from, to] = "to" in message ? [message.from, message.to] : [message.at, message.at];
    const [before, position] = [parsePosition(from), parsePosition(to)];
    const floor = this.#floors[bucket];
    if (floor && containsPosition(before, floor)) this.#floors[bucket] = position;

    const sameEpoch = view !== undefined && containsPosition(before, view.position) && position.epoch === before.epoch;
    const unbroken = sameEpoch && before.count === view.position.count;
    // Only what changed is broadcast, so after a gap nothing is known of the caches until the whole state comes.
    const isKnown = unbroken || message.whole;
    if (!sameEpoch || !isKnown) this.#break();
    if (isKnown) this.coverage(bucket).apply(message, this.#verifications);
    this.#views[bucket] = isKnown ? { position, checkpoint: message.checkpoint } : undefined;
    if (sameEpoch && isKnown) this.#answerPassedProbes();
    else if (isKnown) this.probeWanted.notify();
    return unbroken ? "continues" : "break";
  }

  /** Forgets the tailer, because broadcasts are being missed. */
  reset(): void {
    this.#views.fill(undefined);
    this.#break();
  }

  /** Call this just before asking MySQL for its head. */
  sendProbe(): SentProbe {
    const waiters = [...this.#awaitingProbe.values()];
    const ofCommits = this.#awaitingProbe.get("commits-under-way");
    this.#awaitingProbe.clear();
    this.#impatientReads = 0;
    const checkpoints = this.#views.map((view) => view?.checkpoint);
    const breaks = this.#breaks;
    const sentAt = this.#clock.now();
    return {
      withCommitsUnderWay: ofCommits !== undefined,
      expected: checkpoints[0],
      arrive: (head, underWay) => {
        // A checkpoint is always behind its server. If not, the binlog was reset or the server replaced, and the
        // checkpoint would seem to contain heads that it has never seen.
        const sameHistory = checkpoints.every((checkpoint) => checkpoint && leadsTo(checkpoint, head));
        if (breaks !== this.#breaks || !head.writable || !sameHistory) {
          this.#unverify();
          return turnAway(waiters);
        }
        if (!ofCommits || !underWay) return this.#enqueue({ sentAt, head, waiters });
        this.#enqueue({ sentAt, head, waiters: waiters.filter((reads) => reads !== ofCommits) });
        const withUnderWay = { ...head, gtids: `${head.gtids},${underWay}` };
        this.whenPassed(withUnderWay, (isPassed) => ofCommits.resolve(isPassed ? withUnderWay : undefined));
      },
      fail: () => turnAway(waiters),
    };
  }

  #hasPassedEverywhere(head: Place): boolean {
    return this.#views.every((_, bucket) => this.hasPassed(head, bucket));
  }

  #enqueue(probe: UnansweredProbe): void {
    if (this.#unanswered.length >= MAX_UNANSWERED) {
      // Every other probe is dropped, so that the rest still span the whole lag. A later head serves their waiters.
      const dropped = this.#unanswered.filter((_, index) => index % 2 === 1);
      this.#unanswered = this.#unanswered.filter((_, index) => index % 2 === 0);
      probe.waiters.push(...dropped.flatMap(({ waiters }) => waiters).slice(-MAX_UNANSWERED));
    }
    this.#unanswered.push(probe);
    this.#answerPassedProbes();
  }

  #answerPassedProbes(): void {
    for (const [end, place] of this.#awaitingPlaces) if (this.#hasPassedEverywhere(place)) end(true);
    for (;;) {
      const [probe] = this.#unanswered;
      if (!probe || !this.#hasPassedEverywhere(probe.head)) break;
      this.#unanswered.shift();
      this.#verifiedAt = probe.sentAt;
      this.#lastVerifiedAt = probe.sentAt;
      this.#verifications.add(probe.sentAt, Math.max(...this.#views.map((view) => view?.position.count ?? 0)));
      // The tailer has caught up, so whatever a rollback brought back is invalidated again.
      for (const [bucket, view] of this.#views.entries()) this.#floors[bucket] = view?.position;
      for (const waiter of probe.waiters) waiter.resolve(probe.head);
    }
    const holdsReads = this.#awaitingPlaces.size > 0 || this.#unanswered.some(({ waiters }) => waiters.length > 0);
    if (holdsReads || this.#unanswered.length > 0) this.onWait(holdsReads ? "reads" : "probe");
  }

  #break(): void {
    this.#breaks++;
    this.#unverify();
  }

  #unverify(): void {
    this.#verifiedAt = Number.NEGATIVE_INFINITY;
    this.#verifications.clear();
    for (const coverage of this.#coverage) coverage.unverify();
    for (const { waiters } of this.#unanswered.splice(0)) turnAway(waiters);
    for (const end of this.#awaitingPlaces.keys()) end(false);
  }
}

/** Sends strong reads to MySQL. */
function turnAway(waiters: readonly StrongReads[]): void {
  for (const waiter of waiters) waiter.resolve(undefined);
}
