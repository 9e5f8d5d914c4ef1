import type { Clock } from "../runtime/clock.ts";
import type { UnloggedChange } from "../schema/change.ts";
import type { UnloggedWriteStore } from "../store/unlogged-writes.ts";

const LIST_EVERY_MS = 50;

/** Brings one run the MySQL listeners' reports of writes that skipped the binlog. A report stays until it is committed. */
export class UnloggedReports {
  readonly #store: UnloggedWriteStore;
  readonly #clock: Clock;
  #listedAt = Number.NEGATIVE_INFINITY;
  /** Set from when reports are taken until they are committed. */
  #remove: (() => Promise<unknown>) | undefined;

  constructor(store: UnloggedWriteStore, clock: Clock) {
    this.#store = store;
    this.#clock = clock;
  }

  async take(): Promise<UnloggedChange[]> {
    if (this.#remove || this.#clock.now() - this.#listedAt < LIST_EVERY_MS) return [];
    this.#listedAt = this.#clock.now();
    const { reports, remove } = await this.#store.take();
    if (reports.length > 0) this.#remove = remove;
    return reports.map(({ tables, isDdl }) => ({ kind: "unlogged", tables, isDdl }));
  }

  async noteCommit(): Promise<void> {
    await this.#remove?.();
    this.#remove = undefined;
  }
}
