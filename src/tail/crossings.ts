// A lookup joins through other tables. If a row of one of those has changed meanwhile, the lookup may miss a key, and it is
// that row's own change which finds the key. If that change needs a lookup too, the two lookups *cross*.

import type { QueuedLookup } from "../mapping/batch.ts";
import { type Coverable, isShared } from "../plan/definition.ts";
import { tableId } from "../schema/table.ts";

/** What matters here of a lookup: the table whose rows have changed, and those that it goes through. */
export interface Route {
  readonly definition: Coverable;
  readonly from: string;
  readonly via: readonly string[];
}

const routes = new WeakMap<object, Route>();

/** Gives the same object for all lookups of one rule. */
export function routeOf({ definition, table, lookup }: QueuedLookup): Route {
  const route = routes.get(lookup) ?? { definition, from: tableId(table), via: lookup.via.map(tableId) };
  routes.set(lookup, route);
  return route;
}

/** Whether the first may have missed a key that only the second can find. */
export function reliesOn(one: Route, other: Route): boolean {
  return servesSameEntries(one.definition, other.definition) && one.via.includes(other.from);
}

/** Whether the route relies on itself by way of the others. Each may then see the next one's change, and all miss a key. */
export function isInCircle(route: Route, others: ReadonlySet<Route>): boolean {
  const reached = new Set([route]);
  for (const each of reached) {
    if (reliesOn(each, route)) return true;
    for (const other of others) if (reliesOn(each, other)) reached.add(other);
  }
  return false;
}

/** An entry of the MySQL listener can depend on any of its rules. */
function servesSameEntries(one: Coverable, other: Coverable): boolean {
  return one.id === other.id || (isShared(one) && isShared(other));
}
