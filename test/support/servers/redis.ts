import { Redis } from "ioredis";
import { LOOPBACK } from "./free-port.ts";
import { findProgram, type Program } from "./programs.ts";
import { type Server, startServer } from "./server.ts";
import { tempDir } from "./temp-dir.ts";

export interface RedisOptions {
  readonly program?: Program;
  /** Added to the command line, where they override the launcher's own. */
  readonly args?: readonly string[];
}

export interface RedisServer extends Server {
  readonly url: string;
  /** Reconnects after a restart. `stop` closes it. */
  readonly client: Redis;
}

export const REDIS: Program = {
  title: "Redis 7 or later",
  command: "redis-server",
  version: /\bv=([7-9]|\d\d)\./,
  conda: { folder: "redis", spec: "redis-server>=7" },
};

export const VALKEY: Program = {
  title: "Valkey",
  command: "valkey-server",
  conda: { folder: "valkey", spec: "valkey-server" },
};

/** Starts a private, empty Redis on loopback. It writes a snapshot only on SAVE. */
export async function startRedis(options: RedisOptions = {}): Promise<RedisServer> {
  const program = await findProgram(options.program ?? REDIS);
  const dir = tempDir("redis");
  const server = await startServer({
    program,
    dir,
    args: (port) => ["--bind", LOOPBACK, "--port", `${port}`, "--dir", dir.path, "--save", "", ...(options.args ?? [])],
    ready: /Ready to accept connections/,
  });
  const client = new Redis({ host: server.host, port: server.port, lazyConnect: true, maxRetriesPerRequest: 100 });
  // Tests kill the server on purpose, and a command that fails reports its own error.
  client.on("error", () => {});
  return {
    ...server,
    url: `redis://${server.host}:${server.port}`,
    client,
    stop() {
      client.disconnect();
      return server.stop();
    },
  };
}
