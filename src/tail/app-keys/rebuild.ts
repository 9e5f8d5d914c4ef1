import { tenantOf } from "../../database/tenant.ts";
import { isUnanswerable, selectValue, type Value } from "../../database/value.ts";
import { isTimeout } from "../../drivers/mysql/errors.ts";
import type { Pool } from "../../drivers/mysql/pool.ts";
import { type KeyRef, keyRefsOf } from "../../mapping/keys.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import { messageWithoutValues } from "../../runtime/problem.ts";
import { usePrimary } from "../../source/head.ts";
import type { AppKeyStore, Claim, ClaimPurpose, WriteMode } from "../../store/app-keys.ts";
import { mayStay } from "../../store/compare/app-values.ts";
import { wrap } from "../../store/envelope.ts";

const CLAIM_MS = 7_200_000;
const TRIES = 5;

export interface RebuildParts {
  readonly store: AppKeyStore;
  readonly pool: Pool;
  readonly clock: Clock;
  readonly log: Log;
}

/** How long the config lets a key live. It is 0 if the key does not expire by the config. */
export function configuredLifeMs({ cache: { envelope, field, ttlMs } }: AppDefinition): number {
  return envelope || field ? 0 : ttlMs;
}

/** Writes a row where the application reads it. */
export async function rebuild(
  parts: RebuildParts,
  definition: AppDefinition,
  values: readonly string[],
): Promise<void> {
  const refs = keyRefsOf(definition, values);
  try {
    // Only the usual spelling of a key is created. The others are replaced where the application has made them.
    await writeUnderClaims(parts, definition, "rebuild", refs, [values], async (ref, value) => [
      value === undefined ? "remove" : ref === refs[0] ? "create" : "replace",
      value ?? "",
    ]);
  } catch (error) {
    // These would happen again, and hold up every other cache meanwhile.
    if (!isUnanswerable(error) && !isTimeout(error)) throw error;
    await invalidateInstead(parts, definition, refs, error);
  }
}

/**
 * The same for a value that somebody else may have changed. One that is right stays as it is. `ways` has the values that
 * its key can stand for, of which the first that has a row counts.
 */
export async function mend(
  parts: RebuildParts,
  definition: AppDefinition,
  ref: KeyRef,
  ways: readonly (readonly string[])[],
): Promise<void> {
  try {
    await writeUnderClaims(parts, definition, "check", [ref], ways, async (_, value, result) => {
      const held = await parts.store.read(ref);
      if (held && mayStay(definition, held.toString(), result)) return ["keep", held];
      // An empty list is not brought back, or each lock and each unknown id that has fitted the template would be one for good.
      if (!held && result.empty && (value === undefined || definition.params.length > 0)) return ["absent", ""];
      return [value === undefined ? "remove" : "create", value ?? ""];
    });
  } catch (error) {
    if (!isUnanswerable(error)) throw error;
    await invalidateInstead(parts, definition, [ref], error);
  }
}

/** `value` is the result's JSON in the cache's envelope. It is undefined if there is no row. */
type ChooseWrite = (ref: KeyRef, value: string | undefined, result: Value) => Promise<[WriteMode, string | Buffer]>;

/**
 * The claim comes before the query. Otherwise:
 *   second delete  reads price 10
 *   tailer         sees price 12, reads it and writes it
 *   second delete  writes 10
 */
async function writeUnderClaims(
  { store, pool, clock }: RebuildParts,
  definition: AppDefinition,
  purpose: ClaimPurpose,
  refs: readonly KeyRef[],
  ways: readonly (readonly string[])[],
  choose: ChooseWrite,
): Promise<void> {
  const { name, envelope, ttlMs } = definition.cache;
  for (let tries = 0; tries < TRIES; tries++) {
    const claims = await store.claim(refs, CLAIM_MS, purpose);
    if (claims.length === 0) return;
    let result: Value = { json: undefined, empty: true };
    for (const values of ways) {
      result = await usePrimary(pool, (session) => selectValue(session, definition, values), tenantOf(definition));
      if (!result.empty) break;
    }
    const { json } = result;
    const value = json !== undefined && envelope ? wrap(json, envelope, clock.wallMs() + ttlMs) : json;
    const write = async (claim: Claim): Promise<string> => {
      const outcome = await store.write(
        claim,
        ...(await choose(claim.ref, value, result)),
        configuredLifeMs(definition),
      );
      if (outcome === "wrong-type") await store.noteWrongType(name, claim.ref[0]);
      return outcome;
    };
    // A claim is gone when a later rebuild has finished, but also when Redis evicted it.
    if (!(await Promise.all(claims.map(write))).includes("unclaimed")) return;
  }
  throw new Error(`A rebuild of ${name} lost its claim ${TRIES} times`);
}

function invalidateInstead(
  { store, log }: RebuildParts,
  { cache }: AppDefinition,
  refs: readonly KeyRef[],
  error: unknown,
): Promise<void> {
  log.error("a rebuild failed, so the value was invalidated instead", {
    cache: cache.name,
    error: messageWithoutValues(error),
  });
  return cache.envelope ? store.expire(refs, cache.envelope.expiry, cache.name) : store.delete(refs, cache.name);
}
