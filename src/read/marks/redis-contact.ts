import type { Clock } from "../../runtime/clock.ts";

/** A step that has gone unanswered for this many beats means that the process is cut off. */
const CUT_OFF_BEATS = 3;
/** Redis is slow once this many beats in a row have each taken this long. */
const SLOW_BEATS = 3;
const SLOW_MS = 50;

/**
 * Judges how well a process reaches Redis. It counts beats rather than time, so that a process which was paused does
 * not blame Redis for that.
 */
export class RedisContact {
  readonly #clock: Clock;
  #cutOffSince: number | undefined;
  #beats = 0;
  /** The steps that wait for their reply, oldest first. */
  readonly #unanswered = new Set<{ readonly beat: number; readonly sentAt: number }>();
  #slowBeats = 0;

  /** A process starts cut off. */
  constructor(clock: Clock) {
    this.#clock = clock;
    this.#cutOffSince = clock.now();
  }

  /** Undefined while Redis answers. */
  get cutOffSince(): number | undefined {
    return this.#cutOffSince;
  }

  get isSlow(): boolean {
    return this.#slowBeats >= SLOW_BEATS;
  }

  /** How long the oldest step has waited for its reply. */
  get unansweredMs(): number {
    const [oldest] = this.#unanswered;
    return oldest ? this.#clock.now() - oldest.sentAt : 0;
  }

  noteBeat(beatMs: number): void {
    const [oldest] = this.#unanswered;
    this.#beats++;
    if (oldest && this.#beats - oldest.beat >= CUT_OFF_BEATS)
      this.#cutOffSince ??= Math.max(oldest.sentAt, this.#clock.now() - CUT_OFF_BEATS * beatMs);
  }

  noteFailure(): void {
    this.#cutOffSince ??= this.#clock.now();
  }

  /** Gives the step's own result. */
  async watch<T>(step: Promise<T>, isBeat: boolean): Promise<T> {
    const sent = { beat: this.#beats, sentAt: this.#clock.now() };
    this.#unanswered.add(sent);
    try {
      const result = await step;
      if (this.#beats - sent.beat < CUT_OFF_BEATS) this.#cutOffSince = undefined;
      if (isBeat) this.#slowBeats = this.#clock.now() - sent.sentAt > SLOW_MS ? this.#slowBeats + 1 : 0;
      return result;
    } finally {
      this.#unanswered.delete(sent);
    }
  }
}
