import type { Answer } from "../../src/read/read.ts";
import type { Proxy } from "../../src/wiring/proxy.ts";
import type { SimulatedProcess } from "./process.ts";
import type { Actor } from "./scheduler.ts";
import type { Cache } from "./shop.ts";
import type { World } from "./world.ts";

export interface Read {
  readonly process: SimulatedProcess;
  readonly cache: Cache;
  readonly values: readonly number[];
  readonly strong: boolean;
}

export type Outcome = Answer["outcome"] | "refused";

/** The earliest step of the timeline that each promise allows a read to show. */
export type Floors = Readonly<Record<string, number>>;

/** What P2 and P3 ask of a read that begins now. */
export function floorsOf({ scheduler, timeline, maxStalenessMs }: World, cache: Cache, strong: boolean): Floors {
  return {
    P3: strong ? timeline.acknowledgedBefore(scheduler.now) : 0,
    P2: timeline.acknowledgedBefore(scheduler.now - maxStalenessMs - (cache.extraStalenessMs ?? 0)),
  };
}

/** Makes one read, and checks its answer against P1, P2 and P3. */
export async function checkedRead(world: World, proxy: Proxy, read: Read): Promise<Outcome> {
  const { scheduler, product } = world;
  const { process, cache, values, strong } = read;
  const startedAt = scheduler.now;
  const floors: Floors = {
    ...floorsOf(world, cache, strong),
    P1: stepCaughtUpTo(world, process, (name) => name === cache.settings.name),
  };
  const what = `${strong ? "strong " : ""}read of ${cache.settings.name} ${values.join()} from ${startedAt.toFixed(3)}`;
  let answer: Answer;
  try {
    const request = product.requestByName(proxy.reads.plan(), cache.settings.name, values.map(String));
    answer = await proxy.reads.read(request, strong);
  } catch (error) {
    const { code, cause } = error as { code?: string; cause?: Error };
    scheduler.note(process.name, `${what} is refused: ${code}`);
    if (code === undefined || code === "internal") world.fail(`A ${what} threw ${(cause ?? (error as Error)).stack}`);
    return "refused";
  }

  const json = product.jsonOf(answer.body);
  scheduler.note(process.name, `${what} -> ${answer.outcome} ${json}`);
  checkValue(world, read, what, json, floors);
  return answer.outcome;
}

/**
 * P1 says that a read equals the database once the tailer has caught up. So at any time, a read must show all that lies
 * before the checkpoint of which its process has heard, unless it has also heard that a cache on which it
 * depends is pending.
 */
export function stepCaughtUpTo(
  { servers }: World,
  process: SimulatedProcess,
  dependsOn: (cache: string) => boolean,
): number {
  const gate = process.running?.proxy.gate;
  if (!gate) return 0;
  const steps = gate.views.map((view, bucket) => {
    const server = view && servers.get(view.checkpoint.server.id);
    if (!server || [...gate.coverage(bucket).pending.keys()].some(dependsOn)) return 0;
    return server.transactions[server.countIn(view.checkpoint.gtids ?? "") - 1]?.step ?? server.firstStep;
  });
  return Math.min(...steps);
}

/** Fails the world unless the value was true at some step from the highest floor on. */
export function checkValue(
  world: World,
  { process, cache, values }: Pick<Read, "cache" | "values"> & { readonly process: Actor },
  what: string,
  json: string | undefined,
  floors: Floors,
): void {
  const { timeline } = world;
  if (timeline.lastStepWith(json, cache, values, Math.max(...Object.values(floors))) !== undefined) return;
  const last = timeline.lastStepWith(json, cache, values, 0) ?? -1;
  const broken = Object.entries(floors).filter(([, floor]) => floor > last);
  const owed = broken.map(
    ([rule, floor]) => `${rule} wants step ${floor}, ${timeline.valueAt(floor, cache, values)}, or later`,
  );
  const rules = broken.map(([rule]) => rule).join(" and ");
  const gave = `${process.name}'s ${what} gave ${json}, which was last true at step ${last}`;
  world.fail(`${rules} violated: ${gave}. ${owed.join(". ")}.`);
}
