import { type Catalog, displayName, type Table, type TableName, type View } from "../../schema/table.ts";
import { volatileIn } from "../../sql/calls.ts";
import { comparisonsIn } from "../../sql/comparisons.ts";
import type { From, Join } from "../../sql/from.ts";
import { type Block, type CommonTable, isSubquery, parseQuery, type Query } from "../../sql/query.ts";
import { descend, lastPart, type Name, type Node, toTree, Unreadable } from "../../sql/tree.ts";
import type { Nest, Reading, Source, Term } from "./reading.ts";
import { type Field, opaqueField, type Range, resolve, type Scope, sameName, useMentioned } from "./scope.ts";
import { readSelectList, type SelectList } from "./select-list.ts";

const MAX_SOURCES = 200;
const SYSTEM_DATABASES = new Set(["information_schema", "performance_schema", "mysql", "sys"]);
/** Their rows change through other tables, or on other servers. */
const BORROWING_ENGINES = /^(MRG_MYISAM|FEDERATED|CONNECT|SPIDER|SEQUENCE|OQGRAPH|SPHINX)$/i;

/** Where in a statement something stands. */
interface Place {
  readonly nest: Nest | undefined;
  readonly outer: Scope | undefined;
  /** The WITH tables in sight, innermost first. */
  readonly commonTables: readonly CommonTableInSight[];
}

interface CommonTableInSight extends CommonTable {
  /** Those that its own query can see. Undefined inside that query, where the name means the recursion. */
  readonly sees: readonly CommonTableInSight[] | undefined;
  readonly recursive: boolean;
}

type Output = Pick<SelectList, "fields" | "ordered">;

/** Walks one statement, a cache's query or a view's, and adds what it reads to a `Reading`. */
export class StatementReader {
  readonly #reading: Reading;
  readonly #catalog: Catalog;
  readonly #database: string;
  readonly #ranges: Range[] = [];
  readonly #mentions: Name[] = [];

  constructor(reading: Reading, catalog: Catalog, database: string) {
    this.#reading = reading;
    this.#catalog = catalog;
    this.#database = database;
  }

  /** Gives the statement's columns, not yet used. Throws `Unreadable`. */
  async read(sql: string, nest?: Nest): Promise<Output> {
    const nodes = toTree(sql);
    for (const name of volatileIn(nodes)) this.#reading.volatile.add(name);
    if (/\/\*M?!/.test(sql)) throw new Unreadable("has a version comment");
    const output = await this.#query(parseQuery(nodes), { nest, outer: undefined, commonTables: [] });
    useMentioned(this.#ranges, this.#mentions);
    return output;
  }

  async #query(query: Query, around: Place): Promise<Output> {
    let { commonTables } = around;
    for (const table of query.commonTables) {
      commonTables = [{ ...table, sees: commonTables, recursive: query.recursive }, ...commonTables];
    }
    const place = { ...around, commonTables };
    const outputs: Output[] = [];
    for (const part of query.parts) {
      outputs.push(await (part.kind === "block" ? this.#block(part, place) : this.#query(part, place)));
    }
    await this.#expression(query.rest, undefined, place);
    this.#limit(query.limit);
    const [first = { fields: [], ordered: true }] = outputs;
    if (outputs.length === 1 && query.rest.length === 0 && query.limit.length === 0) return first;
    for (const { fields } of outputs) useAll(fields);
    return { ...first, fields: first.fields.map(({ name }) => opaqueField(name)) };
  }

  async #block(block: Block, around: Place): Promise<Output> {
    const nest: Nest = { around: around.nest, equalities: [] };
    const place = { ...around, nest };
    const from = block.from ? await this.#from(block.from, place, nest) : { ranges: [], fields: [] };
    const scope = { ...from, outer: place.outer };
    const list = readSelectList(block, scope);
    await this.#condition(block.where, scope, place, nest);
    for (const item of list.expressions) await this.#expression(item, scope, place);
    // Here a name may mean an alias, so no subquery is tied to this block.
    await this.#expression([...block.groupBy, ...block.rest], undefined, place);
    this.#limit(block.limit);
    return list;
  }

  #limit(nodes: readonly Node[]): void {
    for (const node of nodes) if (node.kind === "param") this.#reading.counts.add(node.text);
  }

  async #condition(nodes: readonly Node[], scope: Scope, place: Place, nest: Nest): Promise<void> {
    const termOf = (node: Node): Term | undefined =>
      node.kind === "name" ? resolve(scope, node)?.origin : node.kind === "param" ? node.text : undefined;
    for (const { left, right, equates, certain } of comparisonsIn(nodes)) {
      const [a, b] = [termOf(left), termOf(right)];
      if (a === undefined || b === undefined) continue;
      if (certain) nest.equalities.push([a, b]);
      const [param, other] = typeof a === "string" ? [a, b] : [b, a];
      if (typeof param === "string" && typeof other !== "string") {
        this.#reading.compared.push({ param, column: other.column, equates });
      }
    }
    await this.#expression(nodes, scope, place);
  }

  async #expression(nodes: readonly Node[], scope: Scope | undefined, place: Place): Promise<void> {
    for (const [node, next] of descend(nodes, (group) => !isSubquery(group))) {
      if (node.kind === "name") this.#mentions.push(node);
      if (node.word === "AGAINST" && next?.kind === "group") this.#reading.ranks = true;
      if (node.kind === "name" && next?.kind === "group") await this.#call(node);
      if (node.kind !== "group" || !isSubquery(node)) continue;
      useAll((await this.#query(parseQuery(node.nodes), { ...place, nest: undefined, outer: scope })).fields);
    }
  }

  /** A view's definition has a stored function in backticks, and the user may not be allowed to see it. */
  async #call(name: Name): Promise<void> {
    if (name.word !== "" && !(await this.#catalog.isFunction({ database: this.#database, name: lastPart(name) })))
      return;
    this.#reading.obscurities.add(`calls the stored function ${name.parts.join(".")}`);
  }

  async #from(from: From, place: Place, nest: Nest): Promise<Scope> {
    if (from.kind === "join") return this.#join(from, place, nest);
    const inner = { ...place, nest, outer: undefined };
    let range: Omit<Range, "alias">;
    if (from.kind === "named") {
      range = await this.#named(from.parts, inner, nest);
      if (from.partitions) useAll(range.fields);
    } else if (from.kind === "derived") {
      range = { database: undefined, fields: renamed(await this.#query(parseQuery(from.nodes), inner), from.columns) };
    } else {
      await this.#expression(from.nodes, undefined, place);
      range = { database: undefined, fields: fieldsNamedIn(from.nodes) };
    }
    const ranges = [{ ...range, alias: from.alias }];
    this.#ranges.push(...ranges);
    return { ranges, fields: range.fields };
  }

  async #join(join: Join, place: Place, nest: Nest): Promise<Scope> {
    const optional: Nest = join.keeps ? { around: nest, equalities: [] } : nest;
    const left = await this.#from(join.left, place, join.keeps === "right" ? optional : nest);
    const right = await this.#from(join.right, place, join.keeps === "left" ? optional : nest);
    const ranges = [...left.ranges, ...right.ranges];
    let fields = [...left.fields, ...right.fields];
    await this.#condition(join.on, { ranges, fields, outer: place.outer }, place, optional);
    if (join.natural) useAll(fields);
    for (const name of join.using) {
      const [lefts = [], rights = []] = [left, right].map((side) =>
        side.fields.filter((field) => sameName(field.name, name)),
      );
      useAll([...lefts, ...rights]);
      const [a, b] = [lefts[0]?.origin, rights[0]?.origin];
      if (a && b && lefts.length + rights.length === 2) optional.equalities.push([a, b]);
      fields = fields.filter((field) => !(join.keeps === "right" ? lefts : rights).includes(field));
    }
    return { ranges, fields };
  }

  async #named(parts: readonly string[], place: Place, nest: Nest): Promise<Omit<Range, "alias">> {
    const [name = "", database = this.#database] = parts.toReversed();
    const common = parts.length === 1 ? place.commonTables.find((table) => sameName(table.name, name)) : undefined;
    if (common && common.name !== name) throw new Unreadable(`spells ${common.name} in two ways`);
    if (common) return { database: undefined, fields: await this.#commonTable(common, place) };
    return { database, fields: await this.#relation({ database, name }, nest) };
  }

  async #commonTable(table: CommonTableInSight, place: Place): Promise<Field[]> {
    if (!table.sees) return table.columns?.map(opaqueField) ?? fieldsNamedIn(table.nodes);
    const commonTables = table.recursive ? [{ ...table, sees: undefined }, ...table.sees] : table.sees;
    return renamed(await this.#query(parseQuery(table.nodes), { ...place, commonTables }), table.columns);
  }

  async #relation(name: TableName, nest: Nest): Promise<Field[]> {
    if (SYSTEM_DATABASES.has(name.database.toLowerCase()))
      throw new Unreadable(`reads the server's own ${displayName(name)}`);
    const relation = await this.#catalog.relation(name);
    if (!relation) {
      this.#reading.missing.push(name);
      throw new Unreadable(`reads ${displayName(name)}, which this user may not see`);
    }
    this.#reading.relations.add(relation);
    return relation.kind === "view" ? this.#view(relation, nest) : this.#table(relation, nest);
  }

  async #view(view: View, nest: Nest): Promise<Field[]> {
    const names = view.columns.map(({ name }) => name);
    if (view.sql === "") {
      this.#reading.obscurities.add(`reads the view ${displayName(view)}, which is hidden without the SHOW VIEW grant`);
      return names.map(opaqueField);
    }
    return renamed(await new StatementReader(this.#reading, this.#catalog, view.database).read(view.sql, nest), names);
  }

  #table(table: Table, nest: Nest): Field[] {
    const source: Source = { table, nest, used: new Set() };
    if (this.#reading.sources.push(source) > MAX_SOURCES) throw new Unreadable(`reads more than ${MAX_SOURCES} tables`);
    if (BORROWING_ENGINES.test(table.engine)) {
      this.#reading.obscurities.add(`reads the ${table.engine} table ${displayName(table)}, whose rows lie elsewhere`);
    }
    return table.columns.map((column) => ({
      name: column.name,
      origin: { source, column },
      use: () => void source.used.add(column),
    }));
  }
}

export function useAll(fields: readonly Field[]): void {
  for (const field of fields) field.use();
}

function renamed({ fields, ordered }: Output, names: readonly string[] | undefined): Field[] {
  if (!names) return fields;
  if (ordered && fields.length === names.length)
    return fields.map((field, at) => ({ ...field, name: names[at] ?? "" }));
  useAll(fields);
  return names.map(opaqueField);
}

/** More fields than there are, which only makes names harder to resolve. */
function fieldsNamedIn(nodes: readonly Node[]): Field[] {
  return [...descend(nodes)].flatMap(([node]) => (node.kind === "name" ? [opaqueField(lastPart(node))] : []));
}
