import { SQL_CACHE } from "../../config/sql.ts";
import { fixedDefinition } from "../../plan/shapes/shared-rule.ts";
import type { StateStore } from "../../store/state.ts";
import type { Purgeable } from "./handle.ts";

/**
 * What an operator can do with the entries of the MySQL listener, which is to purge them all. They have no keys that an
 * operator could name, and only a client's own session could run their queries again.
 */
export function listenerHandle(state: StateStore): Purgeable {
  return {
    definition: fixedDefinition(SQL_CACHE),
    needsTailer: true,
    purgeActions: { ofAll: "flush" },
    purgeAll: () => state.purgeCache(SQL_CACHE),
  };
}
