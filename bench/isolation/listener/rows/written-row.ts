import { setTimeout as sleep } from "node:timers/promises";
import { atLeast, atMost, reported } from "../../../claim.ts";
import { alternateWarm, figure, quantile } from "../../../measure.ts";
import { items } from "../../../rig.ts";
import { writeRepeatedly } from "../repeated-writes.ts";
import { listenerRow } from "../scene.ts";
import { COMMIT_MS, withSlowCommits } from "../slow-commits.ts";
import { NOISE_MS } from "../steady-reads.ts";
import { itemRead, itemWrite } from "../tables.ts";

const READS = 200;
const REST_MS = 3;

export const writtenRow = listenerRow({
  name: "listener-written-row",
  title: "Reads of a row that is being written, by commits that take 50 ms",
  schema: items(1),
  async play(scene) {
    const listener = await scene.start();
    const [writer, reader] = [await scene.connect(listener), await scene.connect(listener)];
    const relayed = await scene.connect(await scene.bareRelay());
    await scene.warm([reader], "item", [itemRead(0)]);
    const sides = {
      cacheable: () => sleep(REST_MS).then(() => reader.timeMs(itemRead(0))),
      uncacheable: () => sleep(REST_MS).then(() => reader.timeMs(itemRead(0).replace("SELECT", "SELECT SQL_NO_CACHE"))),
      relay: () => sleep(REST_MS).then(() => relayed.timeMs(itemRead(0))),
    };

    return withSlowCommits(scene, async () => {
      const reading = alternateWarm(sides, READS);
      const writesMs = await writeRepeatedly(writer, itemWrite(0), () => reading);
      const samples = await reading;
      const timeOf = (side: string, share: number): number => quantile(samples.get(side) ?? [], share);
      const describe = (side: string): string => `${figure(timeOf(side, 0.5))} ms, ${figure(timeOf(side, 0.99))} ms`;
      return [
        reported("the read's median and 99th percentile", describe("cacheable")),
        reported("with SQL_NO_CACHE, which the listener only relays", describe("uncacheable")),
        reported("through a bare relay", describe("relay")),
        atMost(
          "its median over SQL_NO_CACHE's",
          timeOf("cacheable", 0.5) - timeOf("uncacheable", 0.5),
          NOISE_MS,
          " ms",
        ),
        atLeast("the median write", quantile(writesMs, 0.5), COMMIT_MS, " ms"),
      ];
    });
  },
});
