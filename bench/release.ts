import type { Settings } from "../test/support/cachetail.ts";
import { buildRelease, RELEASE_0_2 } from "../test/support/release.ts";
import { LOOPBACK } from "../test/support/servers/free-port.ts";
import type { Instance } from "../test/support/stack.ts";
import { alternate, ROUNDS, record } from "./measure.ts";
import { redisBenchmark } from "./redis-benchmark.ts";
import { ITEM, items, type Rig, withRig } from "./rig.ts";
import { SALES, SALES_SCHEMA, startSales, strongSalesReads } from "./strong-reads.ts";
import { wrk, wrkOnceEach } from "./wrk.ts";

const KEYS = 1000;
const MISSES_PER_RUN = 25_000;
const WARM_UP_RUNS = 2;

/** Gives what makes one run on a process. */
type Load = (proxy: Instance) => () => Promise<number>;

/**
 * Sets this code beside the last release, since figures from another day cannot show whether it has become slower. Each
 * round has new processes, because two processes of one version differ by several percent for as long as they run.
 */
export async function release(): Promise<void> {
  const last = await buildRelease(RELEASE_0_2);
  const compare = async ({ stack, direct }: Rig, settings: Settings, loads: Record<string, Load>): Promise<void> => {
    const own = (prefix: string): Settings => ({ ...direct, ...settings, redis: { prefix } });
    const works = Object.entries(loads).map(([work, load]) => ({ work, load, rates: new Map<string, number[]>() }));
    for (let round = 0; round < ROUNDS; round++) {
      await stack.redis.client.flushall();
      const proxies = [await stack.start(own("new")), await last.start(stack.settings(own("old")))] as const;
      await proxies[1].caughtUp();
      for (const { load, rates } of works) {
        const sides = { cachetail: load(proxies[0]), "version 0.2": load(proxies[1]) };
        await alternate(sides, WARM_UP_RUNS);
        for (const [side, rate] of await alternate(sides, 1)) rates.set(side, [...(rates.get(side) ?? []), ...rate]);
      }
      await Promise.all(proxies.map((proxy) => proxy.kill()));
    }
    for (const { work, rates } of works) record(work, "/s", rates);
  };

  await withRig(items(KEYS + MISSES_PER_RUN * (WARM_UP_RUNS + 1)), async (rig) => {
    const resp = { listen: `${LOOPBACK}:0` };
    await compare(
      rig,
      { caches: [ITEM], resp },
      { "HTTP hits": hits, "Redis-protocol hits, pipelined": pipelined, Misses: misses },
    );
    await compare(rig, { caches: [ITEM], nearCache: false }, { "HTTP hits, near cache off": hits });
  });
  await withRig(SALES_SCHEMA, async (rig) => {
    const stopSales = startSales(rig.stack);
    await compare(rig, { caches: [SALES] }, { "Strong reads of a join": (proxy) => () => strongSalesReads(proxy) });
    await stopSales();
  });
  await last.remove();
}

const hits: Load = (proxy) => () => wrk(proxy.url, "/v1/caches/item/%d", KEYS);

const pipelined: Load = (proxy) => async () => {
  const { port } = new URL(String((await proxy.logged("listening")).resp));
  return redisBenchmark(port, { requests: 1_000_000, keys: KEYS, pipeline: 16, command: ["GET", "item:__rand_int__"] });
};

const misses: Load = (proxy) => {
  let run = 0;
  return () => wrkOnceEach(proxy.url, "/v1/caches/item/%d", KEYS + MISSES_PER_RUN * run++, MISSES_PER_RUN);
};
