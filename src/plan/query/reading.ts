import type { Column, Relation, Table, TableName } from "../../schema/table.ts";
import type { Fact } from "./facts.ts";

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

/** Collects the facts about a query while `StatementReader` walks it and the views that it reads. */
export class Reading {
  readonly sources: TableUse[] = [];
  /** Every table and view that is named. */
  readonly relations = new Set<Relation>();
  readonly missing: TableName[] = [];
  /** The columns that each parameter is compared with. */
  readonly compared: (SourceColumn & { readonly param: string; readonly equates: boolean })[] = [];
  /** The parameters of LIMIT and OFFSET. */
  readonly counts = new Set<string>();
  /** What the query uses that can change with no write. */
  readonly volatile = new Set<string>();
  /** Why there may be tables that are not among the sources. Each continues the sentence "The query ...". */
  readonly obscurities = new Set<string>();
  /** Whether it has a MATCH, whose score for one row depends on all other rows. */
  ranks = false;
  /** How many SELECTs have been read. One in a view or a common table counts at each use. */
  blocks = 0;
  /** The parameters that stand for several values. */
  readonly lists: readonly string[];

  constructor(lists: readonly string[]) {
    this.lists = lists;
  }
}
