import { dirname, join } from "node:path";
import { runChild } from "../test/support/servers/child.ts";
import { findProgram } from "../test/support/servers/programs.ts";
import { REDIS } from "../test/support/servers/redis.ts";
import { CONNECTIONS } from "./wrk.ts";

export interface RedisLoad {
  readonly requests: number;
  /** Each `__rand_int__` in the command becomes a number below this. */
  readonly keys: number;
  readonly pipeline?: number;
  readonly command: readonly string[];
}

/** As redis-benchmark writes it, with twelve digits. */
export const paddedKey = (cache: string, id: number): string => `${cache}:${String(id).padStart(12, "0")}`;

/** Gives the requests a second. An error reply ends redis-benchmark, and so throws. */
export async function redisBenchmark(port: string | number, load: RedisLoad): Promise<number> {
  const { requests, keys, pipeline = 1, command } = load;
  const program = join(dirname(await findProgram(REDIS)), "redis-benchmark");
  const options = `-p ${port} -c ${CONNECTIONS} -P ${pipeline} -n ${requests} -r ${keys} --csv`.split(" ");
  return Number(/^"[A-Z]+ [^"]*","([\d.]+)"/m.exec(await runChild(program, [...options, ...command]))?.[1]);
}
