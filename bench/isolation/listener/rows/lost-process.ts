import { startRelay } from "../../../../test/support/relay.ts";
import { LOOPBACK } from "../../../../test/support/servers/free-port.ts";
import { items } from "../../../rig.ts";
import { holdUps } from "../hold-ups.ts";
import { type Listener, listenerRow } from "../scene.ts";
import { itemRead } from "../tables.ts";

export const lostProcess = listenerRow({
  name: "listener-lost-process",
  title: "Writes through one process, while another is paused, killed, or cut off from Redis",
  schema: items(3),
  async play(scene) {
    const network = await startRelay(scene.stack.redis.port);
    try {
      const throughListener = await scene.connect(await scene.start());
      const writers = { throughListener, throughRelay: await scene.connect(await scene.bareRelay()) };
      const [paused, killed, cutOff] = await Promise.all([
        scene.start(),
        scene.start(),
        scene.start({ redis: { url: `redis://${LOOPBACK}:${network.port}` } }),
      ]);
      const lose = async (trouble: string, victim: Listener, start: () => unknown) => {
        // A writer waits only for the processes that answer hits.
        await scene.warm([await scene.connect(victim)], "item", [itemRead(2)]);
        return holdUps(trouble, writers, start);
      };
      return [
        ...(await lose("paused", paused, () => paused.process.signal("SIGSTOP"))),
        ...(await lose("killed", killed, () => killed.process.kill())),
        // Its renewals still reach Redis, so this lasts longer than if nothing passed either way.
        ...(await lose("cut off", cutOff, () => network.links.forEach((link) => link.hold()))),
      ];
    } finally {
      network.stop();
    }
  },
});
