import { type From, namesOf, parseFrom } from "./from.ts";
import { type Group, lastPart, type Node, split, splitList, Unreadable } from "./tree.ts";

/** One SELECT, cut into its clauses. Expressions stay as nodes. */
export interface Block {
  readonly kind: "block";
  readonly distinct: boolean;
  readonly items: readonly (readonly Node[])[];
  readonly from: From | undefined;
  readonly where: readonly Node[];
  readonly groupBy: readonly Node[];
  /** HAVING, WINDOW and ORDER BY. */
  readonly rest: readonly Node[];
  readonly limit: readonly Node[];
}

export interface CommonTable {
  readonly name: string;
  readonly columns: readonly string[] | undefined;
  readonly nodes: readonly Node[];
}

/** One block, or several joined by UNION and its like. */
export interface Query {
  readonly kind: "query";
  readonly recursive: boolean;
  readonly commonTables: readonly CommonTable[];
  readonly parts: readonly (Block | Query)[];
  /** The ORDER BY and the LIMIT that follow a part in parentheses. */
  readonly rest: readonly Node[];
  readonly limit: readonly Node[];
}

const SET_OPERATORS = new Set(["UNION", "INTERSECT", "EXCEPT"]);
const SELECT_OPTION =
  /^(ALL|DISTINCT(ROW)?|HIGH_PRIORITY|STRAIGHT_JOIN|SQL_((SMALL|BIG|BUFFER)_RESULT|(NO_)?CACHE|CALC_FOUND_ROWS))$/;

/** Whether the parentheses hold a query of their own. */
export function isSubquery({ nodes }: Group): boolean {
  return nodes.some(({ word }) => word === "SELECT" || word === "TABLE") || nodes[0]?.word === "WITH";
}

/**
 * Finds the structure of a SELECT that MySQL has already accepted. node-sql-parser is not trusted with this: it reads
 * `a OR b AND c` as `(a OR b) AND c`, which would prove `c` of rows that need not have it.
 */
export function parseQuery(all: readonly Node[]): Query {
  const recursive = all[0]?.word === "WITH" && all[1]?.word === "RECURSIVE";
  const commonTables: CommonTable[] = [];
  let at = recursive ? 1 : 0;
  for (let more = all[0]?.word === "WITH"; more; more = all[at]?.word === ",") {
    const [name, second] = all.slice(at + 1);
    const columns = second?.kind === "group" ? namesOf(second) : undefined;
    at += columns ? 5 : 4;
    const body = all[at - 1];
    if (name?.kind !== "name" || body?.kind !== "group") throw new Unreadable("has a WITH of an unknown form");
    commonTables.push({ name: lastPart(name), columns, nodes: body.nodes });
  }

  const nodes = all.slice(at);
  const startsPart = (node: Node | undefined): boolean =>
    node?.kind === "group" || /^(SELECT|ALL|DISTINCT|TABLE|VALUES)$/.test(node?.word ?? "");
  const after: Node[] = [];
  const parts = split(nodes, ({ word }, index) => SET_OPERATORS.has(word) && startsPart(nodes[index + 1])).map(
    (piece) => {
      const [first, ...others] = /^(ALL|DISTINCT)$/.test(piece[0]?.word ?? "") ? piece.slice(1) : piece;
      if (first?.word === "SELECT") return parseBlock(others);
      if (first?.kind !== "group") throw new Unreadable("has a TABLE or VALUES statement");
      after.push(...others);
      return parseQuery(first.nodes);
    },
  );
  const { rest, limit, items } = clausesOf(after);
  if (items.length > 0) throw new Unreadable("has words that are not understood after a subquery");
  return { kind: "query", recursive, commonTables, parts, rest, limit };
}

function parseBlock(nodes: readonly Node[]): Block {
  const options = nodes.findIndex(({ word }) => !SELECT_OPTION.test(word));
  const { items, from, ...clauses } = clausesOf(withoutIndexHints(nodes.slice(options)));
  return {
    kind: "block",
    distinct: nodes.slice(0, options).some(({ word }) => word.startsWith("DISTINCT")),
    items: splitList(items),
    from: from.length === 0 || (from.length === 1 && from[0]?.word === "DUAL") ? undefined : parseFrom(from),
    ...clauses,
  };
}

type Clause = "items" | "from" | "where" | "groupBy" | "rest" | "limit";

function clausesOf(nodes: readonly Node[]): Record<Clause, Node[]> {
  const clauses: Record<Clause, Node[]> = { items: [], from: [], where: [], groupBy: [], rest: [], limit: [] };
  let clause: Clause = "items";
  nodes.forEach((node, index) => {
    const next = clauseAt(node.word, nodes[index + 2]?.word ?? "");
    if (next) clause = next;
    else if (node.word !== "BY") clauses[clause].push(node);
  });
  return clauses;
}

/** WINDOW and OFFSET are not reserved everywhere, so they are known by the word after next. */
function clauseAt(word: string, afterNext: string): Clause | undefined {
  if (word === "FROM") return "from";
  if (word === "WHERE") return "where";
  if (word === "GROUP") return "groupBy";
  if (word === "HAVING" || word === "ORDER" || (word === "WINDOW" && afterNext === "AS")) return "rest";
  if (word === "LIMIT" || word === "FETCH" || (word === "OFFSET" && /^ROWS?$/.test(afterNext))) return "limit";
  if (word === "SELECT" || word === "PROCEDURE") throw new Unreadable(`has a ${word} in an unknown place`);
  return undefined;
}

/** A hint such as `USE INDEX FOR ORDER BY (a)` holds words that would start a clause. */
function withoutIndexHints(nodes: readonly Node[]): Node[] {
  let inHint = false;
  return nodes.flatMap((node, index): Node[] => {
    inHint ||= /^(USE|FORCE|IGNORE) (INDEX|KEY)$/.test(`${node.word} ${nodes[index + 1]?.word}`);
    if (!inHint) return [node.kind === "group" ? { ...node, nodes: withoutIndexHints(node.nodes) } : node];
    inHint = node.kind !== "group";
    return [];
  });
}
