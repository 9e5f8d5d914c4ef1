import { LOOPBACK } from "../test/support/servers/free-port.ts";
import type { Instance } from "../test/support/stack.ts";
import { alternateWarm, MANY_ROUNDS, range, record } from "./measure.ts";
import { paddedKey, redisBenchmark } from "./redis-benchmark.ts";
import { items, residentMegabytes, startPeer, withRig } from "./rig.ts";
import { startWebdis } from "./webdis.ts";
import { wrk } from "./wrk.ts";

const KEYS = 1000;

/** Warms it, and gives what checks that it then served from the cache. */
async function warm(proxy: Instance): Promise<() => Promise<void>> {
  for (const id of range(KEYS)) await proxy.read("item", id);
  return async () => {
    const [all, hits] = [
      await proxy.metric("cachetail_reads_total"),
      await proxy.metric("cachetail_reads_total", { outcome: "hit" }),
    ];
    if (hits < all * 0.98) throw new Error(`Only ${hits} of ${all} reads were hits.`);
  };
}

export function hits(): Promise<void> {
  return withRig(items(KEYS), async ({ stack, direct }) => {
    const near = await stack.start({ ...direct, resp: { listen: `${LOOPBACK}:0` } });
    const idle = await residentMegabytes(near);
    const far = await stack.start({ ...direct, nearCache: false });
    const checks = [await warm(near), await warm(far)];
    for (const id of range(KEYS))
      await stack.redis.client.set(paddedKey("item", id), (await near.read("item", id)).text);
    const [webdis, fastify] = [await startWebdis(stack.redis.port), startPeer("fastify", stack.redis.url)];
    await fastify.printed(/http:.*\n/);

    record(
      "HTTP hits",
      "/s",
      await alternateWarm(
        {
          cachetail: () => wrk(near.url, "/v1/caches/item/%d", KEYS),
          Webdis: () => wrk(webdis, "/GET/item:%012d.txt", KEYS),
        },
        MANY_ROUNDS,
      ),
    );
    const loaded = await residentMegabytes(near);
    record(
      "HTTP hits, near cache off",
      "/s",
      await alternateWarm(
        {
          cachetail: () => wrk(far.url, "/v1/caches/item/%d", KEYS),
          "Fastify and ioredis": () => wrk(fastify.stdout().trim(), "/item/%d", KEYS),
        },
        MANY_ROUNDS,
      ),
    );
    const { port } = new URL(String((await near.logged("listening")).resp));
    for (const pipeline of [1, 16]) {
      const load = {
        requests: pipeline > 1 ? 1_500_000 : 150_000,
        keys: KEYS,
        pipeline,
        command: ["GET", "item:__rand_int__"],
      };
      record(
        `Redis-protocol hits${pipeline > 1 ? `, pipelined by ${pipeline}` : ""}`,
        "/s",
        await alternateWarm(
          {
            cachetail: () => redisBenchmark(port, load),
            Redis: () => redisBenchmark(stack.redis.port, load),
          },
          MANY_ROUNDS,
        ),
      );
    }
    for (const check of checks) await check();
    console.log(`\nResident memory: ${idle} MB idle, ${loaded} MB after the HTTP load`);
    await fastify.kill();
  });
}
