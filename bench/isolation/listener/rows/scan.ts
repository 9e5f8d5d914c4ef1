import { atMost, shareAtLeast } from "../../../claim.ts";
import { range } from "../../../measure.ts";
import { items } from "../../../rig.ts";
import { runAll } from "../client.ts";
import { bytesSent, bytesStored } from "../redis-bytes.ts";
import { listenerRow } from "../scene.ts";
import { itemReads, WIDE_ROW_BYTES, widePage, wideTable } from "../tables.ts";

const HOT_ROWS = 2000;
const HOT_PASSES = 3;
const NEW_READS = 10_000;
const WIDE_ROWS = 200_000_000 / WIDE_ROW_BYTES;
const PAGE_ROWS = 10;
/** Redis holds and sends a process's reports and the tailer's state whatever is read. The hot rows have 760 KB. */
const UPKEEP_KB = 50;

export const scan = listenerRow({
  name: "listener-scan",
  title: "10,000 point reads that never repeat, and one pass through a 200 MB table, beside 2,000 hot rows",
  schema: wideTable(WIDE_ROWS) + items(HOT_ROWS + NEW_READS),
  async play(scene) {
    const { redis } = scene.stack;
    const listener = await scene.start();
    const [pool, scanner] = [await scene.pool(listener, 4), await scene.pool(listener, 1)];
    const hotReads = itemReads(HOT_ROWS);
    await scene.warm(scanner, "wide", [widePage(1, PAGE_ROWS)]);
    await scene.warm(pool, "item", hotReads);
    for (let pass = 0; pass < HOT_PASSES; pass++) await runAll(pool, hotReads);

    const pages = range(WIDE_ROWS / PAGE_ROWS).map((page) => widePage(page * PAGE_ROWS, PAGE_ROWS));
    const leftByPoints = await bytesStored(redis, () => runAll(pool, itemReads(NEW_READS, HOT_ROWS)));
    const leftByScan = await bytesStored(redis, () => runAll(scanner, pages));
    let hits = 0;
    const sentForHits = await bytesSent(redis, async () => {
      hits = await scene.hits(pool, "item", hotReads);
    });
    return [
      atMost("left in Redis by the point reads", leftByPoints / 1000, UPKEEP_KB, " KB"),
      atMost("left in Redis by the pass", leftByScan / 1000, UPKEEP_KB, " KB"),
      shareAtLeast("hits of the hot rows afterwards", hits, HOT_ROWS, 99),
      atMost("sent by Redis for those, in place of memory", sentForHits / 1000, UPKEEP_KB, " KB"),
    ];
  },
});
