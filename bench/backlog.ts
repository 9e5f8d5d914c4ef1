import { setTimeout as sleep } from "node:timers/promises";
import type { Settings } from "../test/support/cachetail.ts";
import { eventually } from "../test/support/eventually.ts";
import type { Child } from "../test/support/servers/child.ts";
import { range } from "./measure.ts";
import type { Rig } from "./rig.ts";

export const OWNED = { name: "item", key: "item:{id}", secondDelete: false, watch: [{ table: "item" }] };
const STATE = "cachetail:{0}:state";

export async function setKeys({ stack }: Rig, count: number): Promise<void> {
  await stack.redis.client.eval("for id = 0, ARGV[1] - 1 do redis.call('SET', 'item:' .. id, 1) end", 0, count);
}

export async function gtidsOf({ stack }: Rig): Promise<string> {
  return String((await stack.sql("SELECT @@gtid_executed AS gtids"))[0]?.gtids);
}

/** One transaction for each of the first rows. */
export async function writeBacklog({ stack }: Rig, count: number): Promise<void> {
  await stack.sql("CALL touch(?)", [count]);
}

export const TOUCH = `CREATE PROCEDURE touch(total INT) BEGIN
  DECLARE i INT DEFAULT 0;
  WHILE i < total DO UPDATE item SET n = n + 1 WHERE id = i; SET i = i + 1; END WHILE; END`;

/** Changes a second, from when the first key is gone until the last is, so that no start-up counts. */
export async function drain(rig: Rig, count: number, start: () => Child | Promise<Child>): Promise<number> {
  const { client } = rig.stack.redis;
  await setKeys(rig, count);
  const child = await start();
  const gone = async (id: number): Promise<number> => {
    const deadline = performance.now() + 300_000;
    while (await client.exists(`item:${id}`)) {
      if (performance.now() > deadline) throw new Error(`item:${id} stayed.\n${child.stderr()}`);
      await sleep(5);
    }
    return performance.now();
  };
  const [firstAt, lastAt] = [await gone(0), await gone(count - 1)];
  await child.kill();
  if (
    child.stderr().includes('"flush"') ||
    (await client.exists(range(100).map((step) => `item:${(step * count) / 100}`)))
  ) {
    throw new Error(`The keys were not deleted one by one.\n${child.stderr()}`);
  }
  return count / ((lastAt - firstAt) / 1000);
}

/** Takes a checkpoint now, and gives what starts cachetail from it. */
export async function checkpointed(
  { stack, direct }: Rig,
  caches: Settings[],
  prefix = "cachetail",
): Promise<() => Promise<Child>> {
  const settings = { ...direct, caches, redis: { prefix } };
  const state = STATE.replace("cachetail", prefix);
  const first = await stack.start(settings);
  await eventually(() => {
    if (first.logs("swept").length < caches.length) throw new Error("It is still sweeping.");
  }, 120_000);
  await first.kill("SIGTERM");
  const saved = await stack.redis.client.hgetall(state);
  return async () => {
    await stack.redis.client.hset(state, saved);
    return stack.spawn(["run"], settings);
  };
}
