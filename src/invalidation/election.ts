import { hostname } from "node:os";
import { randomToken } from "../cache/state.ts";
import type { Redis } from "../redis/client.ts";
import { Script } from "../redis/script.ts";
import type { Log } from "../report/log.ts";
import { pause } from "../time/wait.ts";

const TERM_MS = 1500;
const VOTE_EVERY_MS = 200;

const electScript = new Script("elect");

/**
 * Runs `lead` whenever this process holds the seat, until `stop`. The seat only saves work: should two processes lead at
 * once, the commit script refuses one of them.
 */
export async function campaign(
  redis: Redis,
  seat: string,
  lead: (signal: AbortSignal) => Promise<void>,
  log: Log,
  stop: AbortSignal,
): Promise<void> {
  const candidate = `${hostname()}:${process.pid}:${randomToken()}`;
  const vote = (termMs: number): Promise<boolean> =>
    electScript.run(redis, [seat], [candidate, termMs]).then(
      (reply) => reply === "seated",
      () => false,
    );

  while (!stop.aborted) {
    if (await vote(TERM_MS)) {
      log.info("elected");
      const term = new AbortController();
      const leading = lead(term.signal);
      do await pause(VOTE_EVERY_MS, stop);
      while (!stop.aborted && (await vote(TERM_MS)));
      term.abort();
      await leading;
      await vote(0);
      log.info("stepped down");
    }
    await pause(VOTE_EVERY_MS, stop);
  }
}
