import type { CutOffs } from "./cut-offs.ts";
import type { Fleet } from "./fleet.ts";
import type { History, Read, Write } from "./history.ts";
import type { Verdicts } from "./verdicts.ts";

/** Checks P7 across processes. Reads wait for their verdict until it is known which writes are exempt. */
export class AcrossProcesses {
  /** `checked` counts the reads that only this rule bound to see a write of another process, and `hits` the hits among them. */
  readonly counts = { checked: 0, hits: 0, exemptWrites: 0, exemptStaleReads: 0 };
  readonly #fleet: Fleet;
  readonly #history: History;
  readonly #cutOffs: CutOffs;
  readonly #verdicts: Verdicts;
  #reads: { read: Read; recent: Write | undefined; missed: Write[] }[] = [];
  #writes: Write[] = [];

  constructor(fleet: Fleet, history: History, cutOffs: CutOffs, verdicts: Verdicts) {
    this.#fleet = fleet;
    this.#history = history;
    this.#cutOffs = cutOffs;
    this.#verdicts = verdicts;
  }

  /** Call this when the key's last write has been acknowledged. */
  noteWrite(key: number): void {
    const write = this.#history.lastWrite(key);
    if (write) this.#writes.push(write);
  }

  noteRead(read: Read): void {
    this.#reads.push({ read, ...this.#history.writtenElsewhere(read) });
  }

  /** Call this once every process has recovered from the last fault. */
  async judge(): Promise<void> {
    const [reads, writes] = [this.#reads, this.#writes];
    [this.#reads, this.#writes] = [[], []];
    await this.#cutOffs.end();
    const isBinding = (write: Write): boolean => !this.#cutOffs.exempts(write);
    this.counts.exemptWrites += writes.filter((write) => !isBinding(write)).length;
    for (const { read, recent, missed } of reads) {
      // Two connections to one process may share a worker, so such a read is judged and not counted.
      if (recent && isBinding(recent) && this.#fleet.processOf(recent.through) !== read.process) {
        this.counts.checked++;
        if (read.outcome === "hit") this.counts.hits++;
      }
      if (missed.some(isBinding)) this.#verdicts.add({ rule: "P7 across", read, writes: missed.filter(isBinding) });
      else if (missed.length > 0) this.counts.exemptStaleReads++;
    }
  }
}
