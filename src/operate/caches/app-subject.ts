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
import { parseExactly } from "../../runtime/json.ts";
import { usePrimary } from "../../source/head.ts";
import type { AppKeyStore } from "../../store/app-keys.ts";
import { collectionDifferences, readElements } from "../../store/compare/collections.ts";
import {
  type Cached,
  type Comparison,
  type Difference,
  parseValue,
  valueDifferences,
} from "../../store/compare/values.ts";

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
  if (bytes ? !opened : !isRequired) return undefined;
  const { json, empty } = await ask((session) => selectValue(session, definition, values));
  if (!bytes || !opened) return empty ? [] : [MISSING];
  return valueDifferences({ ...opened, stamp: `${expiry}${bytes.toString()}` }, parseValue(json), how);
}

/** An empty text is the usual mark for "no such row", and a query of one column may be cached as a bare value. */
function openValue({ cache, fields }: AppDefinition, text: string): Pick<Cached, "value"> | undefined {
  const { envelope, result } = cache;
  const onlyField = result === "row" && fields.length === 1 ? fields[0] : undefined;
  if (text === "") return { value: result === "rows" ? [] : undefined };
  let value: unknown;
  try {
    value = parseExactly(text);
  } catch {
    // Text that is not JSON can only be a bare value.
    return onlyField === undefined ? undefined : { value: { [onlyField]: text } };
  }
  if (envelope) {
    const { [envelope.data]: data, [envelope.expiry]: expiry } = Object(value) as Record<string, unknown>;
    // `action: expire` leaves one of these times behind, and the application will then refresh the value.
    if (/^(0$|2000\D)/.test(String(expiry))) return undefined;
    value = data;
  }
  return { value: onlyField !== undefined && typeof value !== "object" ? { [onlyField]: value } : value };
}
