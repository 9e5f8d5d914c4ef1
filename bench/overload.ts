import { figure, range, seconds } from "./measure.ts";
import { ITEM, items, residentMegabytes, withRig } from "./rig.ts";
import { runWrk } from "./wrk.ts";

const KEYS = 100_000;

/** Far more misses than the pool can take. */
export function overload(): Promise<void> {
  return withRig(items(KEYS), async ({ stack, direct }) => {
    const caches = [{ ...ITEM, query: "SELECT id, SLEEP(0.1) AS slept FROM item WHERE id = :id" }];
    // With memory to spare V8 puts collecting off, and garbage would look like growth.
    const proxy = await stack.start({ ...direct, caches }, { NODE_OPTIONS: "--max-old-space-size=160" });
    console.log("\n2,000 connections miss, on a query of 100 ms, with the heap capped at 160 MB");
    for (const round of range(4, 1)) {
      await runWrk(proxy.url, "/v1/caches/item/%d", KEYS, "-c2000", "-d15s");
      const [refused, filled] = [
        await proxy.metric("cachetail_reads_total", { outcome: "error" }),
        await proxy.metric("cachetail_fills_total"),
      ];
      console.log(`  after ${round * 15} s: ${await residentMegabytes(proxy)} MB, ${filled} fills, ${refused} refused`);
    }
    console.log(`  served again ${figure(await seconds(() => proxy.warm("item", KEYS - 1)))} s after the load`);
  });
}
