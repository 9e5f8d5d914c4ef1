import type { Column, Table } from "../schema/table.ts";
import type { Condition, Lookup } from "./definition.ts";
import type { Filter } from "./filter.ts";

/**
 * How the rows of one table lead to a cache's parameters. It becomes a `Rule` once it is settled which parameters name
 * an entry.
 */
export interface Binding {
  readonly table: Table;
  /** The column that holds each parameter, where one does. */
  readonly params: ReadonlyMap<string, Column>;
  /** Gives a query for the wanted parameters, if the row can lead to them all. */
  readonly lookup?: (params: readonly string[]) => Lookup | undefined;
  /** Set when a change must flush, whatever the parameters. */
  readonly flushes?: boolean;
  /** Why the row alone may not give the keys. */
  readonly why?: string;
  /** The columns whose updates matter. If it is undefined, all of them do. */
  readonly columns?: readonly Column[];
  readonly when: readonly Condition[];
  readonly filter?: Filter;
}
