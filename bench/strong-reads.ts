import { createPool } from "mysql2/promise";
import type { Instance, Stack } from "../test/support/stack.ts";
import { alternateWarm, range, record } from "./measure.ts";
import { items, withRig } from "./rig.ts";
import { CONNECTIONS, LOAD_SECONDS, wrk } from "./wrk.ts";

const SHOPS = 100;
const WRITES_PER_SECOND = 100;
export const SALES_SCHEMA = `${items(5000)};
  CREATE TABLE sale (id INT PRIMARY KEY, shop_id INT, item_id INT, amount INT, KEY (shop_id));
  INSERT INTO sale SELECT id, id % ${SHOPS}, (id * 7) % 5000, id % 13 FROM item;
  UPDATE item SET n = id % 7`;
const QUERY = `SELECT item.n AS kind, COUNT(*) AS sales, SUM(amount) AS total FROM sale JOIN item ON item.id = sale.item_id
  WHERE shop_id = :shop GROUP BY item.n ORDER BY item.n`;

export const SALES = { name: "sales", key: "sales:{shop}", query: QUERY, result: "rows" };

/** Writes at a steady rate, and gives what ends that. */
export function startSales(stack: Stack): () => Promise<unknown> {
  let written = 0;
  const write = (): void => void stack.sql(`UPDATE sale SET amount = amount + 1 WHERE id = ${written++ % 5000}`);
  const writer = setInterval(write, 1000 / WRITES_PER_SECOND);
  return () => {
    clearInterval(writer);
    return stack.sql("DO 0");
  };
}

export function strongSalesReads({ url }: Instance): Promise<number> {
  return wrk(url, "/v1/caches/sales/%d", SHOPS, "-H", "Cache-Control: no-cache");
}

/** Each read joins 50 rows, and writes invalidate keys all the while. */
export function strongReads(): Promise<void> {
  return withRig(SALES_SCHEMA, async ({ stack, direct, mysql }) => {
    const proxy = await stack.start({ ...direct, caches: [SALES] });
    const pool = createPool({ uri: `${mysql.url}/${stack.name}`, connectionLimit: CONNECTIONS });
    const stopSales = startSales(stack);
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
        cachetail: () => strongSalesReads(proxy),
        mysql2: throughMysql2,
      }),
    );
    await Promise.all([pool.end(), stopSales()]);
  });
}
