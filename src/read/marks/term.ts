import { deferred } from "../../runtime/async.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Link, Message } from "../../store/members.ts";

/** A step that Redis has answered, while some of the messages before it have not been heard. */
interface Renewal {
  readonly sentAt: number;
  readonly answeredAt: number;
  readonly last: Link;
  readonly askedForTrust: boolean;
}

/** A message of this term that waits for the other members. */
interface Awaited {
  readonly confirmed: Set<string>;
  onConfirmation: () => void;
}

/** What a process knows of one unbroken membership. */
export class Term {
  readonly number: number;
  readonly beganAt: number;
  steps = 0;
  /** Until then, on this process's clock, the others know that it exists. */
  listedUntil = Number.NEGATIVE_INFINITY;
  /** Set once every other member knows of this term, and has told its open marks again. */
  isWelcomed = false;
  /** The last message that was applied. Undefined until the term's own first message is heard. */
  heard: Link | undefined;
  #uncounted: Renewal[] = [];
  readonly #awaited = new Map<number, Awaited>();
  readonly #clock: Clock;

  constructor(number: number, clock: Clock) {
    this.number = number;
    this.beganAt = clock.now();
    this.#clock = clock;
  }

  /** How long the term has waited for a message that Redis is known to have published. */
  get behindMs(): number {
    const [oldest] = this.#uncounted;
    return oldest ? this.#clock.now() - oldest.answeredAt : 0;
  }

  /** Whether the message directly follows the last one. */
  isNext({ previous }: Message): boolean {
    return previous === this.heard?.token;
  }

  noteRenewal(renewal: Renewal): void {
    this.#uncounted.push(renewal);
  }

  /**
   * Gives the time at which the latest renewal of trust was sent whose messages have all been applied. A renewal must
   * not count earlier than that. Otherwise:
   *   A  announces a mark, and its message to B is lost
   *   B  renews, and goes on answering hits
   *   A  waits until B's old membership has run out, and writes
   */
  takeCounted(): number | undefined {
    const { heard } = this;
    const isApplied = ({ last }: Renewal): boolean =>
      heard !== undefined && (heard.count > last.count || heard.token === last.token);
    const counted = this.#uncounted.filter(isApplied);
    if (counted.length > 0) this.#uncounted = this.#uncounted.filter((renewal) => !isApplied(renewal));
    return counted.findLast(({ askedForTrust }) => askedForTrust)?.sentAt;
  }

  /** Call this before the step is sent, since a confirmation can arrive before Redis's reply. */
  expectConfirmations(step: number): void {
    this.#awaited.set(step, { confirmed: new Set(), onConfirmation: () => {} });
  }

  noteConfirmation(step: number, process: string): void {
    const awaited = this.#awaited.get(step);
    awaited?.confirmed.add(process);
    awaited?.onConfirmation();
  }

  /** Resolves once each of the processes has confirmed the step's message, or its time has run out. */
  async confirmations(step: number, timesLeftMs: readonly (readonly [process: string, ms: number])[]): Promise<void> {
    const awaited = this.#awaited.get(step);
    const startedAt = this.#clock.now();
    for (const [process, ms] of timesLeftMs) {
      // A timer may fire a moment early.
      while (awaited && !awaited.confirmed.has(process) && this.#clock.now() < startedAt + ms) {
        const next = deferred<void>();
        awaited.onConfirmation = next.resolve;
        await this.#clock.until(startedAt + ms, next.promise);
      }
    }
    this.#awaited.delete(step);
  }
}
