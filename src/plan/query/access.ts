// Works out whether indexes lead from a lookup's inputs to every table that it reads. It goes by the query's conditions
// and not by EXPLAIN, whose plan depends on how many rows the tables have today.

import type { Catalog, Column, Table, ValueType } from "../../schema/table.ts";
import { parseStatement } from "../../sql/parse-query.ts";
import { Unreadable } from "../../sql/syntax.ts";
import { keyword, mayBeName, type Token, tokenizeAs } from "../../sql/tokens.ts";
import type { Lookup } from "../definition.ts";
import type { SourceColumn, TableUse, Term } from "./facts.ts";
import { QueryInventory } from "./inventory.ts";
import { StatementReader } from "./statement-reader.ts";

/** The names of an index's columns, in order and in lower case. A part that is an expression has none. */
export type Index = readonly (string | undefined)[];

/** A table that a lookup reads whole. An index on `columns` would prevent that. They are empty if none is known to. */
export interface Scan {
  readonly table: Table;
  readonly columns: readonly Column[];
}

export type Access =
  | { readonly kind: "indexed" }
  | { readonly kind: "scans"; readonly scans: readonly Scan[] }
  /** The lookup has something that cannot be followed, such as a stored function. */
  | { readonly kind: "unknown" };

export async function accessOf(
  lookup: Lookup,
  catalog: Catalog,
  indexesOf: (table: Table) => Promise<readonly Index[]>,
): Promise<Access> {
  const tokens = [...tokenizeAs(catalog.dialect, lookup.sql)];
  const inventory = new QueryInventory([]);
  try {
    const statement = parseStatement(withNamedInputs(lookup.sql, tokens), catalog.dialect);
    await new StatementReader(statement, inventory, catalog).read();
  } catch (error) {
    if (error instanceof Unreadable) return { kind: "unknown" };
    throw error;
  }
  if (inventory.obscurities.size > 0 || inventory.missing.length > 0) return { kind: "unknown" };

  const indexes = new Map<Table, readonly Index[]>();
  for (const { table } of inventory.sources) indexes.set(table, await indexesOf(table));
  const inputs = new Map(lookup.inputs.map(({ type }, index) => [inputName(index), type]));
  const scans = new JoinOrder(inventory, inputs, indexes, namesWithConstants(tokens)).findScans();

  // A table with no plain condition may still be reached through a subquery, or by an index on an expression.
  const certain = scans.filter(
    ({ table, columns }) =>
      columns.length > 0 || (inventory.blocks === 1 && !indexes.get(table)?.flat().includes(undefined)),
  );
  if (certain.length > 0) return { kind: "scans", scans: certain };
  return { kind: scans.length > 0 ? "unknown" : "indexed" };
}

function inputName(index: number): string {
  return `input${index}`;
}

/** Puts a parameter in place of each `?`, which the parser does not take. */
function withNamedInputs(sql: string, tokens: readonly Token[]): string {
  const marks = tokens.filter((token) => keyword(token) === "?");
  return marks.reduceRight(
    (text, { start, end }, n) => `${text.slice(0, start)}:${inputName(n)} ${text.slice(end)}`,
    sql,
  );
}

/** Lists the names in conditions such as `kind = 'post'`. An index may have those columns before the one that counts. */
function namesWithConstants(tokens: readonly Token[]): Set<string> {
  const names = tokens.filter((token, at) => {
    const [operator, value] = [keyword(tokens[at + 1]), tokens[at + 2]];
    const isConstant =
      value?.kind === "string" || value?.kind === "number" || /^(NULL|TRUE|FALSE)$/.test(keyword(value));
    return mayBeName(token) && (operator === "=" || operator === "IS") && isConstant;
  });
  return new Set(names.map(({ text }) => text.toLowerCase()));
}

/** Visits a query's tables as a join would: each by an index, with values from the inputs or from earlier tables. */
class JoinOrder {
  readonly #inventory: QueryInventory;
  readonly #inputs: ReadonlyMap<string, ValueType>;
  readonly #indexes: ReadonlyMap<Table, readonly Index[]>;
  readonly #constants: ReadonlySet<string>;
  readonly #unvisited: Set<TableUse>;

  constructor(
    inventory: QueryInventory,
    inputs: ReadonlyMap<string, ValueType>,
    indexes: ReadonlyMap<Table, readonly Index[]>,
    constants: ReadonlySet<string>,
  ) {
    this.#inventory = inventory;
    this.#inputs = inputs;
    this.#indexes = indexes;
    this.#constants = constants;
    this.#unvisited = new Set(inventory.sources);
  }

  findScans(): Scan[] {
    const scans: Scan[] = [];
    while (this.#unvisited.size > 0) {
      const known = this.#knownColumns();
      const choices = [...this.#unvisited].map((source) => ({ source, scans: this.#scansOf(source, known) }));
      // Take a table that has its index, or else one that could have one. That may open the way to the others.
      const next =
        choices.find((choice) => choice.scans.length === 0) ??
        choices.find((choice) => choice.scans.every(({ columns }) => columns.length > 0)) ??
        choices[0];
      if (!next) break;
      scans.push(...next.scans);
      this.#unvisited.delete(next.source);
    }
    return scans;
  }

  /** The columns of unvisited tables that a chain of equalities ties to an input, or to a visited table. */
  #knownColumns(): SourceColumn[] {
    const nests = new Set(this.#inventory.sources.map(({ nest }) => nest));
    const equalities = [...nests].flatMap((nest) => nest.equalities);
    const isOpen = (term: Term): term is SourceColumn => typeof term !== "string" && this.#unvisited.has(term.source);
    const known = new Set(equalities.flat().filter((term): boolean => !isOpen(term)));
    // The loop also visits the terms that it adds.
    for (const term of known) {
      for (const [a, b] of equalities.filter((equality) => equality.includes(term))) {
        const other = a === term ? b : a;
        if (isOpen(other) && this.#canSeek(other.column, term)) known.add(other);
      }
    }
    return [...known].filter(isOpen);
  }

  /** MySQL cannot search an index on text for a number, because many texts equal one number. */
  #canSeek({ type, dataType }: Column, value: Term): boolean {
    const valueType = typeof value === "string" ? this.#inputs.get(value) : value.column.type;
    const isNumber = valueType?.kind === "integer" || valueType?.kind === "decimal";
    return dataType !== "json" && !(isNumber && (type.kind === "text" || type.kind === "binary"));
  }

  /** Gives nothing if the table can be read by an index now. */
  #scansOf(source: TableUse, known: readonly SourceColumn[]): Scan[] {
    const { table } = source;
    const columnsIn = (terms: readonly SourceColumn[]): Column[] => [
      ...new Set(terms.filter((term) => term.source === source).map(({ column }) => column)),
    ];
    const compared = this.#inventory.compared.filter(({ column, param }) => this.#canSeek(column, param));
    const equal = columnsIn(known);
    const bounded = columnsIn(compared.filter(({ equates }) => !equates));
    // These are the branches of an OR or an IN. Each needs an index of its own.
    const alternatives = columnsIn(compared.filter(({ equates }) => equates)).filter((each) => !equal.includes(each));
    const unindexed = alternatives.filter((column) => !this.#hasIndex(table, [column]));

    if (this.#hasIndex(table, [...equal, ...bounded]) || (alternatives.length > 0 && unindexed.length === 0)) return [];
    if (equal.length > 0) return [{ table, columns: equal }];
    if (unindexed.length > 0) return unindexed.map((column) => ({ table, columns: [column] }));
    return [{ table, columns: bounded.slice(0, 1) }];
  }

  /** Whether an index starts with one of the columns, perhaps after some that are compared with a constant. */
  #hasIndex(table: Table, columns: readonly Column[]): boolean {
    const wanted = new Set<string | undefined>(columns.map(({ name }) => name.toLowerCase()));
    return (this.#indexes.get(table) ?? []).some((index) =>
      wanted.has(index.find((name) => name === undefined || wanted.has(name) || !this.#constants.has(name))),
    );
  }
}
