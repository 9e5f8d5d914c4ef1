import type { CurrentSnapshot } from "../database/planner.ts";
import type { Batch } from "../mapping/batch.ts";
import { type KeyRef, keyRefsOf } from "../mapping/keys.ts";
import { ALL_KEYS, type AppEffect, type SweepScope, strategyOf } from "../mapping/strategy.ts";
import type { AppDefinition } from "../plan/definition.ts";
import type { Plan } from "../plan/plan.ts";
import type { AppKeyStore } from "../store/app-keys.ts";
import { type Actions, invalidating, type Step, stepFor } from "./app-keys/actions.ts";
import type { RebuildStep, Rebuilds } from "./app-keys/rebuilds.ts";
import { wouldRecur } from "./recurring.ts";
import type { SecondDeleteSet } from "./second-delete.ts";
import type { Pending, Postponer } from "./sink.ts";
import type { Sweeper } from "./sweeper.ts";

interface CacheStep {
  readonly definition: AppDefinition;
  readonly step: Step;
}

/** What a commit does to app-owned caches. */
export interface AppWork {
  readonly steps: readonly CacheStep[];
  /** The rebuilds that may be put off, because a sweep could make up for them. */
  readonly rebuilds: readonly RebuildStep[];
  readonly sweeps: ReadonlyMap<AppDefinition, SweepScope>;
  /** Tells the batch that a cache's keys could not be handled, and adds the cache to `sweeps` if it allows sweeps. */
  readonly fail: (definition: AppDefinition, error: unknown) => void;
}

export interface AppApplierParts {
  readonly planner: CurrentSnapshot;
  readonly actions: Actions;
  readonly rebuilds: Rebuilds;
  readonly store: AppKeyStore;
  readonly sweeper: Sweeper;
  /** Hears that keys of the cache have begun to wait for their other spellings. */
  readonly onRespell: (cache: string) => void;
  /** Whether the commit script can reach any key, as on a single Redis. */
  readonly askReach: () => Promise<boolean>;
}

/** Carries out the effects on app-owned caches: steps before or inside the commit script, and sweeps after it. */
export class AppApplier implements Postponer {
  readonly #parts: AppApplierParts;
  /** The caches whose sweeps an earlier run left unfinished. The first commit takes them up. */
  readonly #inherited: string[];
  /** It is asked once in a run, when it is first needed. */
  #scriptReachesAllKeys: boolean | undefined;

  constructor(parts: AppApplierParts, pendingSweeps: Iterable<string>) {
    this.#parts = parts;
    this.#inherited = [...pendingSweeps];
  }

  get pending(): Pending {
    return this.#parts.rebuilds.pending;
  }

  /** A sweep goes by `plan`, which may be newer than the plan under which the effects were mapped. */
  prepare(
    effects: readonly AppEffect[],
    batch: Pick<Batch, "fail" | "flushes">,
    plan: Pick<Plan, "appOwnedNamed">,
    secondDeletes: SecondDeleteSet,
  ): AppWork {
    const steps: CacheStep[] = [];
    const rebuilds: RebuildStep[] = [];
    const sweeps = new Map<AppDefinition, SweepScope>();
    const addSweep = (cache: string, scope: SweepScope): void => {
      const definition = plan.appOwnedNamed(cache);
      if (definition && sweeps.get(definition)?.kind !== "all") sweeps.set(definition, scope);
    };
    const fail: AppWork["fail"] = (definition, error) => {
      batch.fail(definition, error);
      if (strategyOf(definition).canFlush) addSweep(definition.cache.name, ALL_KEYS);
    };
    for (const cache of [...this.#inherited.splice(0), ...this.#parts.rebuilds.takeGivenUp()])
      addSweep(cache, ALL_KEYS);
    for (const effect of effects) {
      const { definition } = effect;
      if (effect.kind === "sweep") {
        addSweep(definition.cache.name, effect.scope);
        continue;
      }
      try {
        const step = stepFor(definition, effect.keys);
        if (step.action === "rebuild" && strategyOf(definition).canFlush) rebuilds.push(step);
        else steps.push({ definition, step });
        secondDeletes.of(definition)?.steps.push(step);
      } catch (error) {
        fail(definition, error);
      }
    }
    // A subscriber may hold keys that are not in Redis, which no sweep would find.
    const flushed = [...batch.flushes.keys(), ...sweeps.keys()].map(({ cache }) => plan.appOwnedNamed(cache.name));
    for (const definition of new Set(flushed)) {
      if (definition?.cache.publish === undefined) continue;
      const step = { action: "delete", cache: definition.cache.name, refs: [], flush: true } as const;
      steps.push({ definition, step });
      secondDeletes.of(definition)?.steps.push(step);
    }
    return { steps, rebuilds, sweeps, fail };
  }

  async performAll({ steps, rebuilds }: AppWork): Promise<void> {
    for (const step of [...steps.map((each) => each.step), ...rebuilds]) await this.#parts.actions.perform(step);
  }

  /**
   * Performs the steps that the commit script cannot, and returns the keys that it must delete. Those cannot be lost in
   * a Redis failover unless the checkpoint is lost with them. `count` is that of the commit.
   */
  async performOutsideScript({ steps, rebuilds, fail }: AppWork, count: number): Promise<string[]> {
    const { store, askReach } = this.#parts;
    if (steps.length > 0) this.#scriptReachesAllKeys ??= await askReach();
    const inside: KeyRef[] = [];
    const outside = rebuilds.map((step) => this.#parts.rebuilds.start(step, count));
    for (const step of [...steps.map((each) => each.step), ...rebuilds]) outside.push(this.#respell(step, fail));
    for (const { definition, step } of steps) {
      if (deletesWholeKeys(step) && !this.#publishes(definition) && this.#scriptReachesAllKeys)
        for (const ref of step.refs) inside.push(ref);
      else outside.push(this.#perform({ definition, step }, fail));
    }
    await Promise.all(outside);
    return store.allowed(inside).map(([key]) => key);
  }

  /** Deletes, cache by cache, the keys that `performOutsideScript` left to the script. */
  async performInsteadOfScript({ steps, fail }: AppWork): Promise<void> {
    await Promise.all(steps.filter(({ step }) => deletesWholeKeys(step)).map((each) => this.#perform(each, fail)));
  }

  /** Call this once the commit has recorded the sweeps as pending under `token`. */
  startSweeps({ sweeps }: AppWork, token: string, visible: string | undefined): void {
    for (const [definition, scope] of sweeps) this.#parts.sweeper.start({ definition, scope, token, visible });
  }

  /** Its message must follow the delete and come before the commit, so the commit script cannot do the delete. */
  #publishes({ cache }: AppDefinition): boolean {
    return this.#parts.planner.current.plan.appOwnedNamed(cache.name)?.cache.publish !== undefined;
  }

  /** It is recorded before the commit, so that a new leader goes on with it. */
  async #respell(step: Step, fail: AppWork["fail"]): Promise<void> {
    const { actions, planner, onRespell } = this.#parts;
    const outcome = await actions.respell(step);
    const definition = planner.current.plan.appOwnedNamed(step.cache ?? "");
    if (definition && outcome === "waiting") onRespell(definition.cache.name);
    if (definition && outcome === "full") fail(definition, new Error("Too many keys wait for their other spellings"));
  }

  async #perform({ definition, step }: CacheStep, fail: AppWork["fail"]): Promise<void> {
    const { actions } = this.#parts;
    try {
      await actions.perform(step);
    } catch (error) {
      if (!wouldRecur(error)) throw error;
      fail(definition, error);
      // A sweep is tried until it succeeds, and so is the second delete, which is already queued with this step.
      if (definition.cache.sweep || definition.cache.secondDeleteMs !== undefined) return;
      // Nothing would come back to these keys, so the checkpoint must not pass while they hold old values.
      if (step.action !== "rebuild") throw error;
      const refs = step.values.flatMap((values) => keyRefsOf(definition, values));
      await actions.perform(invalidating(definition, refs));
    }
  }
}

function deletesWholeKeys(step: Step): step is Extract<Step, { action: "delete" }> {
  return step.action === "delete" && step.refs.every((ref) => ref.length === 1);
}
