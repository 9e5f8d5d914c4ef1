// Compares one key of an app-owned cache with its query.

import { redisTypeOf } from "../../config/collections.ts";
import { selectElements } from "../../database/elements.ts";
import { tenantOf } from "../../database/tenant.ts";
import { selectValue } from "../../database/value.ts";
import type { Pool } from "../../drivers/mysql/pool.ts";
import type { Session } from "../../drivers/mysql/session.ts";
import type { Redis } from "../../drivers/redis/client.ts";
import type { KeyRef } from "../../mapping/keys.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import { usePrimary } from "../../source/head.ts";
import type { AppKeyStore } from "../../store/app-keys.ts";
import { openValue } from "../../store/compare/app-values.ts";
import { collectionDifferences, readElements } from "../../store/compare/collections.ts";
import { type Comparison, type Difference, parseValue, valueDifferences } from "../../store/compare/values.ts";

const MISSING: Difference = { field: "(missing)", stamp: "missing" };

export interface AppSubjectParts {
  readonly redis: Redis;
  readonly store: AppKeyStore;
  readonly pool: Pool;
}

export interface AppKey {
  readonly definition: AppDefinition;
  readonly ref: KeyRef;
  readonly values: readonly string[];
  /** Whether Redis must have it if the query has a row. Otherwise a key that is not there is skipped. */
  readonly isRequired: boolean;
}

export async function compareAppKey(
  { redis, store, pool }: AppSubjectParts,
  { definition, ref, values, isRequired }: AppKey,
  how: Comparison,
): Promise<Difference[] | undefined> {
  const { cache } = definition;
  const ask = <T>(work: (session: Session) => Promise<T>): Promise<T> => usePrimary(pool, work, tenantOf(definition));
  const [found, wanted] = [await redis.type(ref[0]), redisTypeOf(cache)];
  if (wanted && found !== wanted && found !== "none")
    return [{ field: `(a ${found}, not a ${wanted})`, stamp: found, isBeyondRepair: true }];

  if (cache.type !== "string") {
    const cached = await readElements(redis, ref[0], cache.type);
    if (cached.length === 0 && !isRequired) return undefined;
    const { elements } = await ask((session) => selectElements(session, definition, values));
    return cached.length === 0 && elements.length > 0
      ? [MISSING]
      : collectionDifferences(cache.type, cached, elements, how);
  }
  const [bytes, expiry] = await Promise.all([store.read(ref), redis.pexpiretime(ref[0])]);
  const opened = bytes && openValue(definition, bytes.toString());
  if (bytes ? !opened || opened.isExpired : !isRequired) return undefined;
  const { json, empty } = await ask((session) => selectValue(session, definition, values));
  if (!bytes || !opened) return empty ? [] : [MISSING];
  return valueDifferences({ value: opened.value, stamp: `${expiry}${bytes.toString()}` }, parseValue(json), how);
}
