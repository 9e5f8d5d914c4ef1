import { LOOPBACK } from "../../../../test/support/servers/free-port.ts";
import { startSlowRelay } from "../../../../test/support/slow-relay.ts";
import type { Claim } from "../../../claim.ts";
import { items } from "../../../rig.ts";
import { holdUps } from "../hold-ups.ts";
import { listenerRow } from "../scene.ts";
import { itemRead } from "../tables.ts";

export const lostRedis = listenerRow({
  name: "listener-lost-redis",
  title: "Writes through one of two processes, while Redis is slow, hung or dead",
  schema: items(3),
  async play(scene) {
    const { redis } = scene.stack;
    const network = await startSlowRelay(redis.port);
    try {
      const start = async () =>
        scene.connect(await scene.start({ redis: { url: `redis://${LOOPBACK}:${network.port}` } }));
      const [throughListener, other] = await Promise.all([start(), start()]);
      const writers = { throughListener, throughRelay: await scene.connect(await scene.bareRelay()) };
      const troubles = {
        "60 ms away": () => network.setDelay(60),
        "300 ms away": () => network.setDelay(300),
        hung: () => redis.signal("SIGSTOP"),
        dead: () => redis.kill(),
      };
      const claims: Claim[] = [];
      for (const [trouble, begin] of Object.entries(troubles)) {
        // Each trouble must meet processes that have recovered from the last.
        network.setDelay(0);
        redis.signal("SIGCONT");
        for (const client of [throughListener, other]) await scene.warm([client], "item", [itemRead(2)]);
        claims.push(...(await holdUps(trouble, writers, begin)));
      }
      return claims;
    } finally {
      network.stop();
    }
  },
});
