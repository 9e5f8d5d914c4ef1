import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "./client.ts";

const REST_MS = 2;

/**
 * Sends one write again and again for as long as `work` takes, and gives the time of each. Each waits for the last, so a
 * hold-up shows in one write only. It rejects if a write fails.
 */
export async function writeRepeatedly(client: Client, sql: string, work: () => Promise<unknown>): Promise<number[]> {
  const timesMs: number[] = [];
  let isOver = false;
  const write = async (): Promise<void> => {
    for (; !isOver; await sleep(REST_MS)) timesMs.push(await client.timeMs(sql));
  };
  await Promise.all([write(), work().finally(() => (isOver = true))]);
  return timesMs;
}
