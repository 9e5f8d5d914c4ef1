import { LOOPBACK } from "../../test/support/servers/free-port.ts";
import { alternateWarm, range, record } from "../measure.ts";
import { type RedisLoad, redisBenchmark } from "../redis-benchmark.ts";
import { withRig } from "../rig.ts";
import { CACHES, LARGE_KEYS, SCHEMA, SMALL_KEYS, warmBoth } from "./values.ts";

const mget = (count: number, requests: number): RedisLoad => ({
  requests,
  keys: SMALL_KEYS,
  command: ["MGET", ...range(count).map(() => "item:__rand_int__")],
});

const LOADS: Record<string, RedisLoad> = {
  "MGET of 10 keys": mget(10, 50_000),
  "MGET of 100 keys": mget(100, 10_000),
  "MGET of 1,000 keys": mget(1000, 1000),
  "GET of 100 kB": { requests: 15_000, keys: LARGE_KEYS, command: ["GET", "large:__rand_int__"] },
};

/** Many keys and large values over the Redis protocol. */
export function resp(): Promise<void> {
  return withRig(SCHEMA, async (rig) => {
    const proxy = await rig.stack.start({ ...rig.direct, caches: CACHES, resp: { listen: `${LOOPBACK}:0` } });
    const check = await warmBoth(rig, proxy);
    const { port } = new URL(String((await proxy.logged("listening")).resp));
    for (const [work, load] of Object.entries(LOADS)) {
      const sides = {
        cachetail: () => redisBenchmark(port, load),
        Redis: () => redisBenchmark(rig.stack.redis.port, load),
      };
      record(work, "/s", await alternateWarm(sides));
    }
    await check();
  });
}
