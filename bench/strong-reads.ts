import { createPool } from "mysql2/promise";
import { alternateWarm, range, record } from "./measure.ts";
import { items, withRig } from "./rig.ts";
import { CONNECTIONS, LOAD_SECONDS, wrk } from "./wrk.ts";

const SHOPS = 100;
const WRITES_PER_SECOND = 100;
const SCHEMA = `${items(5000)};
  CREATE TABLE sale (id INT PRIMARY KEY, shop_id INT, item_id INT, amount INT, KEY (shop_id));
  INSERT INTO sale SELECT id, id % ${SHOPS}, (id * 7) % 5000, id % 13 FROM item;
  UPDATE item SET n = id % 7`;
const QUERY = `SELECT item.n AS kind, COUNT(*) AS sales, SUM(amount) AS total FROM sale JOIN item ON item.id = sale.item_id
  WHERE shop_id = :shop GROUP BY item.n ORDER BY item.n`;

/** Each read joins 50 rows, and writes invalidate keys all the while. */
export function strongReads(): Promise<void> {
  return withRig(SCHEMA, async ({ stack, direct, mysql }) => {
    const proxy = await stack.start({
      ...direct,
      caches: [{ name: "sales", key: "sales:{shop}", query: QUERY, result: "rows" }],
    });
    const pool = createPool({ uri: `${mysql.url}/${stack.name}`, connectionLimit: CONNECTIONS });
    let written = 0;
    const writer = setInterval(
      () => void stack.sql(`UPDATE sale SET amount = amount + 1 WHERE id = ${written++ % 5000}`),
      1000 / WRITES_PER_SECOND,
    );
    const sql = QUERY.replace(":shop", "?");
    const throughMysql2 = async (): Promise<number> => {
      const deadline = performance.now() + LOAD_SECONDS * 1000;
      let count = 0;
      await Promise.all(
        range(CONNECTIONS).map(async () => {
          while (performance.now() < deadline) await pool.execute(sql, [count++ % SHOPS]);
        }),
      );
      return count / LOAD_SECONDS;
    };
    record(
      "Strong reads of a join",
      "/s",
      await alternateWarm({
        cachetail: () => wrk(proxy.url, "/v1/caches/sales/%d", SHOPS, "-H", "Cache-Control: no-cache"),
        mysql2: throughMysql2,
      }),
    );
    clearInterval(writer);
    await Promise.all([pool.end(), stack.sql("DO 0")]);
  });
}
