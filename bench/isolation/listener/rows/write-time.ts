import { atMost, reported } from "../../../claim.ts";
import { alternate, figure, quantile, range } from "../../../measure.ts";
import { items } from "../../../rig.ts";
import { listenerRow } from "../scene.ts";
import { itemRead, itemWrite } from "../tables.ts";

const WARM_UP_WRITES = 300;
const WRITES = 400;

export const writeTime = listenerRow({
  name: "listener-write-time",
  title: "The time that the listener adds to a write, with 1, 3 and 10 processes",
  schema: items(2),
  async play(scene) {
    const [writer, relayed] = [await scene.connect(await scene.start()), await scene.connect(await scene.bareRelay())];
    await scene.warm([writer], "item", [itemRead(0)]);
    const sides = { listener: () => writer.timeMs(itemWrite(0)), relay: () => relayed.timeMs(itemWrite(1)) };

    const measureAfterStarting = async (more: number): Promise<{ addedMs: number; text: string }> => {
      const joined = await Promise.all(range(more).map(async () => scene.connect(await scene.start())));
      // A writer waits only for the processes that answer hits.
      for (const client of joined) await scene.warm([client], "item", [itemRead(0)]);
      await alternate(sides, WARM_UP_WRITES);
      const samples = await alternate(sides, WRITES);
      const median = (side: string): number => quantile(samples.get(side) ?? [], 0.5);
      const addedMs = median("listener") - median("relay");
      return { addedMs, text: `${figure(addedMs)} ms more than a bare relay's ${figure(median("relay"))} ms` };
    };
    const [one, three, ten] = [
      await measureAfterStarting(0),
      await measureAfterStarting(2),
      await measureAfterStarting(7),
    ];
    return [
      reported("the median write with 1 process", one.text),
      reported("with 3", three.text),
      reported("with 10", ten.text),
      atMost("what 3 processes add over 1", three.addedMs - one.addedMs, 1, " ms"),
    ];
  },
});
