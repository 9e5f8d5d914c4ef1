import { SteadyLoad } from "../steady-load.ts";
import type { Client } from "./client.ts";

/** Medians of the same read differ by up to this much, so a read that adds no more counts as no slower. */
export const NOISE_MS = 0.3;

export interface TimedReads {
  readonly sent: number;
  /** The time of each read that was answered. */
  readonly timesMs: readonly number[];
}

/** Sends the statements in turn, at a fixed rate, for as long as `work` takes. */
export async function readSteadily(
  pool: readonly Client[],
  statements: readonly string[],
  perSecond: number,
  work: () => Promise<unknown>,
): Promise<TimedReads> {
  const timesMs: number[] = [];
  const load = new SteadyLoad(perSecond, async (index) => {
    const startedAt = performance.now();
    await (pool[index % pool.length] as Client).run(statements[index % statements.length] as string);
    timesMs.push(performance.now() - startedAt);
  });
  await load.during(work);
  return { sent: load.started, timesMs };
}
