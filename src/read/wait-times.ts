/** Each new wait counts for this much of the mean. */
const WEIGHT = 1 / 4;
/** With no new wait, the mean is halved in this time, so that a wait which seemed too long is tried again. */
const HALF_LIFE_MS = 2000;
/** What is expected before any wait: a round trip to MySQL, and one of the tailer's commits. */
const FIRST_MS = 2;

/** Foresees how long a kind of wait will take, from the last ones. */
export class WaitTimes {
  #meanMs = FIRST_MS;
  #notedAt: number | undefined;

  expectedMs(now: number): number {
    this.#notedAt ??= now;
    return this.#meanMs * 0.5 ** ((now - this.#notedAt) / HALF_LIFE_MS);
  }

  note(startedAt: number, now: number): void {
    this.#meanMs += (now - startedAt - this.#meanMs) * WEIGHT;
    this.#notedAt = now;
  }
}
