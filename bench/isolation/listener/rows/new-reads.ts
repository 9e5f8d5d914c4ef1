import { atLeast, reported } from "../../../claim.ts";
import { alternateWarm, figure, quantile, ROUNDS } from "../../../measure.ts";
import { items, startPeer } from "../../../rig.ts";
import { newIds, queriesPerSecond } from "../../../sql/sysbench.ts";
import { listenerRow } from "../scene.ts";
import { itemRead } from "../tables.ts";

const READS_PER_ROUND = 12_000;
/** Row 0 warms the shape, and one more round than counts warms the programs. */
const ROWS = 1 + (ROUNDS + 1) * READS_PER_ROUND;

export const newReads = listenerRow({
  name: "listener-new-reads",
  title: "Point reads that never repeat, beside a bare Node relay",
  schema: items(ROWS),
  async play(scene) {
    const listener = await scene.start();
    await scene.warm(await scene.pool(listener, 1), "item", [itemRead(0)]);
    const relay = startPeer("relay", scene.mysql.port);
    try {
      await relay.printed(/\d+\n/);
      const roundsAt = (port: number): (() => Promise<number>) => {
        let round = 0;
        return () => queriesPerSecond({ ...listener, port }, newIds(1 + round++ * READS_PER_ROUND, READS_PER_ROUND));
      };
      const rates = await alternateWarm({ ours: roundsAt(listener.port), bare: roundsAt(Number(relay.stdout())) });
      const [ours = [], bare = []] = rates.values();
      const ratios = ours.map((rate, round) => rate / (bare[round] ?? Number.NaN));
      return [
        atLeast("the rate, as a share of the bare relay's", quantile(ratios, 0.5), 0.8),
        reported(
          "that share in the worst and the best round",
          `${figure(Math.min(...ratios))}, ${figure(Math.max(...ratios))}`,
        ),
        reported("reads a second through the listener", figure(quantile(ours, 0.5))),
        reported("reads a second through the bare relay", figure(quantile(bare, 0.5))),
      ];
    } finally {
      await relay.kill();
    }
  },
});
