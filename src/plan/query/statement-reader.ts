import {
  type Catalog,
  type Column,
  displayName,
  isSystemDatabase,
  type Table,
  type TableName,
  tableId,
  type View,
} from "../../schema/table.ts";
import { isBuiltIn, loadable } from "../../sql/calls.ts";
import { comparisonsIn, type Operand } from "../../sql/comparisons.ts";
import { DEFAULT_DIALECT } from "../../sql/dialect.ts";
import { volatileIn } from "../../sql/functions.ts";
import { type ParsedQuery, parseStatement } from "../../sql/parse-query.ts";
import {
  type Block,
  type Call,
  type Expression,
  type From,
  type Join,
  lastPart,
  type Name,
  type Ordering,
  type Query,
  type QueryBody,
  type Span,
  Unreadable,
} from "../../sql/syntax.ts";
import { keyword } from "../../sql/tokens.ts";
import { descend } from "../../sql/walk.ts";
import { findCommonTable, type TableInSight, tablesInSight } from "./common-tables.ts";
import { factsOf } from "./conditions.ts";
import type { Nest, TableUse, Term } from "./facts.ts";
import type { QueryInventory } from "./inventory.ts";
import { joinFields } from "./joins.ts";
import { type Field, opaqueField, type Range, resolve, type Scope, useAll, useMentioned, useNamed } from "./scope.ts";
import { type Output, readSelectList, renamed } from "./select-list.ts";
import { mayGiveTime, TIME_AS_DATE } from "./volatile/temporal.ts";
import { typesOfStatement } from "./volatile/time-as-date.ts";

const MAX_SOURCES = 200;
/** Limits the SELECTs in a query. Views and common tables are expanded at each use, so a short text can hold many. */
const MAX_BLOCKS = 5000;
/** Storage engines whose rows change through other tables or on other servers, so the binlog does not show it. */
const BORROWING_ENGINES = /^(MRG_MYISAM|FEDERATED|CONNECT|SPIDER|SEQUENCE|OQGRAPH|SPHINX)$/i;
/** Stands for any number of columns with any names. */
const UNKNOWN_FIELDS: readonly Field[] = [opaqueField(undefined)];

/** What surrounds the part of the statement that is being read. */
interface Context {
  readonly nest: Nest | undefined;
  readonly outer: Scope | undefined;
  readonly commonTables: readonly TableInSight[];
}

/** Walks one statement, a cache's query or a view's, and adds what it reads to a `QueryInventory`. */
export class StatementReader {
  readonly #statement: ParsedQuery;
  readonly #inventory: QueryInventory;
  readonly #catalog: Catalog;
  readonly #database: string;
  readonly #inView: boolean;
  readonly #ranges: Range[] = [];
  /** Every word of every expression so far, keywords and aliases too. Each counts as the name of a column. */
  readonly #mentions: Name[] = [];

  constructor(statement: ParsedQuery, inventory: QueryInventory, catalog: Catalog, view?: View) {
    this.#statement = statement;
    this.#inventory = inventory;
    this.#catalog = catalog;
    this.#database = view?.database ?? catalog.database;
    this.#inView = view !== undefined;
  }

  /** Returns the statement's columns, and leaves it to the caller to mark them as used. Throws `Unreadable`. */
  async read(nest?: Nest): Promise<Output> {
    const output = await this.#query(this.#statement.query, { nest, outer: undefined, commonTables: [] });
    useMentioned(this.#ranges, this.#mentions);
    this.#noteVolatile();
    return output;
  }

  #noteVolatile(): void {
    const { volatile, relations } = this.#inventory;
    for (const what of volatileIn(this.#statement.tokens)) volatile.add(what);
    const hasTime =
      [...relations].some(({ columns }) => columns.some(({ dataType }) => dataType === "time")) ||
      this.#statement.tokens.some((token) => mayGiveTime(keyword(token)));
    if (!hasTime) return;
    const columnsOf = (parts: Name): readonly Column[] => {
      const [name = "", database = this.#database] = parts.toReversed();
      // Some servers tell `Shop` from `shop`, so the exact spelling comes first.
      const alike = [...relations].filter((relation) => tableId(relation) === tableId({ database, name }));
      return (alike.find((relation) => relation.name === name) ?? alike[0])?.columns ?? [];
    };
    if (typesOfStatement(this.#statement, columnsOf) === "time-as-date") volatile.add(TIME_AS_DATE);
  }

  async #query(query: Query, around: Context): Promise<Output> {
    const context = { ...around, commonTables: tablesInSight(query, around.commonTables) };
    const output = await this.#body(query.body, context);
    await this.#ordering(query, context);
    return query.orderBy.length === 0 && !query.limit ? output : sealed(output);
  }

  async #body(body: QueryBody, context: Context): Promise<Output> {
    switch (body.kind) {
      case "block":
        return this.#block(body, context);
      case "query":
        return this.#query(body, context);
      case "values":
        await this.#expression(body.rows, undefined, context);
        return { fields: UNKNOWN_FIELDS, ordered: false };
      case "set": {
        const left = await this.#body(body.left, context);
        const right = await this.#body(body.right, context);
        useAll(right.fields);
        return sealed(left);
      }
    }
  }

  async #block(block: Block, around: Context): Promise<Output> {
    this.#inventory.blocks++;
    if (this.#inventory.blocks > MAX_BLOCKS) throw new Unreadable(`expands to more than ${MAX_BLOCKS} SELECTs`);
    const nest: Nest = { around: around.nest, equalities: [], facts: [] };
    const context = { ...around, nest };
    const from = block.from ? await this.#from(block.from, context, nest) : { ranges: [], fields: [] };
    const scope = { ...from, outer: context.outer };
    const list = readSelectList(block, scope);
    if (block.where) await this.#condition(block.where, scope, context, nest);

    const mentionsBefore = this.#mentions.length;
    const withAliases = { ...scope, aliases: list.fields };
    for (const { value, span } of list.computed) await this.#expression(value, withAliases, context, span);
    // In "SELECT price AS net, (SELECT net * 2) AS gross", gross depends on price, whether or not net is selected.
    if (list.computed.some(({ value }) => [...descend([value])].some(({ kind }) => kind === "subquery"))) {
      const unqualified = this.#mentions.slice(mentionsBefore).filter((name) => name.length === 1);
      useNamed(list.fields, unqualified);
    }

    // In the remaining clauses a name may mean an alias rather than the column of that name. So their subqueries get no
    // scope, and prove nothing about this block's columns.
    for (const { value, span } of block.groupBy) await this.#expression(value, undefined, context, span);
    for (const clause of [block.having, block.windows]) if (clause) await this.#expression(clause, undefined, context);
    await this.#ordering(block, context);
    return list;
  }

  async #ordering({ orderBy, limit = [] }: Ordering, context: Context): Promise<void> {
    for (const { value, span } of orderBy) await this.#expression(value, undefined, context, span);
    for (const count of limit) if (count.kind === "param") this.#inventory.counts.add(count.name);
  }

  async #condition(condition: Expression, scope: Scope, context: Context, nest: Nest): Promise<void> {
    const termOf = (operand: Operand): Term | undefined =>
      operand.kind === "param" ? operand.name : resolve(scope, operand.name)?.origin;
    for (const { left, right, equates, certain } of comparisonsIn(condition)) {
      const [a, b] = [termOf(left), termOf(right)];
      if (a === undefined || b === undefined) continue;
      const [param, other] = typeof a === "string" ? [a, b] : [b, a];
      const isList = (term: Term): boolean => typeof term === "string" && this.#inventory.lists.includes(term);
      if (certain && !isList(a) && !isList(b)) nest.equalities.push([a, b]);
      if (typeof param === "string" && typeof other !== "string") {
        this.#inventory.compared.push({ param, ...other, equates });
      }
    }
    nest.facts.push(factsOf(condition, { columnOf: (name) => resolve(scope, name)?.origin, inView: this.#inView }));
    await this.#expression(condition, scope, context);
  }

  /**
   * Records the names, calls and subqueries of an expression. `scope` is what its subqueries can see. Names are taken
   * from `span`, which may include an alias or a sort direction after the expression.
   */
  async #expression(
    root: Expression,
    scope: Scope | undefined,
    context: Context,
    span: Span = root.span,
  ): Promise<void> {
    for (const name of this.#statement.namesIn(span)) this.#mentions.push(name);
    for (const node of descend([root])) {
      if (node.kind === "call") await this.#call(node);
      if (node.kind !== "subquery") continue;
      const output = await this.#query(node.query, { ...context, nest: undefined, outer: scope });
      useAll(output.fields);
    }
  }

  async #call(call: Call): Promise<void> {
    if (call.word === "AGAINST") this.#inventory.ranks = true;
    // A quoted or qualified name counts as a stored function without asking the catalog. That is how a view's
    // definition spells one, and the user may not be allowed to see the function itself.
    const stored =
      call.word === "" || (await this.#catalog.isFunction({ database: this.#database, name: lastPart(call.name) }));
    if (stored) this.#inventory.obscurities.add(`calls the stored function ${call.name.join(".")}`);
    else if (!isBuiltIn(call.word, this.#catalog.dialect.server)) this.#inventory.volatile.add(loadable(call.word));
  }

  async #from(from: From, context: Context, nest: Nest): Promise<Scope> {
    if (from.kind === "join") return this.#join(from, context, nest);
    // What a derived table takes from outside itself is left unresolved, and so proves nothing.
    const inner = { ...context, nest, outer: undefined };
    let range: Range = { alias: from.alias, database: undefined, fields: UNKNOWN_FIELDS };
    if (from.kind === "named") {
      range = { ...range, ...(await this.#named(from.name, inner, nest)) };
      if (from.partitions) useAll(range.fields);
    } else if (from.kind === "derived") {
      range = { ...range, fields: renamed(await this.#query(from.query, inner), from.columns) };
    } else {
      await this.#expression(from.args, undefined, context);
    }
    this.#ranges.push(range);
    return { ranges: [range], fields: range.fields };
  }

  async #join(join: Join, context: Context, nest: Nest): Promise<Scope> {
    const optional: Nest = join.keeps ? { around: nest, equalities: [], facts: [] } : nest;
    const left = await this.#from(join.left, context, join.keeps === "right" ? optional : nest);
    const right = await this.#from(join.right, context, join.keeps === "left" ? optional : nest);
    const scope = { ranges: [...left.ranges, ...right.ranges], fields: joinFields(join, left, right, optional) };
    if (join.on) await this.#condition(join.on, { ...scope, outer: context.outer }, context, optional);
    return scope;
  }

  async #named(parts: Name, context: Context, nest: Nest): Promise<Omit<Range, "alias">> {
    const [name = "", database = this.#database] = parts.toReversed();
    const common = parts.length === 1 ? findCommonTable(context.commonTables, name) : undefined;
    if (!common) return { database, fields: await this.#relation({ database, name }, nest) };
    const { query, columns } = common.table;
    const fields =
      common.kind === "recursion"
        ? (columns?.map(opaqueField) ?? UNKNOWN_FIELDS)
        : renamed(await this.#query(query, { ...context, commonTables: common.sees }), columns);
    return { database: undefined, fields };
  }

  async #relation(name: TableName, nest: Nest): Promise<readonly Field[]> {
    if (isSystemDatabase(name.database)) throw new Unreadable(`reads the server's own ${displayName(name)}`);
    const relation = await this.#catalog.relation(name);
    if (!relation) {
      this.#inventory.missing.push(name);
      throw new Unreadable(`reads ${displayName(name)}, which this user may not see`);
    }
    this.#inventory.relations.add(relation);
    return relation.kind === "view" ? this.#view(relation, nest) : this.#table(relation, nest);
  }

  async #view(view: View, nest: Nest): Promise<readonly Field[]> {
    const names = view.columns.map(({ name }) => name);
    if (view.sql === "") {
      this.#inventory.obscurities.add(
        `reads the view ${displayName(view)}, which is hidden without the SHOW VIEW grant`,
      );
      return names.map(opaqueField);
    }
    const statement = parseStatement(view.sql, DEFAULT_DIALECT);
    return renamed(await new StatementReader(statement, this.#inventory, this.#catalog, view).read(nest), names);
  }

  #table(table: Table, nest: Nest): Field[] {
    const source: TableUse = { table, nest, used: new Set() };
    this.#inventory.sources.push(source);
    if (this.#inventory.sources.length > MAX_SOURCES) throw new Unreadable(`reads more than ${MAX_SOURCES} tables`);
    if (BORROWING_ENGINES.test(table.engine)) {
      this.#inventory.obscurities.add(
        `reads the ${table.engine} table ${displayName(table)}, whose rows lie elsewhere`,
      );
    }
    return table.columns.map((column) => ({
      name: column.name,
      origin: { source, column },
      use: () => {
        source.used.add(column);
        if (column.volatile) this.#inventory.volatile.add(`the column ${displayName(table)}.${column.name}`);
      },
    }));
  }
}

/**
 * Hides the origins of a result whose rows depend on each other, as under LIMIT or UNION. All its columns count as
 * used, and a condition on one of them proves nothing.
 */
function sealed({ fields, ordered }: Output): Output {
  useAll(fields);
  return { fields: fields.map(({ name }) => opaqueField(name)), ordered };
}
