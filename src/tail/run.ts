import { decideByCollation } from "../database/texts.ts";
import type { Weights } from "../database/weights.ts";
import { Batch } from "../mapping/batch.ts";
import type { Clock } from "../runtime/clock.ts";
import { MARKER_TABLE } from "../source/barrier.ts";
import type { Checkpoint } from "../source/checkpoint.ts";
import type { Feed } from "../source/feed.ts";
import type { Demand } from "./demand.ts";
import type { Hurry } from "./hurry.ts";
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
/** Changes that nobody waits for wait this long. It is longer than the time between probes, so they share a probe's commit. */
const LONGEST_HOLD_MS = 300;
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
  readonly hurry: Hurry | undefined;
  /** Undefined unless the config has a MySQL listener. */
  readonly demand: Demand | undefined;
  readonly clock: Clock;
}

/** One epoch of the tailer: one connection to the source, and one unbroken chain of commits. */
export class Run {
  readonly #parts: RunParts;
  /** How far the feed had been read at the last commit, under which definitions, and when that was. */
  #last: { readonly reached: Checkpoint; readonly covering?: Covering; readonly at: number };
  /** How far it has been read since. The changes in between concern no cache, or are in the batch in hand. */
  #reached: Checkpoint;
  #vettedAt: number;

  constructor(parts: RunParts, start: Checkpoint) {
    this.#parts = parts;
    this.#last = { reached: start, at: parts.clock.now() };
    this.#reached = start;
    this.#vettedAt = parts.clock.now();
  }

  /** Handles the changes that have arrived, or waits for some. */
  async step(): Promise<void> {
    const { feed, schema, unlogged, lookups, shedder, weights, sink, clock } = this.#parts;
    const batch = new Batch();
    const before = this.#reached;
    await schema.catchUp(before, batch);
    for (const change of (await unlogged?.take()) ?? []) schema.mapUnlogged(change, batch);
    let mappingMs = 0;
    for (;;) {
      const startedAt = clock.now();
      const mustEnd = this.#mapArrivedChanges(batch);
      await decideByCollation(batch, weights);
      mappingMs += clock.now() - startedAt;
      this.#reached = feed.checkpoint ?? this.#reached;
      if (mustEnd || this.#isDue(batch)) break;
      await feed.wait(this.#dueAt - clock.now());
      if (batch.empty) return;
    }

    const reached = this.#reached;
    await feed.barrier(!batch.empty || this.#hasOtherWork);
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

  /** A cache that is covered anew needs the barrier too, for the changes that went by while it was not. */
  get #hasOtherWork(): boolean {
    const { schema, lookups, outlets } = this.#parts;
    const hasSchemaWork = schema.needsBarrier || schema.covering !== this.#last.covering;
    return hasSchemaWork || lookups.hasFound || outlets.some(({ bytes }) => bytes > 0);
  }

  get #dueAt(): number {
    return this.#last.at + (hasMoved(this.#last.reached, this.#reached) ? LONGEST_HOLD_MS : HEARTBEAT_MS);
  }

  /** Each commit costs MySQL a barrier. So changes that nobody is waiting for pile up, and share one. */
  #isDue(batch: Batch): boolean {
    const { hurry, demand, outlets, clock } = this.#parts;
    const { concerns } = batch;
    if (concerns === "config" || this.#hasOtherWork || clock.now() >= this.#dueAt) return true;
    // The proxies behind a relay wait for its places too, and cannot ask this tailer to hurry.
    const isAwaited = hurry?.isOn || outlets.length > 0;
    if (isAwaited && (!batch.empty || hasMoved(this.#last.reached, this.#reached))) return true;
    return concerns === "listener" && (demand?.takeCommit() ?? true);
  }

  /** Says whether the batch must end, because it is full or has DDL that calls for new definitions. */
  #mapArrivedChanges(batch: Batch): boolean {
    const { feed, schema, patience, outlets } = this.#parts;
    while (!batch.full && outlets.every(({ bytes }) => bytes < MAX_OUTLET_BYTES)) {
      const change = feed.next();
      if (!change) {
        patience.renew();
        return false;
      }
      // Skip our own marker table. Publishing its row needs a barrier, which writes another marker row, without end.
      const isMarker = change.kind === "rows" && change.table.name === MARKER_TABLE;
      if (!isMarker) for (const outlet of outlets) outlet.add(change);
      if (schema.map(change, batch)) break;
    }
    return true;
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
