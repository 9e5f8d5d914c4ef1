// What a query says about the rows of its tables. The types refer to each other: a table stands in a nest, a nest has
// facts, and a fact is about a table's column.

import type { Column, Table } from "../../schema/table.ts";
import type { Expression } from "../../sql/syntax.ts";
import type { TestOperator } from "../filter.ts";

/** One appearance of a table in a query. */
export interface TableUse {
  readonly table: Table;
  readonly nest: Nest;
  /** The columns that can affect the result. */
  readonly used: Set<Column>;
}

export interface SourceColumn {
  readonly source: TableUse;
  readonly column: Column;
}

/** A column of a source, or a parameter's name. */
export type Term = SourceColumn | string;

export type Equality = readonly [Term, Term];

/**
 * A group of tables that are joined by inner joins. A row matters to the result only if the equalities of its nest, and
 * of all nests around it, hold. The optional side of an outer join is a nest of its own, because its ON condition does
 * not filter the rows of the other side.
 */
export interface Nest {
  readonly around: Nest | undefined;
  readonly equalities: Equality[];
  /** What its conditions say beside those equalities, and those again. */
  readonly facts: Fact[];
}

export type Literal = Extract<Expression, { kind: "literal" }>;

/** A parameter as a condition uses it. `encoding` names the function that turns its text into a column's bytes. */
export interface ParamUse {
  readonly name: string;
  readonly encoding?: "hex" | "uuid" | "swapped-uuid";
}

/** A column that is compared with a constant, or tested for NULL. */
export interface ConstantFact {
  readonly kind: "constant";
  readonly on: SourceColumn;
  readonly operator: TestOperator;
  readonly literal?: Pick<Literal, "type" | "text">;
}

/** A column that a parameter fixes or bounds. Whether a bound itself is included is not kept. */
export interface ParamFact {
  readonly kind: "param";
  readonly on: SourceColumn;
  /** Whether it is `DATE(column)` that is compared. */
  readonly byDate: boolean;
  readonly relation: "equals" | "from" | "to";
  readonly param: ParamUse;
}

/** An `and` of no facts says nothing. */
export interface FactGroup {
  readonly kind: "and" | "or";
  readonly facts: readonly Fact[];
  /** Set for IN and BETWEEN. MySQL finds one type in which to compare all their operands, and it need not be the column's. */
  readonly inOneType?: true;
}

/** There is no NOT, since it is moved into the comparisons. */
export type Fact = ConstantFact | ParamFact | FactGroup;
