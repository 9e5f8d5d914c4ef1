import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Redis } from "ioredis";
import { eventually } from "../eventually.ts";
import { LOOPBACK } from "./free-port.ts";
import { findProgram } from "./programs.ts";
import { REDIS, type RedisServer, startRedis } from "./redis.ts";
import { startServer } from "./server.ts";
import { tempDir } from "./temp-dir.ts";

export const QUICK_SYNC = ["--repl-diskless-sync-delay", "0", "--enable-debug-command", "local"];

export interface SentinelGroup {
  /** The `redis` section of a config. */
  readonly settings: { url: string; sentinel: { name: string } };
  /** Waits until the Sentinel's choice is a primary with the other server in step behind it. */
  readonly settle: () => Promise<{ primary: RedisServer; replica: RedisServer }>;
  /** Cuts the replica off, runs `meanwhile`, and kills the primary, so that all written since is lost. */
  readonly failOver: (meanwhile: () => Promise<unknown>) => Promise<void>;
  readonly stop: () => Promise<void>;
}

/** Two Redis servers and one Sentinel. */
export async function startSentinel(): Promise<SentinelGroup> {
  const servers = await Promise.all([startRedis({ args: QUICK_SYNC }), startRedis({ args: QUICK_SYNC })]);
  await servers[1].client.replicaof(LOOPBACK, servers[0].port);
  await inStep(servers[1]);
  const dir = tempDir("sentinel");
  const file = join(dir.path, "sentinel.conf");
  const lines = [
    `monitor main ${LOOPBACK} ${servers[0].port} 1`,
    "down-after-milliseconds main 1000",
    "failover-timeout main 2000",
  ];
  writeFileSync(file, lines.map((line) => `sentinel ${line}\n`).join(""));
  const sentinel = await startServer({
    program: await findProgram(REDIS),
    dir,
    args: (port) => [file, "--sentinel", "--bind", LOOPBACK, "--port", String(port), "--dir", dir.path],
    ready: /\+slave/,
  });
  const client = new Redis(sentinel.port, LOOPBACK).on("error", () => {});
  await client.call("sentinel", "debug", "info-period", 500, "tilt-period", 1000);

  const chosen = async (): Promise<{ primary: RedisServer; replica: RedisServer }> => {
    const [, port] = (await client.call("sentinel", "get-master-addr-by-name", "main")) as string[];
    const [primary, replica] = servers[0].port === Number(port) ? servers : [servers[1], servers[0]];
    return { primary, replica };
  };
  const settle: SentinelGroup["settle"] = () =>
    eventually(async () => {
      const { primary, replica } = await chosen();
      if (JSON.stringify(await client.call("sentinel", "master", "main")).includes("failover_in_progress"))
        throw new Error("Failing over");
      await primary.client.replicaof("NO", "ONE");
      await replica.client.replicaof(LOOPBACK, primary.port);
      await inStep(replica);
      return { primary, replica };
    }, 60_000);

  return {
    settings: { url: `redis://${LOOPBACK}:${sentinel.port}`, sentinel: { name: "main" } },
    settle,
    async failOver(meanwhile) {
      const { primary, replica } = await settle();
      const reconnect = await cutOff(replica);
      await meanwhile();
      await primary.kill();
      await eventually(async () => {
        if ((await chosen()).primary !== replica) throw new Error("The Sentinel has not failed over.");
      }, 60_000);
      await reconnect();
      await primary.restart(["--replicaof", LOOPBACK, String(replica.port)]);
      await settle();
    },
    async stop() {
      client.disconnect();
      await Promise.all([sentinel, ...servers].map((server) => server.stop()));
    },
  };
}

export function inStep(replica: RedisServer): Promise<void> {
  return eventually(async () => {
    if (!(await replica.client.info("replication")).includes("master_link_status:up"))
      throw new Error("The replica is not in step.");
  });
}

/** Keeps a replica from following its primary, until the returned function is called. */
export async function cutOff({ client }: RedisServer): Promise<() => Promise<unknown>> {
  await client.config("SET", "masterauth", "wrong", "masteruser", "nobody");
  await client.call("client", "kill", "type", "master");
  return () => client.config("SET", "masterauth", "", "masteruser", "");
}
