// A value is what a transaction's snapshot holds if it was in memory before the snapshot was opened, and is still there
// once the tailer has passed the snapshot's bracket. Its fill is then no newer than the snapshot, and any commit between
// the two would have removed it.

import type { Brackets } from "../../../read/brackets.ts";
import type { Wanted } from "../../../read/read.ts";
import type { Reader } from "../../../read/reader.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Body } from "../../../store/body.ts";
import type { SelectReads } from "../cache/select-reads.ts";
import { provesRead } from "./read-proof.ts";
import type { Cacheable } from "./select-runs.ts";
import { rowCountOf } from "./stored-reply.ts";
import type { Snapshot } from "./transaction.ts";

/** A read waits for the tailer up to this many times as long as the transaction's reads would take MySQL. */
const PATIENCE = 8;
/** A read waits for its bracket no longer than this after it came, whatever else it has waited for since. */
const MOST_WAIT_MS = 100;

export interface SnapshotHitsParts {
  readonly brackets: Brackets;
  readonly reader: Reader;
  readonly reads: SelectReads;
  readonly clock: Clock;
}

/** Decides whether a value in memory may answer a read under REPEATABLE READ. */
export class SnapshotHits {
  readonly #parts: SnapshotHitsParts;

  constructor(parts: SnapshotHitsParts) {
    this.#parts = parts;
  }

  /** Gives undefined if the read must go to MySQL. It takes no promise once the snapshot's bracket has been passed. */
  find(read: Cacheable, wanted: Wanted, now: number): Body | undefined | Promise<Body | undefined> {
    const { reader } = this.#parts;
    const { session, select, dependencies } = read;
    const { snapshot } = session.state.transaction;
    if (!snapshot) {
      // The snapshot may be opened only if MySQL would have opened it for this read.
      const body = reader.fromMemory(wanted, now)?.body;
      const wouldOpen = body && provesRead(session, select, dependencies, rowCountOf(body));
      return wouldOpen ? this.#open(read, wanted) : undefined;
    }

    const body = snapshot.isOpen ? reader.fromBefore(snapshot.since, wanted, now)?.body : undefined;
    if (body === undefined) return undefined;
    snapshot.offers++;
    if (snapshot.bracket?.state === "passed") return body;
    return snapshot.bracket?.state === "open" ? undefined : this.#awaitBracket(read, wanted, snapshot);
  }

  /**
   * The snapshot must be real even if every read is a hit. Otherwise:
   *   A  hits x
   *   B  commits x and y
   *   A  misses y, and the y that goes with its x is gone
   */
  async #open(read: Cacheable, wanted: Wanted): Promise<Body | undefined> {
    const snapshot = await read.session.openSnapshot();
    snapshot.offers++;
    return this.#awaitBracket(read, wanted, snapshot);
  }

  async #awaitBracket(read: Cacheable, wanted: Wanted, snapshot: Snapshot): Promise<Body | undefined> {
    const { brackets, reader, reads, clock } = this.#parts;
    const bracket = brackets.ask();
    snapshot.bracket = bracket;
    // A bracket serves the transaction's later reads too.
    const savedMs = read.shape.cost.meanMs * read.session.state.transaction.usualOffers;
    await brackets.wait(bracket, savedMs * PATIENCE, read.arrivedAt + MOST_WAIT_MS);
    const now = clock.now();
    const notBefore = reads.notBeforeInSnapshot(read.dependencies, now);
    if (!snapshot.isOpen || bracket.state !== "passed" || notBefore === undefined) return undefined;
    return reader.fromBefore(snapshot.since, { id: wanted.id, dependencies: wanted.dependencies, notBefore }, now)
      ?.body;
  }
}
