import { fileURLToPath } from "node:url";
import { runChild } from "../../../../test/support/servers/child.ts";
import { atMost, reported, shareAtLeast } from "../../../claim.ts";
import { figure } from "../../../measure.ts";
import { items } from "../../../rig.ts";
import { peakMegabytes } from "../../../usage.ts";
import { MAX_MEGABYTES } from "../../event.ts";
import type { Crowd } from "../crowd.ts";
import { listenerRow } from "../scene.ts";
import { readSteadily } from "../steady-reads.ts";
import { itemReads, WIDE_ROW_BYTES, widePage, wideTable } from "../tables.ts";

const CROWD_MAIN = fileURLToPath(new URL("../crowd-main.ts", import.meta.url));
const CLIENTS = 1500;
const ROWS_EACH = 1_000_000 / WIDE_ROW_BYTES;
const HOT_ROWS = 20;
const SMALL_READS_PER_SECOND = 50;
const PROMPT_MS = 1000;

export const largeResults = listenerRow({
  name: "listener-large-results",
  title: "1,500 clients at once each read another 1 MB result",
  schema: wideTable(CLIENTS + ROWS_EACH) + items(HOT_ROWS),
  async play(scene) {
    const { port, database, process: cachetail } = await scene.start();
    const target = { port, database };
    const pool = await scene.pool(target, 4);
    await scene.warm(pool, "wide", [widePage(CLIENTS, ROWS_EACH)]);
    await scene.warm(pool, "item", itemReads(HOT_ROWS));

    const crowd: Crowd = { target, clients: CLIENTS, rowsEach: ROWS_EACH };
    let served = 0;
    // The limit stays raised, since MySQL is still closing these connections when the next row begins.
    await scene.stack.sql(`SET GLOBAL max_connections = ${CLIENTS + 500}`);
    const { sent, timesMs } = await readSteadily(pool, itemReads(HOT_ROWS), SMALL_READS_PER_SECOND, async () => {
      served = Number(await runChild(process.execPath, ["--import", "tsx", CROWD_MAIN, JSON.stringify(crowd)]));
    });

    return [
      atMost("peak memory", peakMegabytes(cachetail.pid), MAX_MEGABYTES, " MB"),
      shareAtLeast("clients that got their whole result", served, CLIENTS, 100),
      shareAtLeast("small hot reads beside them within 1 s", timesMs.filter((ms) => ms <= PROMPT_MS).length, sent, 99),
      reported("the slowest of those", `${figure(Math.max(...timesMs))} ms`),
    ];
  },
});
