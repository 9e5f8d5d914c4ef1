import { readFileSync } from "node:fs";
import type { FastifyInstance } from "fastify";
import type { Redis } from "ioredis";
import type { RowDataPacket } from "mysql2";
import { userOf } from "./login.ts";
import { ORDERS } from "./orders.ts";
import { Refusal, type Stores } from "./stores.ts";

const BUY = readFileSync(new URL("buy.lua", import.meta.url), "utf8");
const EPOCH_MS = Date.UTC(2025, 0, 1);

/** 31 bits of seconds, then 32 of a counter that starts again each day. */
async function nextOrderId(redis: Redis): Promise<bigint> {
  const now = new Date();
  const count = await redis.incr(`sale:ids:${now.toISOString().slice(0, 10)}`);
  return (BigInt(Math.floor((now.getTime() - EPOCH_MS) / 1000)) << 32n) | BigInt(count);
}

/** Redis decides who gets a voucher, and MySQL learns of it later. A cache of MySQL's stock would sell too many. */
export async function saleRoutes(app: FastifyInstance, stores: Stores): Promise<void> {
  const { mysql, redis } = stores;
  const [sales] = await mysql.query<RowDataPacket[]>("SELECT voucher_id, stock FROM flash_sale");
  for (const sale of sales) await redis.set(`sale:stock:${sale.voucher_id}`, sale.stock, "NX");

  app.post<{ Params: { id: string } }>("/vouchers/:id/orders", async (request, reply) => {
    const [voucher, user] = [request.params.id, await userOf(request, stores)];
    const keys = [`sale:stock:${voucher}`, `sale:buyers:${voucher}`, ORDERS];
    const [outcome, order] = (await redis.eval(
      BUY,
      keys.length,
      ...keys,
      String(await nextOrderId(redis)),
      voucher,
      user,
    )) as string[];
    if (outcome === "sold-out") throw new Refusal(410, "It is sold out.");
    // A buyer whose first answer was lost gets the same order again.
    return reply.code(outcome === "ordered" ? 201 : 200).send({ order });
  });
}
