import { setTimeout as sleep } from "node:timers/promises";
import { atMost, reported, shareAtLeast } from "../../../claim.ts";
import { items } from "../../../rig.ts";
import { SteadyLoad } from "../../steady-load.ts";
import type { Client } from "../client.ts";
import { listenerRow } from "../scene.ts";
import { readSteadily } from "../steady-reads.ts";
import { itemReads, itemWrite } from "../tables.ts";

const WRITTEN_ROWS = 20;
const READS = itemReads(50, WRITTEN_ROWS);
const [HITS, WRITES_PER_SECOND, SECONDS] = [700, 200, 4];
const WRITE = /^UPDATE item/;
/** The tailer sends about one of these for each commit, with or without reads. */
const BARRIER = /^SELECT WAIT_FOR_EXECUTED_GTID_SET/;

export const busyTable = listenerRow({
  name: "listener-busy-table",
  title: "MySQL's statements for 700 hits on other rows, beside 200 writes a second",
  schema: items(WRITTEN_ROWS + READS.length),
  async play(scene) {
    // The relay counts the statements that reach MySQL.
    const { relay, mysqlUrl } = scene.stack;
    const listener = await scene.start({ mysql: { url: mysqlUrl() } });
    const [writers, readers] = [await scene.pool(listener, 4), await scene.pool(listener, 4)];
    await scene.warm(readers, "item", READS);
    const writes = new SteadyLoad(WRITES_PER_SECOND, (index) =>
      (writers[index % writers.length] as Client).run(itemWrite(index % WRITTEN_ROWS)),
    );
    const statementsBesideWrites = async (work: () => Promise<unknown>): Promise<number> => {
      const soFar = (): number => relay.count(/^/) - relay.count(WRITE) - relay.count(BARRIER);
      const before = soFar();
      await writes.during(work);
      return soFar() - before;
    };

    const withoutReads = await statementsBesideWrites(() => sleep(SECONDS * 1000));
    const reading = readSteadily(readers, READS, HITS / SECONDS, () => sleep(SECONDS * 1000));
    const withReads = await statementsBesideWrites(() => reading);
    const { sent, timesMs } = await reading;
    return [
      reported("statements other than writes and the tailer's barriers, with no reads", String(withoutReads)),
      atMost(`statements that ${sent} reads add`, withReads - withoutReads, HITS / 10 - 1),
      shareAtLeast("reads that were answered", timesMs.length, sent, 100),
      shareAtLeast("writes that reached MySQL", relay.count(WRITE), writes.started, 100),
    ];
  },
});
