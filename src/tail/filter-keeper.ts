import { limitLockWaits } from "../database/catalog.ts";
import { countRows, SCAN_TIMEOUT_MS, scanKeys } from "../database/key-scan.ts";
import type { CurrentSnapshot } from "../database/planner.ts";
import { Weights } from "../database/weights.ts";
import type { Connector } from "../drivers/mysql/connector.ts";
import { sameRun } from "../drivers/mysql/session.ts";
import type { ServedDefinition } from "../plan/definition.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageWithoutValues } from "../runtime/problem.ts";
import type { FilterStore } from "../store/filters.ts";
import type { Names } from "../store/names.ts";
import type { StateStore } from "../store/state.ts";

const LOOK_EVERY_MS = 250;

export interface FilterKeeperParts {
  readonly planner: CurrentSnapshot;
  readonly filters: FilterStore;
  readonly state: StateStore;
  readonly names: Names;
  readonly mysql: Connector;
  readonly clock: Clock;
  readonly log: Log;
}

/** Builds each Bloom filter that is missing, flushed or full, until the signal aborts. */
export async function keepFilters(parts: FilterKeeperParts, signal: AbortSignal): Promise<void> {
  const { planner, clock, log } = parts;
  while (!signal.aborted) {
    const startedAt = clock.now();
    for (const definition of planner.current.plan.withBloom) {
      try {
        await buildIfNeeded(parts, definition, signal);
      } catch (error) {
        if (!signal.aborted)
          log.warn("could not build a Bloom filter", {
            cache: definition.cache.name,
            error: messageWithoutValues(error),
          });
      }
    }
    // A cache that is flushed all the time must not keep MySQL scanning all the time.
    await clock.pause(Math.max(LOOK_EVERY_MS, clock.now() - startedAt), signal);
  }
}

/** The filter is begun before the scan, so each row is either seen by the scan or added by a later commit. */
async function buildIfNeeded(
  parts: FilterKeeperParts,
  definition: ServedDefinition,
  signal: AbortSignal,
): Promise<void> {
  const { filters, state, names, mysql, log } = parts;
  const { id, keySource, cache } = definition;
  const states = await state.coverageOf(cache.name);
  const space = states[0]?.coverage?.space;
  const generations = states.flatMap(({ coverage }) =>
    coverage?.id === id && coverage.space === space ? coverage.generation : [],
  );
  if (!keySource || space === undefined || generations.length < states.length) return;
  if (await filters.areUsable(space, generations)) return;

  const session = await mysql.openSession(SCAN_TIMEOUT_MS);
  const close = (): void => session.close();
  signal.addEventListener("abort", close);
  try {
    if (!states.every(({ checkpoint }) => checkpoint && sameRun(checkpoint.server, session.identity))) return;
    // A scan that waited for a locked table would hold up the filters of all other tables.
    await limitLockWaits(session);
    const weights = new Weights((work) => work(session));
    const addPage = await filters.begin(space, generations, await countRows(session, keySource));
    let keys = 0;
    for await (const page of scanKeys(session, keySource)) {
      signal.throwIfAborted();
      await addPage(await names.entries(definition, space, page, weights), "more");
      keys += page.length;
    }
    await addPage([], "last");
    log.info("built a Bloom filter", { cache: cache.name, keys });
  } finally {
    signal.removeEventListener("abort", close);
    close();
  }
}
