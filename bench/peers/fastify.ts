import { readFileSync } from "node:fs";
import Fastify from "fastify";
import { Redis } from "ioredis";

const [url = "", cert, key = ""] = process.argv.slice(2);
const redis = new Redis(url);
const https = cert === undefined ? null : { cert: readFileSync(cert), key: readFileSync(key) };
const server = Fastify({ https }).get<{ Params: { id: string } }>("/item/:id", async (request, reply) => {
  const value = await redis.get(`item:${request.params.id.padStart(12, "0")}`);
  return reply
    .code(value === null ? 404 : 200)
    .type("application/json")
    .send(value);
});
console.log(await server.listen({ host: "127.0.0.1", port: 0 }));
