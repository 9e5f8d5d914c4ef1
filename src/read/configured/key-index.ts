import type { Plan } from "../../plan/plan.ts";
import type { Resolved } from "../../plan/resolve.ts";
import { StartIndex } from "../../runtime/start-index.ts";

const indexes = new WeakMap<Plan, StartIndex<Resolved>>();

/** Finds the served caches that a key can belong to, by the text with which their templates start. */
export function cachesThatMayHave(plan: Plan, key: string): Resolved[] {
  let index = indexes.get(plan);
  if (!index) {
    index = new StartIndex();
    for (const resolved of plan.caches)
      if (resolved.cache.owner === "cachetail") index.add(resolved.cache.key.literals[0] ?? "", resolved);
    indexes.set(plan, index);
  }
  return index.find(key);
}
