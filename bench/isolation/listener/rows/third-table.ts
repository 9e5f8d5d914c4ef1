import { setTimeout as sleep } from "node:timers/promises";
import type { MysqlServer } from "../../../../test/support/servers/mysql.ts";
import { whileAlterWaits } from "../../../../test/support/waiting-alter.ts";
import { atMost, type Claim, reported, shareAtLeast } from "../../../claim.ts";
import { figure, quantile } from "../../../measure.ts";
import { items } from "../../../rig.ts";
import { USER } from "../../../sql/sysbench.ts";
import { otherCaches, troubledTable } from "../../tables.ts";
import { writeRepeatedly } from "../repeated-writes.ts";
import { listenerRow } from "../scene.ts";
import { NOISE_MS, readSteadily, type TimedReads } from "../steady-reads.ts";
import { itemReads } from "../tables.ts";

const READS = itemReads(50);
const READS_PER_SECOND = 100;
const PHASE_MS = 3000;
/** A table for each phase, so that the listener has yet to find out what a write to it reaches. */
const WRITTEN = otherCaches(3, 1);

export const thirdTable = listenerRow({
  name: "listener-third-table",
  title: "An ALTER waits on one table, while a second is written and a third is read",
  schema: troubledTable(10) + WRITTEN.schema + items(READS.length),
  async play(scene) {
    const listener = await scene.start();
    const [writer, pool] = [await scene.connect(listener), await scene.pool(listener, 8)];
    const unwritten = WRITTEN.tables.values();
    const phase = async () => {
      const write = `UPDATE ${unwritten.next().value} SET n = n + 1 WHERE id = 1`;
      let reads: TimedReads = { sent: 0, timesMs: [] };
      const misses = await scene.rowsFetched("item", async () => {
        reads = await readSteadily(pool, READS, READS_PER_SECOND, () =>
          writeRepeatedly(writer, write, () => sleep(PHASE_MS)),
        );
      });
      return { ...reads, hits: reads.timesMs.length - misses, medianMs: quantile(reads.timesMs, 0.5) };
    };
    const throughListener: MysqlServer = {
      ...scene.mysql,
      connect: () => scene.mysql.connect({ port: listener.port, database: listener.database, user: USER }),
    };

    await scene.warm(pool, "item", READS);
    const calm = await phase();
    const claims: Claim[] = [reported("the median hit with no ALTER", `${figure(calm.medianMs)} ms`)];
    for (const [way, server] of Object.entries({ directly: scene.mysql, "through the listener": throughListener })) {
      await scene.warm(pool, "item", READS);
      const alter = { table: `${scene.stack.name}.troubled`, clause: `ADD COLUMN added_${claims.length} INT` };
      const { medianMs, hits, sent } = await whileAlterWaits(server, alter, phase);
      claims.push(
        atMost(`what an ALTER sent ${way} adds`, medianMs - calm.medianMs, NOISE_MS, " ms"),
        shareAtLeast(`hits beside an ALTER sent ${way}`, hits, sent, 99),
      );
    }
    return claims;
  },
});
