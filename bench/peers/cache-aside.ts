// The usual recipe: GET, and after a miss a SETNX mutex around the SELECT and the SET.

import { setTimeout as sleep } from "node:timers/promises";
import Fastify from "fastify";
import { Redis } from "ioredis";
import { createPool, type RowDataPacket } from "mysql2/promise";

const [redisUrl = "", sourceUrl = "", column = ""] = process.argv.slice(2);
const redis = new Redis(redisUrl);
const pool = sourceUrl.startsWith("mysql:") ? createPool({ uri: sourceUrl, connectionLimit: 16 }) : undefined;

/** The source is MySQL, or an HTTP endpoint. */
async function load(value: string): Promise<string> {
  if (!pool) return (await fetch(`${sourceUrl}/${value}`)).text();
  const [[row]] = await pool.execute<RowDataPacket[]>(`SELECT id, text FROM item WHERE ${column} = ?`, [value]);
  return row ? JSON.stringify(row) : "";
}

async function read(value: string): Promise<string> {
  const [key, mutex] = [`item:${column}:${value}`, `mutex:${column}:${value}`];
  for (;;) {
    const cached = await redis.get(key);
    if (cached !== null) return cached;
    if (await redis.set(mutex, "1", "EX", 10, "NX")) break;
    await sleep(50);
  }
  try {
    const json = await load(value);
    await redis.set(key, json, "EX", 1800);
    return json;
  } finally {
    await redis.del(mutex);
  }
}

const server = Fastify().get<{ Params: { value: string } }>("/item/:value", async ({ params }, reply) => {
  const json = await read(params.value);
  return reply
    .code(json === "" ? 404 : 200)
    .type("application/json")
    .send(json);
});
console.log(await server.listen({ host: "127.0.0.1", port: 0 }));
