import { decideByCollation } from "../database/texts.ts";
import type { Weights } from "../database/weights.ts";
import { Batch } from "../mapping/batch.ts";
import type { Clock } from "../runtime/clock.ts";
import { MARKER_TABLE } from "../source/barrier.ts";
import type { Checkpoint } from "../source/checkpoint.ts";
import type { Feed } from "../source/feed.ts";
import type { Lookups } from "./lookups.ts";
import type { Patience } from "./patience.ts";
import type { Outlet } from "./publish/outlet.ts";
import type { SchemaFollower } from "./schema/follower.ts";
import type { ServerWatch } from "./server-watch.ts";
import type { Shedder } from "./shedder.ts";
import type { Covering, Sink } from "./sink.ts";
import type { Throttle } from "./throttle.ts";
import type { UnloggedReports } from "./unlogged-reports.ts";

const HEARTBEAT_MS = 200;
const VET_EVERY_MS = 1000;
const MAX_OUTLET_BYTES = 1 << 20;

export interface RunParts {
  readonly feed: Feed;
  readonly schema: SchemaFollower;
  /** Undefined unless the config has a MySQL listener. */
  readonly unlogged: UnloggedReports | undefined;
  readonly lookups: Lookups;
  readonly shedder: Shedder;
  readonly patience: Patience;
  readonly throttle: Throttle;
  readonly weights: Weights;
  readonly outlets: readonly Outlet[];
  readonly sink: Sink;
  readonly watch: ServerWatch;
  readonly clock: Clock;
}

/** One epoch of the tailer: one connection to the source, and one unbroken chain of commits. */
export class Run {
  readonly #parts: RunParts;
  /** How far the feed had been read at the last commit, under which definitions, and when that was. */
  #last: { readonly reached: Checkpoint; readonly covering?: Covering; readonly at: number };
  #vettedAt: number;

  constructor(parts: RunParts, start: Checkpoint) {
    this.#parts = parts;
    this.#last = { reached: start, at: parts.clock.now() };
    this.#vettedAt = parts.clock.now();
  }

  /** Handles the changes that have arrived, or waits for some. */
  async step(): Promise<void> {
    const { feed, schema, unlogged, lookups, shedder, weights, outlets, sink, clock } = this.#parts;
    const batch = new Batch();
    const before = this.#last.reached;
    await schema.catchUp(before, batch);
    for (const change of (await unlogged?.take()) ?? []) schema.mapUnlogged(change, batch);
    const startedAt = clock.now();
    this.#mapArrivedChanges(batch);
    await decideByCollation(batch, weights);
    const reached = feed.checkpoint ?? before;
    // A cache that is covered anew needs the barrier too, for the changes that went by while it was not.
    const hasSchemaWork = schema.needsBarrier || schema.covering !== this.#last.covering;
    const hasWork = !batch.empty || hasSchemaWork || lookups.hasFound || outlets.some(({ bytes }) => bytes > 0);
    const untilHeartbeatMs = this.#last.at + HEARTBEAT_MS - clock.now();
    if (!hasWork && !hasMoved(before, reached) && untilHeartbeatMs > 0) return feed.wait(untilHeartbeatMs);

    const mappingMs = clock.now() - startedAt;
    await feed.barrier(hasWork);
    await schema.readAgain(batch);
    const visibleAt = clock.now();
    await lookups.resolve(batch, before, sink.nextCount);
    await this.commit(batch, reached);
    await unlogged?.noteCommit();
    await shedder.observe(batch, mappingMs + clock.now() - visibleAt, reached);
    if (clock.now() - this.#vettedAt >= VET_EVERY_MS) await this.#vet(reached);
  }

  /** Publishes and commits a batch that holds all changes up to `reached`. */
  async commit(batch: Batch, reached: Checkpoint): Promise<void> {
    const { feed, schema, lookups, throttle, outlets, sink, watch, clock } = this.#parts;
    for (const outlet of outlets) await outlet.send(reached, feed.visible);
    const { covering } = schema;
    const checkpoint = lookups.settle(reached);
    throttle.pass(batch, sink.nextCount, lookups.pending, covering.plan);
    await sink.commit(batch, {
      covering,
      postponers: [lookups, throttle, schema],
      checkpoint: watch.stamp(checkpoint),
      visible: feed.visible,
    });
    this.#last = { reached, covering, at: clock.now() };
  }

  /** Stops when the batch is full, and after DDL that calls for new definitions. */
  #mapArrivedChanges(batch: Batch): void {
    const { feed, schema, patience, outlets } = this.#parts;
    while (!batch.full && outlets.every(({ bytes }) => bytes < MAX_OUTLET_BYTES)) {
      const change = feed.next();
      if (!change) return patience.renew();
      // Skip our own marker table. Publishing its row needs a barrier, which writes another marker row, without end.
      const isMarker = change.kind === "rows" && change.table.name === MARKER_TABLE;
      if (!isMarker) for (const outlet of outlets) outlet.add(change);
      if (schema.map(change, batch)) return;
    }
  }

  /** Throws if the source or the server's settings no longer allow this run to go on. */
  async #vet(reached: Checkpoint): Promise<void> {
    this.#vettedAt = this.#parts.clock.now();
    await this.#parts.feed.vet(reached);
    await this.#parts.watch.vet();
  }
}

function hasMoved(from: Checkpoint, to: Checkpoint): boolean {
  return to.offset !== from.offset || to.file !== from.file || to.gtids !== from.gtids || to.offsets !== from.offsets;
}
