import { type Column, comparesAlike, type ValueType } from "../../schema/table.ts";
import { quoteName } from "../../sql/tokens.ts";
import type { Exact, Lookup } from "../definition.ts";
import type { Nest, SourceColumn, TableUse, Term } from "./facts.ts";

/** An equivalence class: columns and parameters that the query's conditions make equal to each other. */
type EqualTerms = Set<Term>;

/**
 * Works out how a changed row of one table leads to the query's parameters, by following the query's equalities. In
 * `a.id = b.a_id AND a.id = :id`, a row of `b` holds `:id` in its column `a_id`. A parameter that the row does not hold
 * may still be found by a lookup in the tables that it joins.
 */
export class Paths {
  /** A sentence that says why an equality on one of the table's columns could not be followed, if there is one. */
  readonly obstacle: string | undefined;
  readonly #start: TableUse;
  readonly #classes = new Map<Term, EqualTerms>();
  /** For each class that the row leads to, the column nearest to the row from which the class's value can be read. */
  readonly #providers = new Map<EqualTerms, SourceColumn>();
  /** The tables that equalities lead to from the row, its own included. */
  readonly #reached = new Set<TableUse>();

  constructor(start: TableUse, types: ReadonlyMap<string, ValueType>) {
    this.#start = start;
    const typeOf = (term: Term): ValueType | undefined =>
      typeof term === "string" ? types.get(term) : term.column.type;
    for (const [a, b] of nestsOf(start).flatMap((nest) => nest.equalities)) {
      const typeA = typeOf(a);
      const typeB = typeOf(b);
      if (typeA && typeB && comparesAlike(typeA, typeB)) this.#merge(a, b);
      else if ([a, b].some((term) => isColumn(term) && term.source === start)) this.obstacle ??= describeObstacle(a, b);
    }
    // Visit the joined tables breadth first, so that a lookup joins as few as it can. The loop also visits the tables
    // that it adds to the set.
    const reached = this.#reached.add(start);
    for (const source of reached) {
      for (const term of this.#columnsOf(source)) {
        const equals = this.#classOf(term);
        if (!this.#providers.has(equals)) this.#providers.set(equals, term);
        for (const other of equals) if (isColumn(other)) reached.add(other.source);
      }
    }
  }

  /** Finds the column of `source` that equals the parameter. By default `source` is the table of the changed row. */
  columnFor(param: string, source = this.#start): Column | undefined {
    for (const term of this.#classOf(param)) if (isColumn(term) && term.source === source) return term.column;
    return undefined;
  }

  /**
   * Builds a SELECT that finds the parameters' values from a changed row. Returns undefined if the row does not lead to
   * all of them.
   */
  lookup(params: readonly string[]): Lookup | undefined {
    const wanted = params.flatMap((name) => {
      const provider = this.#providers.get(this.#classOf(name));
      return provider ? [{ name, ...provider }] : [];
    });
    if (wanted.length < params.length) return undefined;
    return this.#select(wanted, (source) => params.every((param) => this.columnFor(param, source)));
  }

  /** The column nearest to the row that has the value of this one. Undefined if the row does not lead to its table. */
  providerOf(term: SourceColumn): SourceColumn | undefined {
    return this.#providers.get(this.#classOf(term)) ?? (this.#reached.has(term.source) ? term : undefined);
  }

  /** Says how a changed row leads to the values of these columns, each of which has a provider. */
  reach(terms: readonly SourceColumn[]): Exact | Lookup {
    const wanted = terms.map((term, index) => ({ name: String(index), ...(this.providerOf(term) as SourceColumn) }));
    if (wanted.some(({ source }) => source !== this.#start)) return this.#select(wanted, () => false);
    return { kind: "exact", columns: wanted.map(({ column }) => column) };
  }

  /** `holdsKey` tells the tables whose own rows give the whole key. */
  #select(wanted: readonly (SourceColumn & { name: string })[], holdsKey: (source: TableUse) => boolean): Lookup {
    // The SELECT finds the parameters that other tables hold. Those that the row itself holds are carried past it.
    const found = wanted.filter(({ source }) => source !== this.#start);
    const carried = wanted.filter(({ source }) => source === this.#start);

    const joined = new Set(found.map(({ source }) => source));
    const print = ({ source, column }: SourceColumn): string =>
      `t${[...joined].indexOf(source)}.${quoteName(column.name)}`;
    const inputs: Column[] = [];
    const conditions: string[] = [];
    // A table that lies between the row and a joined table is added to `joined`, and then visited by this loop too.
    for (const source of joined) {
      for (const term of this.#columnsOf(source)) {
        const provider = this.#providers.get(this.#classOf(term));
        if (!provider || provider === term) continue;
        if (provider.source === this.#start) inputs.push(provider.column);
        else joined.add(provider.source);
        conditions.push(`${print(term)} = ${provider.source === this.#start ? "?" : print(provider)}`);
      }
    }
    const tables = [...joined].map(({ table }, index) => `${quoteName(table.database, table.name)} AS t${index}`);
    const results = found.map((term) => `${print(term)} AS ${quoteName(term.name)}`);
    return {
      kind: "lookup",
      sql: `SELECT ${results.join(", ")} FROM ${tables.join(", ")} WHERE ${conditions.join(" AND ")}`,
      inputs: [...inputs, ...carried.map(({ column }) => column)],
      carried: carried.map(({ name }) => name),
      via: [...joined]
        .filter((source) => !holdsKey(source))
        .map(({ table: { database, name } }) => ({ database, name })),
    };
  }

  #columnsOf(source: TableUse): SourceColumn[] {
    return [...this.#classes.keys()].filter(isColumn).filter((term) => term.source === source);
  }

  #classOf(term: Term): EqualTerms {
    return this.#classes.get(term) ?? new Set([term]);
  }

  #merge(a: Term, b: Term): void {
    // The order of a class's columns decides which of them a rule uses. A new parameter has no bearing on that order.
    const [kept, added] = isColumn(a) || this.#classes.has(a) ? [a, b] : [b, a];
    const [merged, others] = [this.#classOf(kept), this.#classOf(added)];
    this.#classes.set(kept, merged);
    if (merged === others) return;
    for (const term of others) this.#classes.set(term, merged.add(term));
  }
}

function isColumn(term: Term): term is SourceColumn {
  return typeof term !== "string";
}

/**
 * Collects the nests whose conditions hold whenever a row of `start` affects the result: its own, and those
 * around it. NULL equals nothing, so a table that one of their equalities names has a matching row even on the optional side of an
 * outer join. The conditions of that table's nest therefore hold as well.
 */
export function nestsOf(start: TableUse): Nest[] {
  const nests = new Set<Nest>([start.nest]);
  for (const { around, equalities } of nests) {
    if (around) nests.add(around);
    for (const { source } of equalities.flat().filter(isColumn)) nests.add(source.nest);
  }
  return [...nests];
}

function describeObstacle(a: Term, b: Term): string {
  for (const { column } of [a, b].filter(isColumn)) {
    if (column.type.kind === "opaque") return `The column ${column.name} ${column.type.why}.`;
  }
  const names = [a, b].map((term) => (isColumn(term) ? `${term.source.table.name}.${term.column.name}` : `:${term}`));
  return `${names.join(" and ")} differ in type or collation.`;
}
