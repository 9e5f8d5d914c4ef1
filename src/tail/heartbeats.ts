import type { CurrentSnapshot } from "../database/planner.ts";
import { type AppDefinition, isAppOwned } from "../plan/definition.ts";
import type { Plan } from "../plan/plan.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import type { Notices } from "../store/notices.ts";

const HEARTBEAT_EVERY_MS = 250;

export interface HeartbeatParts {
  readonly planner: CurrentSnapshot;
  readonly notices: Notices;
  /** The last time, on `clock`, as of which all changes to the cache are known to be handled. It is infinite for none. */
  readonly handledAsOf: (definition: AppDefinition) => number;
  readonly clock: Clock;
  readonly log: Log;
}

/** Tells the subscribers of each `publish` channel how fresh it is, until the signal aborts. */
export async function sendHeartbeats(
  { planner, notices, handledAsOf, clock, log }: HeartbeatParts,
  term: AbortSignal,
): Promise<void> {
  let known: { readonly plan: Plan; readonly publishing: readonly AppDefinition[] } | undefined;
  const announced = new Set<string>();
  const beat = async (definition: AppDefinition): Promise<void> => {
    const lagMs = Math.ceil(clock.now() - handledAsOf(definition));
    // Silence tells a subscriber as much as it needs while nothing is known.
    if (!Number.isFinite(lagMs)) return;
    const upTo = clock.wallMs() - lagMs;
    // The last tailer may have had no `publish` for the cache, and so have handled changes that nobody was told of.
    const feed = feedOf(definition);
    if (!announced.has(feed)) await notices.ofFlush(definition);
    announced.add(feed);
    await notices.heartbeat(definition, upTo, lagMs);
  };
  while (!term.aborted) {
    const { plan } = planner.current;
    if (known?.plan !== plan) {
      known = { plan, publishing: plan.all.filter(isAppOwned).filter(({ cache }) => cache.publish !== undefined) };
      const feeds = new Set(known.publishing.map(feedOf));
      for (const feed of announced) if (!feeds.has(feed)) announced.delete(feed);
    }
    await Promise.all(known.publishing.map(beat)).catch((error: unknown) => {
      if (!term.aborted) log.warn("redis command failed", { error: messageOf(error) });
    });
    await clock.pause(HEARTBEAT_EVERY_MS, term);
  }
}

function feedOf({ cache }: AppDefinition): string {
  return JSON.stringify([cache.name, cache.publish]);
}
