import { SQL_CACHE } from "../../config/sql.ts";
import { fixedDefinition } from "../../plan/shapes/shared-rule.ts";
import type { StateStore } from "../../store/state.ts";
import type { CacheHandle } from "./handle.ts";

/**
 * What an operator can do with the entries of the MySQL listener, which is to purge them all. They have no keys that an
 * operator could name, and only a client's own session could run their queries again.
 */
export function listenerHandle(state: StateStore): CacheHandle {
  const nothing = (): Promise<undefined> => Promise.resolve(undefined);
  return {
    definition: fixedDefinition(SQL_CACHE, 0),
    needsTailer: true,
    writtenByApplication: false,
    auditable: false,
    purgeActions: { ofKey: "delete", ofAll: "flush" },
    warm: undefined,
    purgeAll: () => state.purgeCache(SQL_CACHE),
    // No key is one of its own, so nothing calls the methods that take one.
    valuesOfKey: () => [],
    keysUnder: nothing,
    firstToReach: nothing,
    held: nothing,
    differingFields: nothing,
    purgeKey: nothing,
    async *subjects() {},
  };
}
