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
function reliesOn(one: Route, other: Route): boolean {
  return servesSameEntries(one.definition, other.definition) && one.via.includes(other.from);
}

/** Which of some routes rely on which, at once or by way of the others. */
export class Crossings {
  readonly #reliedOn = new Map<Route, ReadonlySet<Route>>();

  constructor(among: Iterable<Route>) {
    const all = [...new Set(among)];
    for (const route of all) {
      const reached = new Set(all.filter((other) => reliesOn(route, other)));
      for (const each of reached) for (const other of all) if (reliesOn(each, other)) reached.add(other);
      this.#reliedOn.set(route, reached);
    }
  }

  reliedOnBy(route: Route): ReadonlySet<Route> {
    return this.#reliedOn.get(route) ?? new Set();
  }

  /** Each lookup of a circle may see the next one's change, so that all miss a key. */
  isInCircle(route: Route): boolean {
    return this.reliedOnBy(route).has(route);
  }

  relyingOn(some: ReadonlySet<Route>): Route[] {
    return [...this.#reliedOn].flatMap(([route, reached]) => ([...reached].some((one) => some.has(one)) ? route : []));
  }
}

/** An entry of the MySQL listener can depend on any of its rules. */
function servesSameEntries(one: Coverable, other: Coverable): boolean {
  return one.id === other.id || (isShared(one) && isShared(other));
}
