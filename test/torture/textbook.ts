// The textbook recipe's read side, cache-aside, behind cachetail's routes. Its deletes are in workload.ts.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { createPool, type RowDataPacket } from "mysql2/promise";
import { type RedisSettings, recipeClient, recipeKey } from "./recipe.ts";

const settings = JSON.parse(process.argv[2] ?? "") as { mysql: { url: string }; redis: RedisSettings };
const redis = recipeClient(settings.redis);
const pool = createPool({ uri: settings.mysql.url, allowPublicKeyRetrieval: true });

async function read(id: number, strong: boolean): Promise<[json: string, status: string]> {
  const cached = strong ? null : await redis.get(recipeKey(id)).catch(() => null);
  if (cached !== null) return [cached, "hit"];
  const [[row]] = await pool.execute<RowDataPacket[]>("SELECT version FROM item WHERE id = ?", [id]);
  const json = row ? JSON.stringify(row) : "";
  if (!strong) await redis.set(recipeKey(id), json, "EX", 1800).catch(() => {});
  return [json, "fwd=miss"];
}

const server = createServer(({ url = "", headers }, response) => {
  read(Number(url.split("/").at(-1)), headers["cache-control"] === "no-cache").then(
    ([json, status]) =>
      response
        .writeHead(json ? 200 : 404, { "cache-status": `cachetail; ${status}`, "content-type": "application/json" })
        .end(json),
    () => response.writeHead(503).end(),
  );
}).listen(0, "127.0.0.1", () => {
  console.error(
    JSON.stringify({ message: "listening", url: `http://127.0.0.1:${(server.address() as AddressInfo).port}` }),
  );
});
