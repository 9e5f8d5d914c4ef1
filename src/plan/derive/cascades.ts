import type { Column, ForeignKey } from "../../schema/table.ts";
import { type Catalog, displayName, findColumn, type Table, type TableName, tableId } from "../../schema/table.ts";
import type { Exact, Flush, Rule } from "../definition.ts";

/** A change to a table that concerns the cache. An update with no `columns` stands for an update of any column. */
type Concern =
  { readonly operation: "delete" } | { readonly operation: "update"; readonly columns?: readonly string[] };

export const CASCADE_FLUSH: Flush = { kind: "flush", reason: "cascade" };

export interface Cascades {
  readonly rules: Rule[];
  /** The parent tables that the user may not read. Any change to one of them flushes the cache. */
  readonly unreadable: TableName[];
}

/**
 * Finds the rules that foreign keys call for. Before MySQL 9.6, the rows that a foreign key deletes or updates are not
 * in the binlog. So the change that starts such a cascade, however many tables away, must invalidate for them. It can do
 * so exactly if the foreign key has all the columns that hold the key, and `sharesValues` says so of each pair. Otherwise
 * it flushes.
 */
export async function findCascades(
  rules: readonly Rule[],
  catalog: Catalog,
  sharesValues: (child: Column, parent: Column) => boolean,
): Promise<Cascades> {
  const cascades: Cascades = { rules: [], unreadable: [] };
  const seen = new Set<string>();

  /** Adds a rule for each change to a parent table that can cause this change to `child`. */
  async function visitParents({ table: child, target }: Rule, concern: Concern, watched: Table): Promise<void> {
    for (const key of child.foreignKeys) {
      const concernsKey =
        concern.operation === "update" &&
        (!concern.columns || concern.columns.some((name) => key.columns.some((own) => sameName(own, name))));
      // Deleting the parent deletes the child under CASCADE, and updates it under SET NULL or SET DEFAULT.
      const causedByDelete =
        concern.operation === "delete" ? key.onDelete === "cascade" : concernsKey && key.onDelete === "set";
      if (causedByDelete) await add(key, target, { operation: "delete" }, watched);
      if (concernsKey && key.onUpdate !== "none") {
        await add(key, target, { operation: "update", columns: key.parentColumns }, watched);
      }
    }
  }

  async function add(key: ForeignKey, ofChild: Rule["target"], concern: Concern, watched: Table): Promise<void> {
    const relation = await catalog.relation(key.parent);
    const table = relation?.kind === "table" ? relation : undefined;
    const target = (table && targetInParent(ofChild, key, table, sharesValues)) ?? CASCADE_FLUSH;
    const id = JSON.stringify([tableId(key.parent), concern, target]);
    if (seen.has(id)) return;
    seen.add(id);
    if (!table) {
      cascades.unreadable.push(key.parent);
      return;
    }
    const names = concern.operation === "update" ? concern.columns : undefined;
    const rule: Rule = {
      table,
      target,
      why: `${names ? `An update of ${names.join(", ")}` : "A delete"} cascades to ${displayName(watched)}, unseen by the binlog.`,
      operations: [concern.operation],
      columns: names?.flatMap((column) => findColumn(table, column) ?? []),
      when: [],
    };
    cascades.rules.push(rule);
    await visitParents(rule, concern, watched);
  }

  for (const rule of rules) {
    const { table, columns } = rule;
    // A generated column may be computed from a foreign key's column, so then an update of any column counts.
    const names = columns?.some((column) => column.generated) ? undefined : columns?.map((column) => column.name);
    await visitParents(rule, { operation: "delete" }, table);
    await visitParents(rule, { operation: "update", columns: names }, table);
  }
  return cascades;
}

/** The same keys, read from the parent's row. Undefined unless all the rows that refer to it have one key. */
function targetInParent(
  target: Rule["target"],
  key: ForeignKey,
  parent: Table,
  sharesValues: (child: Column, parent: Column) => boolean,
): Exact | undefined {
  if (target.kind !== "exact" || (target.columns.length === 0 && target.guard === undefined)) return undefined;
  const columns = target.columns.map((column) => {
    const name = key.parentColumns[key.columns.findIndex((own) => sameName(own, column.name))];
    const referred = name === undefined ? undefined : findColumn(parent, name);
    return referred && sharesValues(column, referred) ? referred : undefined;
  });
  return columns.every((column) => column !== undefined) ? { kind: "exact", columns, guard: target.guard } : undefined;
}

function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}
