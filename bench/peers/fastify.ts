import Fastify from "fastify";
import { Redis } from "ioredis";

const redis = new Redis(process.argv[2] ?? "");
const server = Fastify().get<{ Params: { id: string } }>("/item/:id", async (request, reply) => {
  const value = await redis.get(`item:${request.params.id.padStart(12, "0")}`);
  return reply
    .code(value === null ? 404 : 200)
    .type("application/json")
    .send(value);
});
console.log(await server.listen({ host: "127.0.0.1", port: 0 }));
