import { type CommonTable, type Query, Unreadable } from "../../sql/syntax.ts";
import { sameName } from "./scope.ts";

/** A table of a WITH clause. What its name means depends on where in the statement the name is used. */
export type TableInSight =
  /** The usual case. The table's query is read again at each use, and may itself use the tables in `sees`. */
  | { readonly kind: "defined"; readonly table: CommonTable; readonly sees: readonly TableInSight[] }
  /** The name is used inside the table's own recursive query, where it means the rows found so far. */
  | { readonly kind: "recursion"; readonly table: CommonTable }
  /** The name is used before a WITH RECURSIVE defines it. MariaDB takes it for that table, and MySQL for a real one. */
  | { readonly kind: "later"; readonly table: CommonTable };

/**
 * Lists the common tables that the query's body can use, innermost first. `around` holds those of enclosing queries.
 */
export function tablesInSight({ commonTables, recursive }: Query, around: readonly TableInSight[]): TableInSight[] {
  let earlier = [...around];
  for (const [index, table] of commonTables.entries()) {
    const later = commonTables.slice(index + 1).map((other) => ({ kind: "later", table: other }) as const);
    const sees = recursive ? [{ kind: "recursion", table } as const, ...later, ...earlier] : earlier;
    earlier = [{ kind: "defined", table, sees }, ...earlier];
  }
  return earlier;
}

/** Finds the common table that a name means. Returns undefined if the name is that of a real table. */
export function findCommonTable(
  inSight: readonly TableInSight[],
  name: string,
): Exclude<TableInSight, { kind: "later" }> | undefined {
  const found = inSight.find(({ table }) => sameName(table.name, name));
  if (found && found.table.name !== name) throw new Unreadable(`spells ${found.table.name} in two ways`);
  if (found?.kind === "later") throw new Unreadable(`uses ${name} before its WITH defines it`);
  return found;
}
