import type { CurrentSnapshot } from "../database/planner.ts";
import { isAppOwned } from "../plan/definition.ts";
import type { Plan } from "../plan/plan.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import type { SeatClaims } from "../store/reports.ts";

const LOOK_EVERY_MS = 500;

export interface PrecedenceParts {
  readonly planner: CurrentSnapshot;
  readonly claims: SeatClaims;
  /** The names of the caches that the tailer does not cover as this process defines them. Undefined unless it is verified. */
  readonly uncovered: () => readonly string[] | undefined;
  /** Tells this process from the others. */
  readonly name: string;
  readonly clock: Clock;
  readonly log: Log;
}

/**
 * Sees to it that during a roll-out the tailer is a process that knows every app-owned cache. A served cache that the tailer
 * lacks is only bypassed, but an application goes on reading its own keys. So a process that has such a cache claims the
 * seat, and those that have only some of its app-owned caches stand back.
 */
export class Precedence {
  standsBack = false;
  readonly #parts: PrecedenceParts;
  #hasClaim = false;

  constructor(parts: PrecedenceParts) {
    this.#parts = parts;
  }

  async run(stop: AbortSignal): Promise<void> {
    const { claims, name, clock, log } = this.#parts;
    while (!stop.aborted) {
      await this.#look().catch((error: unknown) => {
        this.standsBack = false;
        if (!stop.aborted) log.warn("redis command failed", { error: messageOf(error) });
      });
      await clock.pause(LOOK_EVERY_MS, stop);
    }
    // One that cannot be withdrawn runs out.
    if (this.#hasClaim) await claims.put(name, undefined).catch(() => {});
  }

  async #look(): Promise<void> {
    const { planner, claims, uncovered, name } = this.#parts;
    const { plan } = planner.current;
    const wantsSeat = uncovered()?.some((cache) => plan.appOwnedNamed(cache)) ?? false;
    if (wantsSeat || this.#hasClaim) await claims.put(name, wantsSeat ? { keys: keysOf(plan) } : undefined);
    this.#hasClaim = wantsSeat;
    const all = await claims.all();
    const own = all.length > 0 ? keysOf(plan) : [];
    this.standsBack = all.some(({ keys }) => keys.length > own.length && own.every((key) => keys.includes(key)));
  }
}

function keysOf(plan: Plan): string[] {
  const caches = plan.all.filter(isAppOwned).map(({ cache }) => cache);
  return [...new Set(caches.map(({ key, field }) => JSON.stringify([key.text, field?.text])))];
}
