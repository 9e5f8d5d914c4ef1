import type { Cell, Image } from "../schema/change.ts";
import { compareValues, isOrdered } from "../schema/order.ts";
import type { Column, ValueType } from "../schema/table.ts";

export type TestOperator = "=" | "<>" | "<" | "<=" | ">" | ">=" | "null" | "not-null";

/** Compares a column with a constant, given as its canonical text. */
export interface Test {
  readonly kind: "test";
  readonly column: Column;
  readonly operator: TestOperator;
  readonly value: string;
}

/** A condition on one row. Where a filter may be undefined, that stands for one that every row passes. */
export type Filter = Test | { readonly kind: "and" | "or"; readonly filters: readonly Filter[] };

export type TextType = Extract<ValueType, { kind: "text" }>;

/** Whether two different texts may be equal under a collation. Only MySQL can tell. */
export type MayEqual = (type: TextType, one: string, other: string) => boolean;

export function allOf(all: readonly (Filter | undefined)[]): Filter | undefined {
  const filters = all.filter((filter) => filter !== undefined);
  return filters.length > 1 ? { kind: "and", filters } : filters[0];
}

export function anyOf(all: readonly (Filter | undefined)[]): Filter | undefined {
  if (!all.every((filter) => filter !== undefined)) return undefined;
  return all.length > 1 ? { kind: "or", filters: all } : all[0];
}

/** False only if MySQL would certainly not find the filter true. Every test is made, so that `mayEqual` hears of all texts. */
export function mayPass(filter: Filter | undefined, image: Image, mayEqual: MayEqual): boolean {
  if (!filter) return true;
  if (filter.kind === "test") return mayHold(filter, image(filter.column), mayEqual);
  const results = filter.filters.map((each) => mayPass(each, image, mayEqual));
  return filter.kind === "and" ? !results.includes(false) : results.includes(true);
}

function mayHold({ column: { type }, operator, value }: Test, cell: Cell, mayEqual: MayEqual): boolean {
  if (cell === undefined) return true;
  if (cell === null) return operator === "null";
  // MySQL finds a zero date with IS NULL too, and how it compares a date with a zero part depends on the SQL mode.
  if ((type.kind === "date" || type.kind === "datetime") && /^0000|-00/.test(cell)) return true;
  if (operator === "null" || operator === "not-null") return operator === "not-null";
  if (operator === "=" && type.kind === "text") return cell === value || mayEqual(type, cell, value);

  const order = isOrdered(type) ? compareValues(type, cell, value) : Number(cell !== value);
  return { "=": order === 0, "<>": order !== 0, "<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0 }[
    operator
  ];
}

export function withColumns(filter: Filter, replace: (column: Column) => Column): Filter {
  if (filter.kind === "test") return { ...filter, column: replace(filter.column) };
  return { ...filter, filters: filter.filters.map((each) => withColumns(each, replace)) };
}

/** The filter as an operator would write it. */
export function describeFilter(filter: Filter): string {
  if (filter.kind !== "test") {
    const parts = filter.filters.map((each) =>
      each.kind === "test" ? describeFilter(each) : `(${describeFilter(each)})`,
    );
    return parts.join(` ${filter.kind.toUpperCase()} `);
  }
  const { column, operator, value } = filter;
  if (operator === "null" || operator === "not-null")
    return `${column.name} IS ${operator === "null" ? "" : "NOT "}NULL`;
  return `${column.name} ${operator} ${/^-?[\d.]+$/.test(value) ? value : `'${value}'`}`;
}
