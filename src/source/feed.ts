import type { Session } from "../drivers/mysql/session.ts";
import type { Change } from "../schema/change.ts";
import type { Checkpoint, Place } from "./checkpoint.ts";
import type { Head } from "./head.ts";

/** Changes are missing between the checkpoint and what the source can give, so the checkpoint is of no use. */
export class HistoryGap extends Error {}

/** The changes after a checkpoint, in order. Nothing is read ahead of the caller but a bounded queue. */
export interface Feed {
  /** Covers only changes that `next` has given. Undefined while it is part-way through those of one event or message. */
  readonly checkpoint: Checkpoint | undefined;
  /** The GTIDs of all that was read, which after `barrier` are visible. */
  readonly visible: string | undefined;
  /** The next change that has arrived. Throws once the connection has failed. */
  next(): Change | undefined;
  wait(atMostMs: number): Promise<void>;
  /** Ends the wait that is under way, or else the next. */
  wake(): void;
  /**
   * Waits until all that was read is visible. `needed` is false when none of it concerns a cache: then a barrier that
   * writes a marker row is skipped. Otherwise that row would need a barrier of its own, without end.
   */
  barrier(needed: boolean): Promise<void>;
  head(): Promise<Head>;
  /** Throws if the source no longer continues `committed`. */
  vet(committed: Place): Promise<void>;
}

export interface Start {
  readonly checkpoint: Checkpoint;
  /** Why the stored checkpoint could not be used. Then changes were missed, and everything must be flushed. */
  readonly lost?: string;
}

export interface Opened extends Start {
  readonly feed: Feed;
}

/** Where changes come from. All before the checkpoint of a feed that it opens is visible, and the feed ends with `ended`. */
export interface Source {
  /** `stored` is the checkpoint to resume from, or else a sentence that says why there is none. */
  open(session: Session, stored: Checkpoint | string, ended: AbortSignal): Promise<Opened>;
  /** Asks for the end of the source, for a probe. */
  head(session: Session): Promise<Head>;
  /** Why the server no longer has the history of this checkpoint. Only the binlog can tell. */
  whyRewritten?(session: Session, checkpoint: Checkpoint): Promise<string | undefined>;
  close(): void;
}
