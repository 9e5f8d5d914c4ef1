import type { Template } from "../../config/template.ts";
import { SCAN_TIMEOUT_MS, scanKeys } from "../../database/key-scan.ts";
import type { Connector } from "../../drivers/mysql/connector.ts";
import type { Redis } from "../../drivers/redis/client.ts";
import { scan, scanFields } from "../../drivers/redis/keyspace.ts";
import { type KeyPattern, type KeyRef, keyRefsOf, patternOf } from "../../mapping/keys.ts";
import type { AppDefinition } from "../../plan/definition.ts";
import type { AppKeyStore } from "../../store/app-keys.ts";

export interface FindParts {
  readonly redis: Redis;
  readonly store: AppKeyStore;
  readonly mysql: Connector;
}

/** A cache's values in Redis: one list, often empty, for each step of a scan. */
export async function* findKeyRefs(
  { redis, store }: FindParts,
  definition: AppDefinition,
): AsyncGenerator<KeyRef<Buffer>[]> {
  const { name: cache, key, field, prefix } = definition.cache;
  const keyPattern = patternOf(definition, key, prefix);
  const fieldPattern = field && patternOf(definition, field);
  for await (const found of key.slots.length > 0 || prefix ? scan(redis, keyPattern.glob) : only(redis, key)) {
    const keys = matching(found, keyPattern);
    yield fieldPattern ? [] : keys.map((name) => [name]);
    if (!fieldPattern) continue;
    for (const name of keys) {
      const type = await redis.type(name);
      if (type !== "hash") {
        if (type !== "none" && store.allowed([[name]]).length > 0) await store.noteWrongType(cache, name);
        continue;
      }
      for await (const fields of scanFields(redis, name, fieldPattern.glob)) {
        yield matching(fields, fieldPattern).map((own) => [name, own]);
      }
    }
  }
}

/**
 * The values of the keys that a rebuilt cache lacks: one list, often empty, for each page of the table that holds its keys.
 * The application takes a missing key for a missing row. The query may yet have no row for some of them.
 */
export async function* findMissingKeys(
  { store, mysql }: FindParts,
  definition: AppDefinition,
): AsyncGenerator<string[][]> {
  const { cache, params, keySource } = definition;
  const missingOf = async (page: string[][]): Promise<string[][]> => {
    const found = await Promise.all(page.map((values) => store.has(keyRefsOf(definition, values)[0] as KeyRef)));
    return page.filter((_, index) => !found[index]);
  };
  if (cache.action !== "rebuild") return;
  if (params.length === 0) yield await missingOf([[]]);
  if (!keySource) return;
  const session = await mysql.openSession(SCAN_TIMEOUT_MS);
  try {
    for await (const page of scanKeys(session, keySource)) yield await missingOf(page);
  } finally {
    session.close();
  }
}

async function* only(redis: Redis, { literals: [name = ""] }: Template): AsyncGenerator<Buffer[]> {
  if (await redis.exists(name)) yield [Buffer.from(name)];
}

function matching(names: readonly Buffer[], { exact }: KeyPattern): Buffer[] {
  return names.filter((name) => exact.test(name.toString()));
}
