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
import { Crossings, type Route, routeOf } from "./crossings.ts";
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

/** The lookups of one batch for one rule. If two rules shared a task, each batch could hand its hold to the next for ever. */
interface Task {
  readonly definition: Coverable;
  readonly lookup: QueuedLookup;
  readonly route: Route;
  readonly queuedAt: number;
  /** Whether its batch sweeps the cache. That finds every key, so no other task has to rely on this one. */
  readonly isSwept: boolean;
  /** The checkpoint before the oldest batch that is not handled without it, and the count of that batch's commit. */
  before: Checkpoint;
  count: number;
  /** Whether that commit went ahead without it. */
  late: boolean;
  stage:
    | { readonly kind: "running" }
    | { readonly kind: "found"; readonly keys: Batch }
    /** Its keys are in a commit. `until` lies after every change that it could have seen. */
    | { readonly kind: "applied"; readonly until: Place };
}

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
  /** Among the routes of the tasks, and those of ended tasks that rely on them. */
  #crossings = new Crossings([]);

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
    this.#handOnHolds();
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
    const [queued, tasks] = [[...batch.lookups.values()], [...this.#tasks]];
    const relying = this.#crossings.relyingOn(new Set(tasks.flatMap(({ route, isSwept }) => (isSwept ? [] : route))));
    this.#crossings = new Crossings([...relying, ...tasks.map(({ route }) => route), ...queued.map(routeOf)]);
    for (const lookup of queued) {
      const { definition, table, inputs } = lookup;
      if (this.#crossings.isInCircle(routeOf(lookup)))
        batch.flush(definition, "lookup", `${table.name} changed while a lookup went through it`, inputs.lastCause);
    }
  }

  /** Each task takes the oldest hold of those that rely on it. Circles are flushed, so every hold comes to an end. */
  #handOnHolds(): void {
    const givers = new Map<Route, Task>();
    for (const task of this.#tasks)
      for (const route of this.#crossings.reliedOnBy(task.route))
        if (task.count < (givers.get(route)?.count ?? Number.POSITIVE_INFINITY)) givers.set(route, task);
    for (const task of this.#tasks) {
      const giver = givers.get(task.route);
      if (!giver || giver.count >= task.count || task.isSwept) continue;
      task.before = giver.before;
      task.count = giver.count;
      task.late ||= giver.late;
    }
  }

  async #start(batch: Batch, before: Checkpoint, count: number): Promise<void> {
    const { patience, clock } = this.#parts;
    const open = [...batch.lookups.values()].filter(({ definition }) => !batch.settled(definition));
    const alreadyBehind = new Set(open.filter(({ definition }) => this.#lanes.isBusy(definition.cache.name)));
    const worthWaiting: Promise<void>[] = [];
    const required: Promise<void>[] = [];
    for (const lookup of open) {
      const { definition } = lookup;
      const { name } = definition.cache;
      const task: Task = {
        definition,
        lookup,
        route: routeOf(lookup),
        queuedAt: clock.now(),
        isSwept: batch.flushes.has(definition),
        before,
        count,
        late: false,
        stage: { kind: "running" },
      };
      this.#tasks.add(task);
      const done = this.#lanes.run(name, () => this.#run(task));
      // If lookups are put off and the leader changes, their cache is flushed. A cache with `sweep: false` ignores flushes,
      // so the commit must wait for its lookups.
      if (!strategyOf(definition).canFlush) required.push(done);
      else if (!alreadyBehind.has(lookup)) worthWaiting.push(done);
    }
    await Promise.all(required);
    if (worthWaiting.length > 0) await patience.waitFor(Promise.all(worthWaiting), INLINE_WAIT_MS);
  }

  async #run(task: Task): Promise<void> {
    const { pool, feed, demand, clock } = this.#parts;
    const { definition, lookup } = task;
    if (!this.#tasks.has(task)) return;
    const keys = new Batch();
    try {
      await pool.use(async (session) => {
        const startedAt = clock.now();
        await runLookups([lookup], keys, session, clock);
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

function causeOf({ lookup }: Task): Cause {
  return lookup.inputs.lastCause;
}

function oldestOf(tasks: readonly Task[]): Task | undefined {
  return tasks.reduce<Task | undefined>(
    (oldest, task) => (oldest && oldest.count <= task.count ? oldest : task),
    undefined,
  );
}
