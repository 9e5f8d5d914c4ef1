/** A read that waits asks for this many commits, so that the reads after it find the tailer in a hurry already. */
const COMMITS_FOR_READS = 8;

/** What waits for the tailer to pass a place: some reads, or only a probe that keeps the proxy verified. */
export type Waiting = "reads" | "probe";

/**
 * The tailer lets changes pile up while they concern no cache that is being read. A proxy that waits for them asks it to
 * hurry for its next few commits. Every process counts those down alike, so none asks while another's request lasts.
 * A request that is lost costs time and nothing else, since the tailer commits on a timer too.
 */
export class Hurry {
  /** Wakes the tailer. It is set while that runs in this process, and requests then need no broadcast. */
  wakeTailer: (() => void) | undefined;
  /** How many commits the tailer has made in a hurry. */
  commits = 0;
  readonly #broadcast: (commits: number) => void;
  #left = 0;

  constructor(broadcast: (commits: number) => void) {
    this.#broadcast = broadcast;
  }

  get isOn(): boolean {
    return this.#left > 0;
  }

  ask(waiting: Waiting): void {
    const commits = waiting === "reads" ? COMMITS_FOR_READS : 1;
    if (this.#left >= commits / 2) return;
    this.hear(commits);
    if (!this.wakeTailer) this.#broadcast(commits);
  }

  hear(commits: number): void {
    this.#left = Math.max(this.#left, commits);
    this.wakeTailer?.();
  }

  /** `continues` is false if the commit may be of a new tailer, which has heard no earlier request. */
  noteCommit(continues: boolean): void {
    if (this.isOn) this.commits++;
    this.#left = continues ? Math.max(0, this.#left - 1) : 0;
  }
}
