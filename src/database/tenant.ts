import type { Coverable } from "../plan/definition.ts";
import type { Tenant } from "../runtime/semaphore.ts";
import { tableId } from "../schema/table.ts";

const known = new WeakMap<Coverable, Tenant>();

/**
 * Says whose share of a pool a cache's queries take. A lock on a table holds up every cache that reads it, so those
 * caches have one share between them. The same goes for the caches of one origin's host.
 */
export function tenantOf(definition: Coverable): Tenant {
  let tenant = known.get(definition);
  if (!tenant) {
    const { cache, names } = definition;
    const resources = new Set(names.map(tableId));
    if (cache.owner === "cachetail" && cache.origin) resources.add(hostOf(cache.origin.url.literals[0] ?? ""));
    if (resources.size === 0) resources.add(cache.name);
    tenant = { name: cache.name, resources: [...resources].sort() };
    known.set(definition, tenant);
  }
  return tenant;
}

/** The config allows no parameter before the path, so the first literal of an origin's URL has the whole host. */
function hostOf(urlStart: string): string {
  return new URL(urlStart).origin;
}
