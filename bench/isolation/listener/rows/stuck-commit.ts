import { atLeast, shareAtLeast } from "../../../claim.ts";
import { seconds } from "../../../measure.ts";
import { items } from "../../../rig.ts";
import { troubledTable } from "../../tables.ts";
import { type ListenerScene, listenerRow } from "../scene.ts";
import { readSteadily, type TimedReads } from "../steady-reads.ts";
import { itemReads } from "../tables.ts";

/** Twice the default `maxStaleness`, for which an earlier probe still vouches. */
const STUCK_SECONDS = 10;
const HOT_ROWS = 200;
const READS_PER_SECOND = 100;
const PROMPT_MS = 1000;
const TROUBLED_READ = "SELECT version FROM troubled WHERE id = 1";

/** The first commit during `work` waits for a semi-synchronous replica that does not exist, until MySQL gives that up. */
async function withStuckCommit<T>({ stack }: ListenerScene, work: () => Promise<T>): Promise<T> {
  await stack.sql("INSTALL PLUGIN rpl_semi_sync_source SONAME 'semisync_source.so'");
  try {
    await stack.sql(
      `SET GLOBAL rpl_semi_sync_source_timeout = ${STUCK_SECONDS * 1000}, rpl_semi_sync_source_enabled = 1`,
    );
    return await work();
  } finally {
    await stack.sql("SET GLOBAL rpl_semi_sync_source_enabled = 0; UNINSTALL PLUGIN rpl_semi_sync_source");
  }
}

export const stuckCommit = listenerRow({
  name: "listener-stuck-commit",
  title: "One commit is stuck for 10 s, while its table and another are read",
  schema: troubledTable(10) + items(HOT_ROWS),
  async play(scene) {
    const listener = await scene.start();
    const writer = await scene.connect(listener);
    const [calmPool, troubledPool] = [await scene.pool(listener, 4), await scene.pool(listener, 20)];
    await scene.warm(calmPool, "item", itemReads(HOT_ROWS));
    await scene.warm(troubledPool, "troubled", [TROUBLED_READ]);

    return withStuckCommit(scene, async () => {
      const commit = seconds(() => writer.run("UPDATE troubled SET version = 1 WHERE id = 1"));
      const readingTroubled = readSteadily(troubledPool, [TROUBLED_READ], READS_PER_SECOND, () => commit);
      let calm: TimedReads = { sent: 0, timesMs: [] };
      const readingCalm = scene.rowsFetched("item", async () => {
        calm = await readSteadily(calmPool, itemReads(HOT_ROWS), READS_PER_SECOND, () => commit);
      });
      const [stuckSeconds, troubled, calmMisses] = await Promise.all([commit, readingTroubled, readingCalm]);
      const prompt = troubled.timesMs.filter((ms) => ms <= PROMPT_MS).length;
      return [
        shareAtLeast("hits of the other table", calm.timesMs.length - calmMisses, calm.sent, 100),
        shareAtLeast("reads of the commit's table within 1 s", prompt, troubled.sent, 99),
        atLeast("the time that the commit took", stuckSeconds, STUCK_SECONDS - 1, " s"),
      ];
    });
  },
});
