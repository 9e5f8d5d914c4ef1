import { setTimeout as sleep } from "node:timers/promises";
import { atLeast, atMost, reported, shareAtLeast } from "../../../claim.ts";
import { figure, quantile } from "../../../measure.ts";
import { items } from "../../../rig.ts";
import { writeRepeatedly } from "../repeated-writes.ts";
import { listenerRow } from "../scene.ts";
import { COMMIT_MS, withSlowCommits } from "../slow-commits.ts";
import { NOISE_MS, readSteadily } from "../steady-reads.ts";
import { itemReads, itemWrite } from "../tables.ts";

const READS = itemReads(50, 1);
const READS_PER_SECOND = 100;
const PHASE_MS = 3000;

export const otherRow = listenerRow({
  name: "listener-other-row",
  title: "Hits on other rows of a table, beside writes whose commits take 50 ms",
  schema: items(1 + READS.length),
  async play(scene) {
    const listener = await scene.start();
    const [writer, pool] = [await scene.connect(listener), await scene.pool(listener, 8)];
    await scene.warm(pool, "item", READS);
    const read = () => readSteadily(pool, READS, READS_PER_SECOND, () => sleep(PHASE_MS));

    const calmMs = quantile((await read()).timesMs, 0.5);
    return withSlowCommits(scene, async () => {
      const reading = read();
      let writesMs: number[] = [];
      const fetched = await scene.rowsFetched("item", async () => {
        writesMs = await writeRepeatedly(writer, itemWrite(0), () => reading);
      });
      const { sent, timesMs } = await reading;
      // Each write fetches its own row.
      const misses = fetched - writesMs.length;
      return [
        reported("the median hit with no writes", `${figure(calmMs)} ms`),
        atMost("what the writes add to it", quantile(timesMs, 0.5) - calmMs, NOISE_MS, " ms"),
        shareAtLeast("hits beside the writes", timesMs.length - misses, sent, 99),
        atLeast("the median write", quantile(writesMs, 0.5), COMMIT_MS, " ms"),
      ];
    });
  },
});
