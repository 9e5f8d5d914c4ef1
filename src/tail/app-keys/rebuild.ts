import { tenantOf } from "../../database/tenant.ts";
import { isUnanswerable, selectValue } from "../../database/value.ts";
import { isTimeout } from "../../drivers/mysql/errors.ts";
import type { Pool } from "../../drivers/mysql/pool.ts";
import { keyRefsOf } from "../../mapping/keys.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageWithoutValues } from "../../runtime/problem.ts";
import { usePrimary } from "../../source/head.ts";
import type { AppKeyStore } from "../../store/app-keys.ts";
import { wrap } from "../../store/envelope.ts";

const CLAIM_MS = 7_200_000;
const TRIES = 5;

export interface RebuildParts {
  readonly store: AppKeyStore;
  readonly pool: Pool;
  readonly clock: Clock;
  readonly log: Log;
}

/**
 * Writes a row where the application reads it. The claim comes before the query. Otherwise:
 *   second delete  reads price 10
 *   tailer         sees price 12, reads it and writes it
 *   second delete  writes 10
 */
export async function rebuild(
  parts: RebuildParts,
  definition: AppDefinition,
  values: readonly string[],
): Promise<void> {
  const { store, pool, clock, log } = parts;
  const { name, envelope, ttlMs } = definition.cache;
  const refs = keyRefsOf(definition, values);

  for (let tries = 0; tries < TRIES; tries++) {
    const claims = await store.claim(refs, CLAIM_MS);
    if (claims.length === 0) return;
    let json: string | undefined;
    try {
      ({ json } = await usePrimary(pool, (session) => selectValue(session, definition, values), tenantOf(definition)));
    } catch (error) {
      // These would happen again, and hold up every other cache meanwhile.
      if (!isUnanswerable(error) && !isTimeout(error)) throw error;
      log.error("a rebuild failed, so the value was invalidated instead", {
        cache: name,
        error: messageWithoutValues(error),
      });
      return envelope ? store.expire(refs, envelope.expiry, name) : store.delete(refs, name);
    }
    const value = json !== undefined && envelope ? wrap(json, envelope, clock.wallMs() + ttlMs) : json;
    const writes = claims.map((claim) => {
      if (value === undefined) return store.write(claim, "remove", "", 0);
      // Only the usual spelling of a key is created. The others are replaced where the application has made them.
      return store.write(claim, claim.ref === refs[0] ? "create" : "replace", value, envelope ? 0 : ttlMs);
    });
    const outcomes = await Promise.all(writes);
    for (const [at, { ref }] of claims.entries())
      if (outcomes[at] === "wrong-type") await store.noteWrongType(name, ref[0]);
    // A claim is gone when a later rebuild has finished, but also when Redis evicted it.
    if (!outcomes.includes("unclaimed")) return;
  }
  throw new Error(`A rebuild of ${name} lost its claim ${TRIES} times`);
}
