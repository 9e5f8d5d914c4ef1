import { isKeyDenied } from "../drivers/redis/client.ts";
import type { Batch } from "../mapping/batch.ts";
import { isAppEffect, isServedEffect } from "../mapping/strategy.ts";
import { isAppOwned } from "../plan/definition.ts";
import type { Random } from "../runtime/random.ts";
import { earliest } from "../source/checkpoint.ts";
import { formatPosition, type Position } from "../store/position.ts";
import type { State, StateStore } from "../store/state.ts";
import type { AppApplier } from "./app-applier.ts";
import { Ledger, type SpaceListener } from "./ledger.ts";
import { type SecondDelete, SecondDeleteSet } from "./second-delete.ts";
import type { ServedApplier } from "./served-applier.ts";
import type { ShardWatch } from "./shard-watch.ts";
import type { Covering, Inherited, Progress, Sink } from "./sink.ts";

export interface CommitterParts {
  readonly state: StateStore;
  readonly served: ServedApplier;
  readonly appOwned: AppApplier;
  readonly spaces: SpaceListener;
  readonly shards: ShardWatch;
  readonly queueSecondDelete: (
    secondDelete: SecondDelete,
    delayMs: number,
    visible: string | undefined,
  ) => Promise<void>;
  readonly onCommitted: (batch: Batch) => void;
  readonly random: Random;
}

/** Writes batches to Redis, under one epoch. */
export class Committer implements Sink {
  readonly inherited: Inherited;
  readonly #parts: CommitterParts;
  readonly #ledger: Ledger;
  #position: Position;
  /** The position that each bucket must have for the next commit. */
  #from: readonly string[];
  #shardHistories: string | undefined;

  /** `states` has one state for each bucket. The run resumes from what all of them have handled. */
  constructor(parts: CommitterParts, states: readonly State[]) {
    // The state must be migrated first. A commit would only label it format 2, and every cache would seem to be empty.
    if (states.some(({ needsMigration }) => needsMigration))
      throw new Error("A tailer of an earlier release has written the state");
    this.#parts = parts;
    this.#ledger = new Ledger(states, parts.spaces);
    this.inherited = {
      checkpoint: earliest(states.map((state) => state.checkpoint)),
      covered: this.#ledger.covered,
      pending: new Set(states.flatMap((state) => state.pending)),
    };
    this.#position = { epoch: parts.random.token(), count: 0 };
    this.#from = states.map((state) => state.position);
    // Sweeps are recorded in the first bucket. Another may have the new histories from a commit that this one missed.
    this.#shardHistories = states[0]?.checkpoint?.shards;
  }

  get nextCount(): number {
    return this.#position.count + 1;
  }

  async commit(batch: Batch, { covering, postponers, checkpoint, visible }: Progress): Promise<void> {
    const { state, served, appOwned, queueSecondDelete, onCommitted, random } = this.#parts;
    const count = this.nextCount;
    this.#followShards(batch, covering);
    const effects = batch.effects();
    const secondDeletes = new SecondDeleteSet();
    const servedWork = await served.prepare(effects.filter(isServedEffect), batch, this.#ledger, secondDeletes);
    const appWork = appOwned.prepare(effects.filter(isAppEffect), batch, covering.plan, secondDeletes);

    try {
      // This comes before the commit, or a crash between the two would lose the second delete for good.
      for (const [delayMs, secondDelete] of secondDeletes.byDelayMs)
        await queueSecondDelete(secondDelete, delayMs, visible);
    } catch (error) {
      // The checkpoint must wait for the queue, but the first delete need not.
      await appOwned.performAll(appWork);
      throw error;
    }
    const appKeys = await appOwned.performOutsideScript(appWork, count);

    // Only now is it known which of this batch's rebuilds are put off.
    const pending = [...postponers, appOwned].flatMap((postponer) => postponer.pending);
    const changes = this.#ledger.advance(covering, pending);
    this.#position = { ...this.#position, count };
    const to = formatPosition(this.#position);
    const fresh = random.token();
    const runScript = (keys: readonly string[]): Promise<boolean> =>
      state.commit({
        ...changes,
        from: this.#from,
        to,
        checkpoint: { ...checkpoint, shards: this.#shardHistories },
        visible,
        fresh,
        deletions: servedWork.deletions,
        appKeys: keys,
        flushed: [...changes.flushed, ...servedWork.flushed],
        swept: [...appWork.sweeps.keys()].map(({ cache }) => cache.name),
        whole: count === 1,
      });
    const committed = await runScript(appKeys).catch(async (error: unknown) => {
      // Redis refuses the whole script, before it runs, if the user may not touch one of its keys.
      if (appKeys.length === 0 || !isKeyDenied(error)) throw error;
      await appOwned.performInsteadOfScript(appWork);
      return runScript([]);
    });
    if (!committed) throw new Error("The state in Redis has moved: another tailer wrote it, or Redis lost writes");
    this.#from = this.#from.map(() => to);
    appOwned.startSweeps(appWork, fresh, visible);
    onCommitted(batch);
  }

  /** One script stores both the sweeps and the new histories, so a tailer that ends before it leaves the work to the next. */
  #followShards(batch: Batch, { plan }: Covering): void {
    const before = this.#shardHistories;
    this.#shardHistories = this.#parts.shards.histories ?? before;
    if (before === undefined || before === this.#shardHistories) return;
    for (const definition of plan.all.filter(isAppOwned))
      batch.flush(definition, "shard-failover", "a shard of Redis may have lost deletes", undefined);
  }
}
