import type { Clock } from "../runtime/clock.ts";
import type { ChangeLog, Moment } from "./change-log.ts";
import type { Filler } from "./filler.ts";
import type { Flights } from "./flights.ts";
import type { Gate, ProbeKind } from "./gate.ts";
import type { NearCache } from "./near-cache.ts";
import { type Answer, BOUNDED, type Read, type Unanswered, type Wanted, WITH_COMMITS_UNDER_WAY } from "./read.ts";

export interface ReaderParts {
  readonly gate: Gate;
  /** Undefined when the config turns it off. */
  readonly near: NearCache | undefined;
  readonly flights: Flights<Answer | undefined>;
  readonly changes: ChangeLog;
  readonly filler: Filler;
  readonly clock: Clock;
}

/** The one read path of all listeners: the gate, then memory, then a flight. */
export class Reader {
  readonly #parts: ReaderParts;

  constructor(parts: ReaderParts) {
    this.#parts = parts;
  }

  /** A hit that needs no wait. Try this before `fetch`, since it takes no promise and no more of the read than this. */
  fromMemory(wanted: Wanted, now: number): Answer | undefined {
    const item = this.#parts.near?.get(wanted.id);
    return item && item.until > now && item.stamp === this.stampOf(wanted, item.bucket, now) ? item.answer : undefined;
  }

  /** The same for a value that has been in memory since before the moment, and for whose caches no work is put off. */
  fromBefore(moment: Moment, wanted: Wanted, now: number): Answer | undefined {
    const keptAt = this.#parts.near?.get(wanted.id)?.keptAt ?? moment;
    return keptAt < moment && !this.#isPending(wanted) ? this.fromMemory(wanted, now) : undefined;
  }

  /** Answers a read by a flight of its own, or by that of an equal read. */
  async fetch(read: Read): Promise<Answer | Unanswered> {
    const { gate, near, flights, changes, filler, clock } = this.#parts;
    const startedAt = clock.now();
    if (!gate.isVerifiedAt(startedAt)) return "tailer-behind";
    if (read.notBefore > gate.verifiedAt && this.#wouldWaitTooLong(read)) {
      if (read.notBefore !== WITH_COMMITS_UNDER_WAY) gate.noteImpatientRead();
      return "written";
    }
    const locating = read.locate();
    const key = locating instanceof Promise ? await clock.until(read.deadline, locating) : locating;
    if (!key) return "tailer-behind";
    const { definition, space, bucket, entry, variant, guards } = key;
    let wanted: Wanted | undefined = read;
    if (this.#mustWait(read, bucket)) {
      const deadline = Math.min(read.deadline, startedAt + read.patienceMs);
      const head = await clock.until(deadline, gate.passedHead(probeFor(read)));
      wanted = head && this.#stillWanted(read, startedAt);
    }
    if (!wanted) return "written";

    // From here to the flight there is no await, or a rollback's older checkpoint could arrive after the check.
    const now = clock.now();
    const view = gate.views[bucket];
    const stamp = this.stampOf(wanted, bucket, now);
    if (!view || stamp === undefined) return "tailer-behind";
    const coverage = gate.coverage(bucket).of(definition);
    if (coverage?.space !== space) return "tailer-behind";
    const hit = this.fromMemory(wanted, now);
    if (hit) return read.onlyFills ? "busy" : hit;

    // The flight is registered before its query starts, so that it hears of every commit that the query may miss:
    //   proxy   reads price 10
    //   tailer  sees price 12, and its broadcast finds no flight
    //   proxy   keeps 10
    const others = stamp.slice(coverage.generation.length);
    const joined = flights.find(key, stamp);
    if (joined && (!read.mayJoin || read.onlyFills)) return "busy";
    // A flight from a snapshot is registered late. The log has what it would have heard of.
    const names = (): string[] => [entry, ...guards, ...read.dependencies.map(({ cache }) => cache.name)];
    if (read.asOf !== undefined && !changes.isUnchangedSince(read.asOf, names())) return "written";
    const answer = joined
      ? await clock.until(read.deadline, joined)
      : await flights.start(
          key,
          stamp,
          () => filler.fly(read, { definition, space, bucket, entry, variant, guards, others }, view),
          (result) => result && near?.set(read.id, key, stamp, result, changes.now()),
        );
    // A value that lives only briefly may have come from a flight that began too long before this read.
    return answer && (answer.until ?? Number.POSITIVE_INFINITY) > startedAt ? answer : "busy";
  }

  /**
   * Gives the read's stamp, which is the generations of its dependencies, joined. Undefined unless each of them has
   * handled every change that the read must see.
   */
  stampOf({ dependencies, notBefore }: Omit<Wanted, "id">, bucket: number, now: number): string | undefined {
    const { gate } = this.#parts;
    let stamp = "";
    for (const dependency of dependencies) {
      const generation = gate.trustedGeneration(dependency, bucket, now);
      if (generation === undefined) return undefined;
      if (notBefore !== BOUNDED && gate.verifiedAsOf(dependency, bucket) < notBefore) return undefined;
      stamp += generation;
    }
    return stamp;
  }

  #wouldWaitTooLong(read: Read): boolean {
    return Number.isFinite(read.patienceMs) && this.#parts.gate.expectedWaitMs(probeFor(read)) >= read.patienceMs;
  }

  /** Whether the read can only be answered once the tailer has passed a new probe. */
  #mustWait(read: Read, bucket: number): boolean {
    const { gate, clock } = this.#parts;
    if (read.notBefore === BOUNDED) return false;
    return read.notBefore > gate.verifiedAt || this.stampOf(read, bucket, clock.now()) === undefined;
  }

  /** What is still to be asked of the gate once the tailer has passed that probe. */
  #stillWanted(read: Read, startedAt: number): Wanted | undefined {
    const { id, dependencies, notBefore } = read;
    if (notBefore !== WITH_COMMITS_UNDER_WAY) return read;
    // The tailer may have passed one of those commits by putting its work off.
    return this.#isPending(read) ? undefined : { id, dependencies, notBefore: startedAt };
  }

  #isPending({ dependencies }: Wanted): boolean {
    const { gate } = this.#parts;
    return gate.views.some((_, bucket) => {
      const { pending } = gate.coverage(bucket);
      return pending.size > 0 && dependencies.some(({ cache }) => pending.has(cache.name));
    });
  }
}

function probeFor({ notBefore }: Wanted): ProbeKind {
  return notBefore === WITH_COMMITS_UNDER_WAY ? "commits-under-way" : "head";
}
