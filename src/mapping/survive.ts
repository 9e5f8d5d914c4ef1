import { type Coverable, type Definition, isShared, type Rule } from "../plan/definition.ts";
import { withColumns } from "../plan/filter.ts";
import { ANY_DATABASE } from "../schema/change.ts";
import type { AddedColumn, HarmlessAlter } from "../schema/statements/harmless-alter.ts";
import { type Column, findColumn, type Table, tableId } from "../schema/table.ts";
import { foldName } from "../sql/words.ts";

/** The layout of a definition that has followed an ADD COLUMN, until the schema is read again. */
export const UNREAD_LAYOUT = "-";
/** The data type of such a column. No rule uses it, so only its place matters. */
export const UNREAD_TYPE = "";

/**
 * The definition as it stands right after the DDL, or undefined if its results may have changed. It is worked out here
 * and not read from MySQL, because the rows that follow in the binlog have this layout, whatever the table has by now.
 */
export function survive(definition: Coverable, { table, added, words }: HarmlessAlter): Definition | undefined {
  // The listener stores the columns' flags with each reply, and even an index changes those.
  if (isShared(definition)) return undefined;
  const own = definition.words;
  // Without all of its SQL, nothing tells which columns a cache uses. An index changes what none of them holds.
  if (own ? words.some((word) => own.has(foldName(word))) : added.length > 0) return undefined;
  if (added.length === 0) return definition;
  if (table.database === ANY_DATABASE) return undefined;

  const id = tableId(table);
  const rules = definition.rules.map((rule) => (tableId(rule.table) === id ? widen(rule, added) : rule));
  if (!rules.every((rule) => rule !== undefined)) return undefined;
  const unchanged = rules.every((rule, index) => rule === definition.rules[index]);
  return unchanged ? definition : { ...definition, rules, layout: UNREAD_LAYOUT };
}

/** Whether `read`, which is from the schema, is the definition that `held` stands for. */
export function confirms(read: Coverable, held: Coverable): boolean {
  if (read.id !== held.id) return false;
  if (held.layout !== UNREAD_LAYOUT) return read.layout === held.layout;
  const columnsOf = ({ columns }: Table): string => JSON.stringify(columns.map(({ name }) => name));
  const tables = new Map(read.rules.map(({ table }) => [tableId(table), columnsOf(table)]));
  return held.rules.every(({ table }) => tables.get(tableId(table)) === columnsOf(table));
}

function widen(rule: Rule, added: readonly AddedColumn[]): Rule | undefined {
  // A table that was read after the DDL has the columns already.
  const present = added.filter(({ name }) => findColumn(rule.table, name));
  if (present.length > 0) return present.length === added.length ? rule : undefined;

  const list = [...rule.table.columns];
  for (const { name, place } of added) {
    const at = indexOfPlace(list, place);
    if (at === undefined) return undefined;
    const type = { kind: "opaque", why: "is new" } as const;
    list.splice(at, 0, { name, index: at, dataType: UNREAD_TYPE, columnType: UNREAD_TYPE, type, generated: false });
  }
  const table = { ...rule.table, columns: list.map((column, index) => ({ ...column, index })) };
  const moved = (column: Column): Column => findColumn(table, column.name) as Column;
  return {
    ...rule,
    table,
    target: moveTarget(rule.target, moved),
    columns: rule.columns?.map(moved),
    filter: rule.filter && withColumns(rule.filter, moved),
    when: rule.when.map((condition) => ({ ...condition, column: moved(condition.column) })),
  };
}

function indexOfPlace(columns: readonly Column[], place: AddedColumn["place"]): number | undefined {
  if (place === "first") return 0;
  if (place === "last") return columns.length;
  const before = columns.findIndex(({ name }) => name.toLowerCase() === place.after.toLowerCase());
  return before < 0 ? undefined : before + 1;
}

function moveTarget(target: Rule["target"], moved: (column: Column) => Column): Rule["target"] {
  if (target.kind === "exact")
    return { ...target, columns: target.columns.map(moved), narrowedBy: target.narrowedBy && moved(target.narrowedBy) };
  return target.kind === "lookup" ? { ...target, inputs: target.inputs.map(moved) } : target;
}
