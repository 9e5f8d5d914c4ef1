import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { ResultSetHeader, RowDataPacket } from "mysql2";
import type { Stores } from "./stores.ts";

export const ORDERS = "sale:orders";
const GROUP = "writers";
const ABANDONED_MS = 2000;
const IDLE_MS = 50;

type Entry = [id: string, fields: string[]];

/** Moves orders from the stream to MySQL, for ever. One is acknowledged only once it is committed. */
export async function writeOrders(stores: Stores): Promise<never> {
  const { redis } = stores;
  const me = randomUUID();
  await redis.xgroup("CREATE", ORDERS, GROUP, 0, "MKSTREAM").catch((error: Error) => {
    if (!error.message.startsWith("BUSYGROUP")) throw error;
  });
  for (;;) {
    try {
      const [, abandoned] = (await redis.xautoclaim(ORDERS, GROUP, me, ABANDONED_MS, 0, "COUNT", 10)) as [
        string,
        Entry[],
      ];
      const fresh = (await redis.xreadgroup("GROUP", GROUP, me, "COUNT", 10, "STREAMS", ORDERS, ">")) as
        | [string, Entry[]][]
        | null;
      if (abandoned.length > 0) console.log(`Recovered ${abandoned.length} order(s)`);
      for (const [entry, [, id = "", , voucher = "", , user = ""]] of [...abandoned, ...(fresh?.[0]?.[1] ?? [])]) {
        await stores.locks.lock(`sale:lock:${user}`).withLock(() => writeOrder(stores, id, voucher, user));
        await redis.multi().xack(ORDERS, GROUP, entry).xdel(ORDERS, entry).exec();
      }
      if (!fresh) await sleep(IDLE_MS);
    } catch (error) {
      console.error(error);
      await sleep(ABANDONED_MS);
    }
  }
}

/** A recovered order may be written already, or be in another writer's hands. The lock keeps the look and the insert together. */
async function writeOrder({ mysql }: Stores, id: string, voucher: string, user: string): Promise<void> {
  const connection = await mysql.getConnection();
  try {
    await connection.beginTransaction();
    const [earlier] = await connection.execute<RowDataPacket[]>(
      "SELECT 1 FROM voucher_order WHERE voucher_id = ? AND user_id = ?",
      [voucher, user],
    );
    if (earlier.length === 0) {
      const [taken] = await connection.execute<ResultSetHeader>(
        "UPDATE flash_sale SET stock = stock - 1 WHERE voucher_id = ? AND stock > 0",
        [voucher],
      );
      if (taken.affectedRows === 1)
        await connection.execute("INSERT INTO voucher_order VALUES (?, ?, ?)", [id, voucher, user]);
      else console.error(`Order ${id} is dropped: MySQL has no stock left.`);
    }
    await connection.commit();
    connection.release();
  } catch (error) {
    connection.destroy();
    throw error;
  }
}
