import { atMost, type Claim } from "../../../claim.ts";
import { range } from "../../../measure.ts";
import { items } from "../../../rig.ts";
import { peakMegabytes } from "../../../usage.ts";
import { MAX_MEGABYTES } from "../../event.ts";
import { comesTrue } from "../../wait.ts";
import { runAll } from "../client.ts";
import { listenerRow } from "../scene.ts";
import { itemRead } from "../tables.ts";

const SHAPES = 20_000;
const TABLES = 100;
/** With the pause between bursts, the busy statement comes some 200 times a second. */
const BURST = 20;
const TARGET_SECONDS = 5;
const GIVE_UP_SECONDS = 15;

/** Each row has a parent in the next table. */
const table = (index: number): string => `part_${index % TABLES}`;

const createTable = (index: number): string =>
  `CREATE TABLE ${table(index)} (id INT PRIMARY KEY, parent INT NOT NULL, n INT NOT NULL, KEY (parent));
    INSERT INTO ${table(index)} VALUES (1, 1, 0);`;

/** As from an ORM that numbers its aliases. */
const rareShape = (index: number): string =>
  `SELECT a.n, b.n AS n${index} FROM ${table(index)} a JOIN ${table(index + 1)} b ON b.id = a.parent WHERE a.id = 1`;

export const manyShapes = listenerRow({
  name: "listener-many-shapes",
  title: "20,000 shapes on 100 tables come twice each, and then a new busy statement",
  schema: range(TABLES).map(createTable).join("") + items(10),
  async play(scene) {
    const listener = await scene.start();
    const pool = await scene.pool(listener, 8);
    await runAll(
      pool,
      range(SHAPES).flatMap((index) => [rareShape(index), rareShape(index)]),
    );

    const burst = range(BURST).map(() => itemRead(1));
    const startedAt = performance.now();
    const isCached = await comesTrue(
      GIVE_UP_SECONDS * 1000,
      async () => (await scene.hits(pool, "item", burst)) === BURST,
    );
    const wait: Claim = atMost("the time until it hits", (performance.now() - startedAt) / 1000, TARGET_SECONDS, " s");
    return [
      isCached ? wait : { ...wait, found: `over ${GIVE_UP_SECONDS} s` },
      atMost("peak memory", peakMegabytes(listener.process.pid), MAX_MEGABYTES, " MB"),
    ];
  },
});
