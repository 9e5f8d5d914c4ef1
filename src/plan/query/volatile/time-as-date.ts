// Follows the types of a query's values through its scopes, to find a TIME that the server turns into a date.

import type { Column } from "../../../schema/table.ts";
import { constantText } from "../../../sql/functions.ts";
import type { ParsedQuery } from "../../../sql/parse-query.ts";
import {
  type Block,
  type Call,
  type CommonTable,
  type Expression,
  type From,
  lastPart,
  type Name,
  type Query,
  type QueryBody,
} from "../../../sql/syntax.ts";
import { isString, keyword, type Token } from "../../../sql/tokens.ts";
import { childrenOf } from "../../../sql/walk.ts";
import { foldName } from "../scope.ts";
import { commonType, mayBeTime, plusInterval, type Temporal, temporalOf, typeOfCall } from "./temporal.ts";

/** Gives the columns of the table or view that a FROM clause names. */
export type ColumnsOf = (name: Name) => readonly Pick<Column, "name" | "dataType" | "invisible">[];

interface TypedColumn {
  /** The alias of its table. An alias in a select list has none. */
  readonly table?: string;
  /** Undefined if the server makes up the name. */
  readonly name: string | undefined;
  readonly type: Temporal;
  readonly invisible?: boolean;
}

interface Scope {
  /** The columns of each enclosing SELECT, innermost first. */
  readonly levels: readonly (readonly TypedColumn[])[];
  readonly commonTables: ReadonlyMap<string, readonly TypedColumn[]>;
}

/** The type of each item of a row or of a subquery. Any other value has one. */
type Types = readonly Temporal[];

/** The types of the statement's columns, or "time-as-date" if it turns a TIME into a date anywhere. */
export function typesOfStatement(statement: ParsedQuery, columnsOf: ColumnsOf): Types | "time-as-date" {
  const reader = new TypeReader(statement, columnsOf);
  const columns = reader.query(statement.query, { levels: [], commonTables: new Map() });
  return reader.foundTimeAsDate ? "time-as-date" : columns.map(({ type }) => type);
}

class TypeReader {
  foundTimeAsDate = false;
  readonly #statement: ParsedQuery;
  readonly #columnsOf: ColumnsOf;
  readonly #types = new Map<Expression, Types>();
  /** The pieces of each opaque node that could be read as expressions. */
  readonly #pieces = new Map<Expression, Expression[]>();

  constructor(statement: ParsedQuery, columnsOf: ColumnsOf) {
    this.#statement = statement;
    this.#columnsOf = columnsOf;
  }

  /** `recursive` is the common table that this query defines, if the query may read that table itself. */
  query(query: Query, around: Scope, recursive?: CommonTable): readonly TypedColumn[] {
    let scope = around;
    for (const table of query.commonTables)
      scope = withCommonTable(scope, table, this.query(table.query, scope, query.recursive ? table : undefined));
    const columns = this.#body(query.body, scope, recursive);
    for (const { value } of query.orderBy) this.#expression(value, inside(scope, columns));
    return columns;
  }

  #body(body: QueryBody, scope: Scope, recursive?: CommonTable): readonly TypedColumn[] {
    switch (body.kind) {
      case "block":
        return this.#block(body, scope);
      case "query":
        return this.query(body, scope, recursive);
      case "values": {
        const type = this.#expression(body.rows, scope);
        const rows = this.#pieces.get(body.rows)?.map((row) => this.#typesOf(row)) ?? [[type]];
        return this.#unify(rows).map((each) => ({ name: undefined, type: each }));
      }
      case "set": {
        const left = this.#body(body.left, scope, recursive);
        // A recursive table takes its types from the SELECTs before the one that reads it.
        const right = this.#body(body.right, recursive ? withCommonTable(scope, recursive, left) : scope);
        const types = this.#unify([left, right].map((columns) => columns.map(({ type }) => type)));
        return left.map((column, at) => ({ ...column, type: types[at] ?? "other" }));
      }
    }
  }

  #block(block: Block, around: Scope): TypedColumn[] {
    const { all, starred } = block.from ? this.#from(block.from, around) : { all: [], starred: [] };
    const scope = inside(around, all);
    if (block.where) this.#expression(block.where, scope);
    const selected: TypedColumn[] = [];
    for (const item of block.items) {
      if (item.kind === "star") {
        const columns = item.table.length === 0 ? starred : all.filter(({ table }) => isNamed(table, item.table));
        for (const { name, type, invisible } of columns) if (!invisible) selected.push({ name, type });
      } else {
        // A subquery in the list can name an item that comes before it.
        const type = this.#expression(item.value, inside(inside(around, selected), all));
        const name = item.alias ?? (item.value.kind === "column" ? lastPart(item.value.name) : undefined);
        selected.push({ name, type });
      }
    }
    const withAliases = inside(around, [...all, ...selected]);
    const keys = [...block.groupBy, ...block.orderBy].map(({ value }) => value);
    for (const clause of [...keys, block.having, block.windows]) if (clause) this.#expression(clause, withAliases);
    return selected;
  }

  /** `starred` has the columns in the order of `*`, which gives the shared columns of a USING first, and only once. */
  #from(from: From, scope: Scope): { all: readonly TypedColumn[]; starred: readonly TypedColumn[] } {
    if (from.kind !== "join") {
      const all = this.#table(from, scope).map((column) => ({ ...column, table: from.alias }));
      return { all, starred: all };
    }
    const left = this.#from(from.left, scope);
    // A LATERAL table and a JSON_TABLE can name the tables to their left.
    const right = this.#from(from.right, inside(scope, left.all));
    const all = [...left.all, ...right.all];
    if (from.on) this.#expression(from.on, inside(scope, all));

    const [first, second] =
      from.keeps === "right" && (from.natural || from.using.length > 0) ? [right, left] : [left, right];
    const partnerOf = ({ name }: TypedColumn): TypedColumn | undefined =>
      name !== undefined && (from.natural || from.using.some((shared) => isNamed(shared, [name])))
        ? second.starred.find((column) => isNamed(column.name, [name]))
        : undefined;
    const pairs = first.starred.flatMap((column) => {
      const partner = partnerOf(column);
      return partner ? [[column, partner] as const] : [];
    });
    const shared = pairs.map(([one, other]) => ({ ...one, type: this.#note(commonType([one.type, other.type])) }));
    const paired = new Set(pairs.flat());
    return { all, starred: [...shared, ...[...first.starred, ...second.starred].filter((each) => !paired.has(each))] };
  }

  #table(from: Exclude<From, { kind: "join" }>, scope: Scope): readonly TypedColumn[] {
    if (from.kind === "derived") return renamed(this.query(from.query, scope), from.columns);
    if (from.kind === "json-table") {
      this.#expression(from.args, scope);
      const tokens = this.#tokensOf(from.args);
      return tokens.flatMap((token, at) => {
        const type = temporalOf(keyword(tokens[at + 1]));
        return type === "other" ? [] : { name: token.text, type };
      });
    }
    const common = from.name.length === 1 ? scope.commonTables.get(lastPart(from.name)) : undefined;
    return (
      common ??
      this.#columnsOf(from.name).map(({ name, dataType, invisible }) => ({
        name,
        type: temporalOf(dataType),
        invisible,
      }))
    );
  }

  /** Types each node after its children. A long sum is a deep tree, so this does not recurse. */
  #expression(root: Expression, scope: Scope): Temporal {
    const nodes = [root];
    for (const node of nodes) {
      const pieces = node.kind === "opaque" ? this.#statement.piecesIn(node.span) : undefined;
      if (pieces) this.#pieces.set(node, pieces);
      for (const child of pieces ?? childrenOf(node)) nodes.push(child);
    }
    for (const node of nodes.toReversed())
      this.#types.set(
        node,
        this.#infer(node, scope).map((type) => this.#note(type)),
      );
    return this.#typeOf(root);
  }

  #infer(node: Expression, scope: Scope): Types {
    switch (node.kind) {
      case "column":
        return [typeOfColumn(node.name, scope)];
      case "subquery":
        return this.query(node.query, scope).map(({ type }) => type);
      case "row":
        return node.items.map((item) => this.#typeOf(item));
      case "unary":
        return /^(ANY|ALL|\+)$/.test(node.operator) ? this.#typesOf(node.operand) : ["other"];
      case "comparison":
        return this.#compare([node.left, node.right]);
      case "predicate":
        return /^(IN|BETWEEN)$/.test(node.operator) ? this.#compare([node.operand, ...node.others]) : ["other"];
      case "binary": {
        const [interval, value] = node.left.kind === "interval" ? [node.left, node.right] : [node.right, node.left];
        return [interval.kind === "interval" ? plusInterval(this.#typeOf(value), interval.unit) : "other"];
      }
      case "case": {
        if (node.operand) this.#compare([node.operand, ...node.branches.map(({ when }) => when)]);
        const results = [...node.branches.map(({ result }) => result), ...(node.otherwise ? [node.otherwise] : [])];
        return this.#unify(results.map((result) => this.#typesOf(result)));
      }
      case "call":
        return [this.#call(node)];
      case "opaque":
        return [this.#opaque(node)];
      default:
        return ["other"];
    }
  }

  #call({ word, args }: Call): Temporal {
    // Among the pieces of opaque text, `OVER (...)` looks like a call.
    if (word === "OVER") return "other";
    const described = args
      .flatMap((arg) => this.#pieces.get(arg) ?? arg)
      .map((arg) => ({
        type: this.#typeOf(arg),
        word: arg.kind === "interval" ? arg.unit : wordOf(arg),
        text: constantText(this.#tokensOf(arg, 3)),
      }));
    return typeOfCall(word, described);
  }

  #opaque(node: Extract<Expression, { kind: "opaque" }>): Temporal {
    const pieces = this.#pieces.get(node);
    const types = (pieces ?? node.parts).flatMap((part) => this.#typesOf(part));
    if (!pieces) {
      const tokens = this.#tokensOf(node).filter((token) => !/^[()]$/.test(keyword(token)));
      // A literal such as TIME '10:00'.
      if (tokens.length > 1 && tokens.slice(1).every(isString)) return temporalOf(keyword(tokens[0]));
      // Text that is not understood may do anything with a TIME. `{t '10:00'}` is ODBC's way to write one.
      const words = tokens.map(keyword);
      const spellsTime = words.some((word, at) => word === "TIME" || (word === "T" && words[at - 1] === "{"));
      if (spellsTime || types.some(mayBeTime)) return "time-as-date";
    }
    if (types.some(mayBeTime)) return "either";
    return pieces && !types.includes("date") ? "other" : "date";
  }

  #compare(operands: readonly Expression[]): Types {
    this.#unify(operands.map((operand) => this.#typesOf(operand)));
    return ["other"];
  }

  /** The common type at each position of the rows. Rows whose widths differ here are not known by position. */
  #unify(rows: readonly Types[]): Types {
    const [first = []] = rows;
    const arePaired = rows.every(({ length }) => length === first.length);
    return first.map((_, at) =>
      this.#note(commonType(arePaired ? rows.map((row) => row[at] ?? "other") : rows.flat())),
    );
  }

  #note(type: Temporal): Temporal {
    if (type === "time-as-date") this.foundTimeAsDate = true;
    return type;
  }

  #typesOf(node: Expression): Types {
    return this.#types.get(node) ?? ["other"];
  }

  #typeOf(node: Expression): Temporal {
    return this.#typesOf(node)[0] ?? "other";
  }

  #tokensOf({ span }: Expression, most = Number.POSITIVE_INFINITY): readonly Token[] {
    return this.#statement.tokens.slice(span.from, Math.min(span.to, span.from + most));
  }
}

/** The parser reads a type or a unit, such as DATE or DATETIME(6), as a column or a call. */
function wordOf(node: Expression): string {
  return node.kind === "column" || node.kind === "call" ? node.name.join(".").toUpperCase() : "";
}

function inside(scope: Scope, columns: readonly TypedColumn[]): Scope {
  return { ...scope, levels: [columns, ...scope.levels] };
}

function isNamed(given: string | undefined, name: Name): boolean {
  return given !== undefined && foldName(given) === foldName(lastPart(name));
}

/** A name that can mean several columns gets a type that allows for each of them. */
function typeOfColumn(name: Name, { levels }: Scope): Temporal {
  const qualifier = name.slice(0, -1);
  const types = new Set<Temporal>();
  for (const level of levels) {
    const inReach = qualifier.length === 0 ? level : level.filter(({ table }) => isNamed(table, qualifier));
    const named = inReach.filter((column) => isNamed(column.name, name));
    const madeUp = inReach.filter((column) => column.name === undefined && column.table !== undefined);
    for (const { type } of named.length > 0 ? named : madeUp) if (type !== "other") types.add(type);
    if (named.length > 0) break;
  }
  const [only = "other"] = types;
  return types.size > 1 ? "either" : only;
}

function renamed(columns: readonly TypedColumn[], names: readonly string[] | undefined): readonly TypedColumn[] {
  return names ? columns.map((column, at) => ({ ...column, name: names[at] })) : columns;
}

function withCommonTable(scope: Scope, table: CommonTable, columns: readonly TypedColumn[]): Scope {
  return { ...scope, commonTables: new Map(scope.commonTables).set(table.name, renamed(columns, table.columns)) };
}
