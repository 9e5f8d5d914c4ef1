import { isAggregate } from "../../sql/functions.ts";
import { type Block, type Expression, lastPart, type Name, type SelectItem } from "../../sql/syntax.ts";
import { clausesOf, descend } from "../../sql/walk.ts";
import {
  type Field,
  mayBelongTo,
  opaqueField,
  rangesOf,
  resolve,
  type Scope,
  sameName,
  useAll,
  withoutOrigin,
} from "./scope.ts";

/** The columns that a query offers to the one around it. */
export interface Output {
  readonly fields: readonly Field[];
  /** Whether the fields are certainly in the order of the result's columns. */
  readonly ordered: boolean;
}

export interface SelectList extends Output {
  /** The items that are not simply a column of the block's own tables, such as calls and subqueries. */
  readonly computed: readonly Extract<SelectItem, { kind: "value" }>[];
}

/** Inside opaque text, these words show that a row of the result depends on other rows. */
const ACROSS_ROWS = /^(OVER|ROWNUM|ROLLUP|CUBE|GROUPING)$/i;

/** Works out the fields that a SELECT returns, and which table column is behind each. */
export function readSelectList(block: Block, scope: Scope): SelectList {
  const own: Scope = { ranges: scope.ranges, fields: scope.fields };
  const computed: SelectList["computed"][number][] = [];
  const fields = block.items.flatMap((item): readonly Field[] => {
    if (item.kind === "star") return expandStar(item.table, own);
    const column = item.value.kind === "column" ? item.value.name : undefined;
    const name = item.alias ?? (column && lastPart(column));
    const field = column && resolve(own, column);
    if (!field) computed.push(item);
    return [field ? { ...field, name: knownName(name) } : opaqueField(knownName(name))];
  });

  // These clauses can depend on a selected column without naming it, as by its alias or its number. So all count.
  const { distinct, groupBy, having, windows, orderBy } = block;
  if (distinct || groupBy.length > 0 || having || windows || orderBy.length > 0) useAll(fields);
  const allowsPushdown = pushdownTest(block, own, fields);
  return {
    fields: fields.map((field) => (allowsPushdown(field) ? field : withoutOrigin(field))),
    ordered: block.items.every(({ kind }) => kind !== "star"),
    computed,
  };
}

/** Returns the name only if MySQL keeps it as it is written. MySQL trims an alias, and replaces one that is empty. */
function knownName(name: string | undefined): string | undefined {
  return name && name === name.trim() ? name : undefined;
}

/**
 * Lists the fields that `*` or `table.*` selects. An invisible column loses its origin: `*` leaves it out, so its name
 * may then mean a column of an enclosing query.
 */
function expandStar(table: Name, scope: Scope): Field[] {
  const fields = table.length === 0 ? scope.fields : rangesOf(scope, table).flatMap((range) => range.fields);
  return fields.map((field) => (field.origin?.column.invisible ? withoutOrigin(field) : field));
}

/**
 * Returns a test for the fields through which an outer condition can be pushed down: those for which filtering the
 * block's result is the same as filtering the rows that it reads.
 */
function pushdownTest(block: Block, scope: Scope, fields: readonly Field[]): (field: Field) => boolean {
  const clauses = clausesOf(block);
  if (block.limit || block.rollup || [...descend(clauses, "enter")].some(looksAcrossRows)) return () => false;
  if (block.groupBy.length === 0) {
    const collapses = hasOwnAggregate(clauses, scope);
    return () => !collapses;
  }
  const groups = block.groupBy.flatMap(({ value, direction }) => {
    if (value.kind !== "column" || direction) return [];
    const origin = resolve(scope, value.name)?.origin;
    const shadows = (field: Field): boolean =>
      value.name.length === 1 && sameName(field.name, lastPart(value.name)) && field.origin !== origin;
    return origin && !fields.some(shadows) ? [origin] : [];
  });
  return ({ origin }) => origin !== undefined && groups.includes(origin);
}

function looksAcrossRows(node: Expression): boolean {
  if (node.kind === "call" && node.window) return true;
  return (node.kind === "call" || node.kind === "column") && ACROSS_ROWS.test(node.name.join("."));
}

/** Whether the block aggregates its rows. An aggregate in a subquery counts if it reads this block's columns. */
function hasOwnAggregate(clauses: readonly Expression[], scope: Scope): boolean {
  const readsOwn = (args: readonly Expression[]): boolean =>
    [...descend(args, "enter")].some((node) => node.kind === "column" && mayBelongTo(scope, node.name));
  return (
    [...descend(clauses)].some(isAggregate) ||
    [...descend(clauses, "enter")].some((node) => isAggregate(node) && readsOwn(node.args))
  );
}

/**
 * Gives the fields the names of a column list, such as a view's. If they cannot be paired with the names for certain,
 * all of them count as used and the results are opaque.
 */
export function renamed({ fields, ordered }: Output, names: readonly string[] | undefined): readonly Field[] {
  if (!names) return fields;
  if (ordered && fields.length === names.length) return fields.map((field, at) => ({ ...field, name: names[at] }));
  useAll(fields);
  return names.map(opaqueField);
}
