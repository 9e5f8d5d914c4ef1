import type { KeyRef } from "../mapping/keys.ts";
import { type Coverable, isShared } from "../plan/definition.ts";
import type { StateStore } from "../store/state.ts";
import type { Step } from "./app-keys/actions.ts";

const JOB_FORMAT = 2;
/** Jobs of this format are still run. They differ only in `flushed`. */
const FIRST_FORMAT = 1;

/** What is done once more after the delay: steps on app-owned keys, and deletes of served entries. */
export interface SecondDelete {
  readonly steps: Step[];
  readonly entries: string[];
  /** The names of the served caches to flush. */
  readonly flushed: string[];
}

/** Collects the second deletes of one batch, one for each delay. */
export class SecondDeleteSet {
  readonly byDelayMs = new Map<number, SecondDelete>();

  /** The second delete to which this cache's work is added. Undefined if the cache has no second delete. */
  of(definition: Coverable): SecondDelete | undefined {
    const secondDeleteMs = isShared(definition) ? undefined : definition.cache.secondDeleteMs;
    if (secondDeleteMs === undefined) return undefined;
    const secondDelete = this.byDelayMs.get(secondDeleteMs) ?? { steps: [], entries: [], flushed: [] };
    this.byDelayMs.set(secondDeleteMs, secondDelete);
    return secondDelete;
  }
}

/** A step as a job stores it. The stored name of `refs` is `spots`. */
type StoredStep =
  | { readonly action: "delete"; readonly cache?: string; readonly spots: readonly KeyRef[]; readonly flush?: true }
  | { readonly action: "expire"; readonly cache?: string; readonly spots: readonly KeyRef[]; readonly field: string }
  | Extract<Step, { action: "rebuild" }>;

/** A second delete as it lies in the queue. This is a stored format. */
export interface StoredJob extends Omit<SecondDelete, "steps"> {
  readonly format: number;
  readonly steps: StoredStep[];
}

export function toStoredJob({ steps, entries, flushed }: SecondDelete): StoredJob {
  const storeStep = (step: Step): StoredStep => {
    if (step.action === "rebuild") return step;
    const { refs, ...rest } = step;
    return { ...rest, spots: refs };
  };
  return { format: JOB_FORMAT, steps: steps.map(storeStep), entries, flushed };
}

export async function fromStoredJob(
  { format, steps, entries, flushed }: StoredJob,
  state: StateStore,
): Promise<SecondDelete> {
  if (format !== JOB_FORMAT && format !== FIRST_FORMAT)
    throw new Error(`The job has format ${format}, from a newer cachetail`);
  const openStep = (step: StoredStep): Step => {
    if (step.action === "rebuild") return step;
    const { spots, ...rest } = step;
    return { ...rest, refs: spots };
  };
  const bySpace = format === FIRST_FORMAT && flushed.length > 0;
  return { steps: steps.map(openStep), entries, flushed: bySpace ? await cachesIn(flushed, state) : flushed };
}

/** Format 1 names a cache by the space of its entries. */
async function cachesIn(spaces: readonly string[], state: StateStore): Promise<string[]> {
  const [first] = await state.read();
  if (first?.needsMigration) throw new Error("The state is not migrated yet");
  return [...(first?.covered ?? [])].filter(([, { space }]) => spaces.includes(space)).map(([cache]) => cache);
}
