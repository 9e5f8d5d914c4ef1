import { LOOKUP_BUDGET_MS, runLookups } from "../database/lookup.ts";
import { tenantOf } from "../database/tenant.ts";
import { type Session } from "../drivers/mysql/session.ts";
import { Batch, type Cause, type QueuedLookup } from "../mapping/batch.ts";
import { strategyOf } from "../mapping/strategy.ts";
import type { Coverable } from "../plan/definition.ts";
import type { Clock } from "../runtime/clock.ts";
import { Lanes } from "../runtime/lanes.ts";
import { messageWithoutValues } from "../runtime/problem.ts";
import { waitForCommitsUnderWay } from "../source/barrier.ts";
import { type Checkpoint, hasReached, type Place } from "../source/checkpoint.ts";
import type { Feed } from "../source/feed.ts";
import { isInCircle, type Route, reliesOn, routeOf } from "./crossings.ts";
import type { Demand } from "./demand.ts";
import type { Patience } from "./patience.ts";
import { wouldRecur } from "./recurring.ts";
import type { SideLimits, SidePool } from "./side-pool.ts";
import type { Pending, Postponer } from "./sink.ts";

/** How long a commit waits for its lookups before they are put off. */
const INLINE_WAIT_MS = 50;
/** A cache whose lookups are this far behind is flushed instead. That bounds what can queue up for it. */
const MAX_DELAY_MS = 2 * LOOKUP_BUDGET_MS;

export const LOOKUP_LIMITS: SideLimits = { connections: 4, statementTimeoutMs: MAX_DELAY_MS };

/** The lookups of one batch for one cache. */
interface Task {
  readonly definition: Coverable;
  readonly lookups: readonly QueuedLookup[];
  readonly queuedAt: number;
  /** Its own routes, and those of the earlier tasks that rely on it. */
  readonly routes: ReadonlySet<Route>;
  /** The checkpoint before the oldest batch that is not handled without it, and the count of that batch's commit. */
  readonly before: Checkpoint;
  readonly count: number;
  /** Whether that commit went ahead without it. */
  late: boolean;
  stage:
    | { readonly kind: "running" }
    | { readonly kind: "found"; readonly keys: Batch }
    /** Its keys are in a commit. `until` lies after every change that it could have seen. */
    | { readonly kind: "applied"; readonly until: Place };
}

type Hold = Pick<Task, "before" | "count">;

export interface LookupParts {
  readonly session: Session;
  readonly pool: SidePool;
  readonly feed: Feed;
  readonly patience: Patience;
  readonly demand: Demand | undefined;
  readonly clock: Clock;
}

/**
 * Runs the lookups of one run. A lookup sees the database as it is now, which may be later than its batch:
 *   1  type 7 is renamed
 *   2  shop 3 moves from type 7 to type 8
 *      the lookup for 1 finds no shop 3, whose entry holds the old name
 * Change 2 deletes that entry by itself. So change 1 is not handled until all that its lookup could see is handled too.
 * A quick lookup holds the checkpoint back until then. A slow one lets it go on, and makes its own cache pending.
 * If change 2 needs a lookup too, that one takes over the hold, since it may in turn leave the key to a change 3.
 */
export class Lookups implements Postponer {
  readonly #parts: LookupParts;
  readonly #lanes = new Lanes();
  /** Oldest first. */
  readonly #tasks = new Set<Task>();

  constructor(parts: LookupParts) {
    this.#parts = parts;
  }

  get pending(): Pending {
    return [...this.#tasks].filter(({ late }) => late).map(({ definition, count }) => [definition.cache.name, count]);
  }

  /** Whether a late lookup has keys for the next commit. */
  get hasFound(): boolean {
    return this.#inStage("found").length > 0;
  }

  /** Starts the batch's lookups, and adds to it the keys that have been found. Call it after the barrier, for every batch. */
  async resolve(batch: Batch, before: Checkpoint, count: number): Promise<void> {
    if (batch.lookups.size === 0 && this.#tasks.size === 0) return;
    this.#flushCircles(batch);
    this.#giveUpOverdue(batch);
    await this.#start(batch, before, count);
    await this.#applyFound(batch);

    const flushed = batch.flushesByCache();
    for (const task of this.#tasks) {
      const { definition, stage } = task;
      if (flushed.has(definition.cache.name) && strategyOf(definition).flushesAtOnce) this.#tasks.delete(task);
      else if (stage.kind !== "applied") task.late = true;
    }
  }

  /** Forgets the lookups that the changes up to `reached` complete, and gives the checkpoint that may be stored. */
  settle(reached: Checkpoint): Checkpoint {
    for (const task of this.#tasks)
      if (task.stage.kind === "applied" && hasReached(reached, task.stage.until)) this.#tasks.delete(task);
    const holding = oldestOf([...this.#tasks].filter(({ late }) => !late));
    return holding?.before ?? reached;
  }

  #flushCircles(batch: Batch): void {
    const queued = [...batch.lookups.values()];
    const recent = new Set([...queued.map(routeOf), ...[...this.#tasks].flatMap(({ routes }) => [...routes])]);
    for (const lookup of queued) {
      const { definition, table, inputs } = lookup;
      if (isInCircle(routeOf(lookup), recent))
        batch.flush(definition, "lookup", `${table.name} changed while a lookup went through it`, inputs.lastCause);
    }
  }

  /** `earlier` has the tasks of earlier batches. Those of one batch need nothing of each other: they all hold the same. */
  #taskOf(definition: Coverable, lookups: readonly QueuedLookup[], own: Hold, earlier: readonly Task[]): Task {
    const ownRoutes = lookups.map(routeOf);
    const relying = earlier.filter((task) =>
      task.lookups.some((one) => ownRoutes.some((other) => reliesOn(routeOf(one), other))),
    );
    const { before, count } = oldestOf(relying) ?? own;
    const routes = new Set([...ownRoutes, ...relying.flatMap((task) => [...task.routes])]);
    const late = relying.some((task) => task.late);
    return {
      definition,
      lookups,
      routes,
      queuedAt: this.#parts.clock.now(),
      before,
      count,
      late,
      stage: { kind: "running" },
    };
  }

  async #start(batch: Batch, before: Checkpoint, count: number): Promise<void> {
    const { patience } = this.#parts;
    const earlier = [...this.#tasks];
    const open = [...batch.lookups.values()].filter(({ definition }) => !batch.settled(definition));
    const worthWaiting: Promise<void>[] = [];
    const required: Promise<void>[] = [];
    for (const definition of new Set(open.map((lookup) => lookup.definition))) {
      const { name } = definition.cache;
      const lookups = open.filter((lookup) => lookup.definition === definition);
      // A flush finds every key. Without this, a circle would hand its hold on for as long as writes keep coming.
      const task = this.#taskOf(definition, lookups, { before, count }, batch.flushes.has(definition) ? [] : earlier);
      const alreadyBehind = this.#lanes.isBusy(name);
      this.#tasks.add(task);
      const done = this.#lanes.run(name, () => this.#run(task));
      // If lookups are put off and the leader changes, their cache is flushed. A cache with `sweep: false` ignores flushes,
      // so the commit must wait for its lookups.
      if (!strategyOf(definition).canFlush) required.push(done);
      else if (!alreadyBehind) worthWaiting.push(done);
    }
    await Promise.all(required);
    if (worthWaiting.length > 0) await patience.waitFor(Promise.all(worthWaiting), INLINE_WAIT_MS);
  }

  async #run(task: Task): Promise<void> {
    const { pool, feed, demand, clock } = this.#parts;
    const { definition, lookups } = task;
    if (!this.#tasks.has(task)) return;
    const keys = new Batch();
    try {
      await pool.use(async (session) => {
        const startedAt = clock.now();
        await runLookups(lookups, keys, session, clock);
        demand?.noteLookups(definition, clock.now() - startedAt);
      }, tenantOf(definition));
    } catch (error) {
      if (!strategyOf(definition).canFlush && !wouldRecur(error)) throw error;
      keys.flush(definition, "lookup", `a lookup failed: ${messageWithoutValues(error)}`, causeOf(task));
    }
    task.stage = { kind: "found", keys };
    feed.wake();
  }

  #giveUpOverdue(batch: Batch): void {
    const running = this.#inStage("running");
    const overdue = running.filter(({ queuedAt }) => this.#parts.clock.now() - queuedAt > MAX_DELAY_MS);
    const caches = new Set(overdue.map(({ definition }) => definition.cache.name));
    for (const task of running.filter(({ definition }) => caches.has(definition.cache.name))) {
      batch.flush(task.definition, "lookup", "the lookups took too long", causeOf(task));
      this.#tasks.delete(task);
    }
  }

  async #applyFound(batch: Batch): Promise<void> {
    const found = this.#inStage("found");
    if (found.length === 0) return;
    const { demand, clock } = this.#parts;
    const askedAt = clock.now();
    const until = await this.#readHorizon();
    for (const task of found) {
      demand?.noteLookups(task.definition, (clock.now() - askedAt) / found.length);
      if (task.stage.kind === "found") batch.absorb(task.stage.keys);
      if (until) task.stage = { kind: "applied", until };
      else {
        const detail = "a commit that a lookup may have seen did not finish in time";
        batch.flush(task.definition, "lookup", detail, causeOf(task));
        this.#tasks.delete(task);
      }
    }
  }

  /**
   * A place that lies after every commit that the lookups could have seen, or undefined if none is known in time.
   * `gtid_executed` alone is not such a place: MySQL makes a group of commits visible first, and adds their GTIDs after.
   * The end of the binlog is, because a commit is written there before it is visible. A relay's head does not have it.
   */
  async #readHorizon(): Promise<Place | undefined> {
    const { feed, session } = this.#parts;
    const head = await feed.head();
    if (head.gtids === undefined || head.file !== "") return head;
    return (await waitForCommitsUnderWay(session, LOOKUP_BUDGET_MS)) ? feed.head() : undefined;
  }

  #inStage(kind: Task["stage"]["kind"]): Task[] {
    return [...this.#tasks].filter(({ stage }) => stage.kind === kind);
  }
}

function causeOf({ lookups }: Task): Cause {
  return lookups.at(-1)?.inputs.lastCause;
}

function oldestOf(tasks: readonly Task[]): Task | undefined {
  return tasks.reduce<Task | undefined>(
    (oldest, task) => (oldest && oldest.count <= task.count ? oldest : task),
    undefined,
  );
}
