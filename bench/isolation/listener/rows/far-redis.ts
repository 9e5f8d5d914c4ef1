import { LOOPBACK } from "../../../../test/support/servers/free-port.ts";
import { startSlowRelay } from "../../../../test/support/slow-relay.ts";
import { atMost, type Claim, reported } from "../../../claim.ts";
import { quantile, seconds } from "../../../measure.ts";
import { items } from "../../../rig.ts";
import { listenerRow } from "../scene.ts";
import { itemRead, itemReads } from "../tables.ts";

const DELAYS_MS = [60, 300];
const MISSES = 30;
/** Half the shorter delay, so no read that waited for Redis can be this quick. */
const PROMPT_MS = 30;

export const farRedis = listenerRow({
  name: "listener-far-redis",
  title: "Cheap misses, with Redis 60 ms and 300 ms away",
  schema: items(1 + DELAYS_MS.length * MISSES),
  async play(scene) {
    const relay = await startSlowRelay(scene.stack.redis.port);
    try {
      const client = await scene.connect(await scene.start({ redis: { url: `redis://${LOOPBACK}:${relay.port}` } }));
      await scene.warm([client], "item", [itemRead(0)]);
      const claims: Claim[] = [];
      for (const [at, delayMs] of DELAYS_MS.entries()) {
        relay.setDelay(delayMs);
        const reads = itemReads(MISSES, 1 + at * MISSES);
        const timesMs: number[] = [];
        for (const sql of reads) timesMs.push(1000 * (await seconds(() => client.run(sql))));
        const hits = await scene.hits([client], "item", reads);
        claims.push(
          atMost(
            `at ${delayMs} ms, the slowest miss but one`,
            timesMs.toSorted((a, b) => b - a)[1] ?? Number.NaN,
            PROMPT_MS,
            " ms",
          ),
          reported(`at ${delayMs} ms, the median miss`, `${quantile(timesMs, 0.5).toFixed(1)} ms`),
          reported(`at ${delayMs} ms, hits when they are read again`, `${hits} of ${MISSES}`),
        );
      }
      return claims;
    } finally {
      relay.stop();
    }
  },
});
