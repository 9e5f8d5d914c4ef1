// The values that the benchmarks of single features read, through cachetail and as plain strings in Redis.

import type { Instance } from "../../test/support/stack.ts";
import { range } from "../measure.ts";
import { paddedKey } from "../redis-benchmark.ts";
import { ITEM, items, type Rig } from "../rig.ts";

export const [SMALL_KEYS, LARGE_KEYS] = [5000, 50];
export const SCHEMA = items(SMALL_KEYS);
export const CACHES = [
  ITEM,
  { name: "large", key: "large:{id}", query: "SELECT REPEAT(text, 263) AS text FROM item WHERE id = :id" },
];

/** Warms both caches, and stores the same values in Redis. Gives what checks that the reads since then were hits. */
export async function warmBoth({ stack }: Rig, proxy: Instance): Promise<() => Promise<void>> {
  for (const [cache, count] of [
    ["item", SMALL_KEYS],
    ["large", LARGE_KEYS],
  ] as const)
    for (const id of range(count))
      await stack.redis.client.set(paddedKey(cache, id), (await proxy.read(cache, id)).text);
  const others = async (): Promise<number> =>
    (await proxy.metric("cachetail_reads_total")) - (await proxy.metric("cachetail_reads_total", { outcome: "hit" }));
  const before = await others();
  return async () => {
    if ((await others()) > before) throw new Error(`${(await others()) - before} reads were no hits.`);
  };
}
