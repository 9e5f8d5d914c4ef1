import type { RedisServer } from "../../../test/support/servers/redis.ts";

/** How much the keys in Redis grow during `work`. Unlike `used_memory`, that leaves out buffers and scripts. */
export async function bytesStored(redis: RedisServer, work: () => Promise<unknown>): Promise<number> {
  const before = await bytesOfKeys(redis);
  await work();
  return (await bytesOfKeys(redis)) - before;
}

/** How much Redis sends to all its clients during `work`. */
export async function bytesSent({ client }: RedisServer, work: () => Promise<unknown>): Promise<number> {
  const soFar = async (): Promise<number> =>
    Number(/^total_net_output_bytes:(\d+)/m.exec(await client.info("stats"))?.[1]);
  const before = await soFar();
  await work();
  return (await soFar()) - before;
}

async function bytesOfKeys({ client }: RedisServer): Promise<number> {
  const keys = await client.keysBuffer("*");
  const sizes = await Promise.all(keys.map((key) => client.memory("USAGE", key, "SAMPLES", 0)));
  return sizes.reduce((sum: number, size) => sum + (size ?? 0), 0);
}
