import type { Catalog, Column, Relation, TableName, ValueType } from "../../schema/table.ts";
import { parseStatement } from "../../sql/parse-query.ts";
import { type Block, type QueryBody, Unreadable } from "../../sql/syntax.ts";
import type { Binding } from "../binding.ts";
import type { Exact, Lookup } from "../definition.ts";
import type { SourceColumn, TableUse } from "./facts.ts";
import { QueryInventory } from "./inventory.ts";
import { Paths } from "./paths.ts";
import type { Way } from "./relevance.ts";
import { relevanceOf, UNBOUNDED } from "./relevance.ts";
import { useAll } from "./scope.ts";
import { StatementReader } from "./statement-reader.ts";

/** The type of a parameter that is used only in LIMIT or OFFSET. */
const ROW_COUNT_TYPE: ValueType = { kind: "integer", bits: 32, unsigned: true };

/** One appearance of a table in a query, and how its rows lead to keys. A table joined to itself appears twice. */
export interface Appearance extends Binding {
  /** Whether it stands inside a derived table or a view, or on the optional side of an outer join. */
  readonly optional: boolean;
  /**
   * The columns of this table that the query tests for equality with a parameter, even if only inside an OR or an IN.
   */
  readonly equated: readonly { readonly param: string; readonly column: Column }[];
  readonly ways: readonly Way[];
  /** How its rows lead to the values of the columns that the bounds of its ways are on. */
  readonly reach: (terms: readonly SourceColumn[]) => Exact | Lookup;
}

/** What a query depends on and how changed rows lead to its keys, as worked out from its text and the schema. */
export interface Analysis {
  readonly bindings: readonly Appearance[];
  /** The query's only SELECT. It is undefined if there are more, as in a subquery, a UNION or a view. */
  readonly onlyBlock: Block | undefined;
  readonly relations: readonly Relation[];
  /** The tables that the query names but that do not exist, or that this user may not see. */
  readonly missing: readonly TableName[];
  /** The type of each parameter for which the query implies one. */
  readonly types: ReadonlyMap<string, ValueType>;
  /** The parameters that are never tested for equality with a column, such as a page size or a lower bound. */
  readonly loose: ReadonlySet<string>;
  /**
   * What the query uses that can change with no write, such as `NOW()`. Each continues the sentence "The query uses ...".
   * With an `obscurity` there may be more.
   */
  readonly volatile: readonly string[];
  /** Why the query may read tables that are not in `bindings`, if it may. It continues the sentence "The query ...". */
  readonly obscurity: string | undefined;
}

/**
 * Analyses a query that MySQL has already accepted. `params` are the names of the parameters that it uses, and `lists`
 * those among them that stand for several values.
 */
export async function analyse(
  query: string,
  params: readonly string[],
  lists: readonly string[],
  catalog: Catalog,
): Promise<Analysis> {
  const inventory = new QueryInventory(lists);
  let body: QueryBody | undefined;
  try {
    const statement = parseStatement(query, catalog.dialect);
    body = statement.query;
    const output = await new StatementReader(statement, inventory, catalog).read();
    useAll(output.fields);
  } catch (error) {
    if (!(error instanceof Unreadable)) throw error;
    inventory.obscurities.add(error.message);
  }
  const [obscurity] = inventory.obscurities;
  const types = typesOf(inventory, params);
  const equated = new Set(inventory.compared.filter(({ equates }) => equates).map(({ param }) => param));
  const padsChars = catalog.settings.sql_mode.includes("PAD_CHAR_TO_FULL_LENGTH");
  const mayDiffer = (column: Column): boolean =>
    mayDifferFromBinlog(query, column) || (padsChars && column.dataType === "char");
  return {
    bindings: inventory.sources.map((source) => ({
      ...bind(source, params, types, inventory, mayDiffer),
      optional: source.nest.around !== undefined,
      equated: inventory.compared.filter((comparison) => comparison.equates && comparison.source === source),
    })),
    onlyBlock: inventory.blocks === 1 ? blockOf(body) : undefined,
    relations: [...inventory.relations],
    missing: inventory.missing,
    types,
    loose: new Set(params.filter((param) => !equated.has(param) && (!obscurity || types.has(param)))),
    volatile: [...inventory.volatile],
    obscurity,
  };
}

/** Looks through the parentheses around a whole query. */
function blockOf(body: QueryBody | undefined): Block | undefined {
  if (body?.kind === "query") return blockOf(body.body);
  return body?.kind === "block" ? body : undefined;
}

/** A parameter has the type of a column that it equals, or else of one that it is compared with; the widest wins. */
function typesOf({ compared, counts }: QueryInventory, params: readonly string[]): Map<string, ValueType> {
  const types = new Map<string, ValueType>();
  const byParam = new Map(params.map((param): [string, typeof compared] => [param, []]));
  for (const comparison of compared) byParam.get(comparison.param)?.push(comparison);
  for (const param of params) {
    const all = byParam.get(param) ?? [];
    const equal = all.filter(({ equates }) => equates);
    const [first, ...others] = (equal.length > 0 ? equal : all).map(({ column }) => column.type);
    if (first) types.set(param, others.reduce(wider, first));
    else if (counts.has(param)) types.set(param, ROW_COUNT_TYPE);
  }
  return types;
}

function wider(a: ValueType, b: ValueType): ValueType {
  return a.kind === "integer" && b.kind === "integer" && b.bits > a.bits ? b : a;
}

function bind(
  source: TableUse,
  names: readonly string[],
  types: ReadonlyMap<string, ValueType>,
  { ranks }: Pick<QueryInventory, "ranks">,
  mayDiffer: (column: Column) => boolean,
): Binding & Pick<Appearance, "ways" | "reach"> {
  const { table } = source;
  const used = table.columns.filter((column) => source.used.has(column));
  // The columns that a generated column is computed from are not known here, so then any column may matter.
  const columns = used.some((column) => column.generated) ? undefined : used;
  const params = new Map<string, Column>();
  const paths = new Paths(source, types);
  const common = { table, params, columns, when: [], reach: (terms: readonly SourceColumn[]) => paths.reach(terms) };
  if (ranks) return { ...common, ways: [UNBOUNDED], flushes: true, why: "MATCH scores each row against all others." };

  for (const name of names) {
    const column = paths.columnFor(name);
    if (column) params.set(name, column);
  }
  return {
    ...common,
    ...relevanceOf({ source, paths, types, mayDiffer }),
    lookup: (wanted) => paths.lookup(wanted),
    why: paths.obstacle,
  };
}

/** Whether the query may see another value in the column than the binlog has. A hint can give it a zone of its own. */
export function mayDifferFromBinlog(query: string, { perSession, dataType }: Column): boolean {
  return perSession === true || (dataType === "timestamp" && /SET_VAR\s*\(\s*time_zone/i.test(query));
}
