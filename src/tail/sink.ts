import type { Session } from "../drivers/mysql/session.ts";
import type { Batch } from "../mapping/batch.ts";
import type { Coverable } from "../plan/definition.ts";
import type { Plan } from "../plan/plan.ts";
import type { Checkpoint } from "../source/checkpoint.ts";
import type { Cover } from "../store/coverage.ts";

/** For each piece of work that is put off: its cache, and the count of the commit that went ahead without it. */
export type Pending = readonly (readonly [cache: string, count: number])[];

/** A part of the tailer that lets commits go ahead while some work for a cache waits. */
export interface Postponer {
  readonly pending: Pending;
}

/** The definitions under which changes are being handled. A new object stands for any change to them. */
export interface Covering {
  /** It may be newer than the plan under which a batch was mapped. */
  readonly plan: Plan<Coverable>;
  /** The caches of the plan that are not covered, because their definitions are being derived again. */
  readonly inDoubt: ReadonlySet<string>;
}

/** How far a run has come with a batch. */
export interface Progress {
  readonly covering: Covering;
  /** The commit records what each of these has put off. */
  readonly postponers: readonly Postponer[];
  readonly checkpoint: Checkpoint;
  /** The GTIDs of all that is in this batch and the earlier ones, which the checkpoint may trail. */
  readonly visible: string | undefined;
}

/** What earlier runs have left. */
export interface Inherited {
  readonly checkpoint: Checkpoint | undefined;
  /** By cache, the definition under which its changes up to the checkpoint were handled. */
  readonly covered: ReadonlyMap<string, Pick<Cover, "id" | "layout">>;
  /** The caches for which some of that was put off, and never finished. */
  readonly pending: ReadonlySet<string>;
}

/** Where one run of the tailer puts its batches. */
export interface Sink {
  readonly inherited: Inherited;
  /** The count that the next commit will have. */
  readonly nextCount: number;
  commit(batch: Batch, progress: Progress): Promise<void>;
}

export type OpenSink = (session: Session) => Promise<Sink>;
