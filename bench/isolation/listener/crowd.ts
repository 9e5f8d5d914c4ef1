import { range } from "../../measure.ts";
import type { Target } from "../../sql/sysbench.ts";
import { within } from "../wait.ts";
import { type Client, connectPool } from "./client.ts";
import { widePage } from "./tables.ts";

const LOGINS_AT_ONCE = 50;
const PATIENCE_MS = 60_000;

export interface Crowd {
  readonly target: Target;
  readonly clients: number;
  readonly rowsEach: number;
}

/** Logs all clients in, and then has each ask for a page of `wide` of its own. Gives how many got all their rows. */
export async function crowd({ target, clients, rowsEach }: Crowd): Promise<number> {
  const pool: Client[] = [];
  while (pool.length < clients)
    pool.push(...(await connectPool(target, Math.min(LOGINS_AT_ONCE, clients - pool.length))));
  let served = 0;
  const reads = range(clients).map(async (index) => {
    if ((await pool[index]?.run(widePage(index, rowsEach))) === rowsEach) served++;
  });
  await within(PATIENCE_MS, Promise.allSettled(reads));
  for (const client of pool) client.close();
  return served;
}
