import type { Relation, TableName } from "../../schema/table.ts";
import type { SourceColumn, TableUse } from "./facts.ts";

/** The tables, comparisons and hazards of a query. `StatementReader` adds to them as it walks the query and its views. */
export class QueryInventory {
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
