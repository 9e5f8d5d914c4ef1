import { type Stamps, stamp } from "../config/stamp.ts";
import type { Clock } from "../runtime/clock.ts";

const POLL_MS = 250;

/**
 * Tells when a file is no longer as it was read. Node's own watches compare a file with its state when the watch has
 * started, and so miss a change that comes between the reading and that moment.
 */
export class FileWatch {
  #stamps: Map<string, string>;
  #isClosed = false;

  constructor(stamps: Stamps) {
    this.#stamps = new Map(stamps);
  }

  get stamps(): Stamps {
    return this.#stamps;
  }

  /** From now on it watches these files, as a new reading found them. */
  follow(stamps: Stamps): void {
    this.#stamps = new Map(stamps);
  }

  start(clock: Clock, onChange: () => void): void {
    const poll = async (): Promise<void> => {
      const hasChanged = await this.#look();
      if (this.#isClosed) return;
      if (hasChanged) onChange();
      clock.after(POLL_MS, () => void poll(), { background: true });
    };
    void poll();
  }

  close(): void {
    this.#isClosed = true;
  }

  /** Whether any file has changed since it was last read or looked at. */
  async #look(): Promise<boolean> {
    const stamps = this.#stamps;
    let hasChanged = false;
    for (const [path, before] of stamps) {
      const now = await stamp(path);
      hasChanged ||= now !== before;
      stamps.set(path, now);
    }
    // If the files were read again meanwhile, the next look compares them with that reading.
    return hasChanged && stamps === this.#stamps;
  }
}
