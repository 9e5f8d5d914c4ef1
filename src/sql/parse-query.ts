import { atClause, atItemEnd, parseAlias, parseColumnList, parseUntil } from "./clauses.ts";
import { Cursor, Unexpected } from "./cursor.ts";
import type { Dialect } from "./dialect.ts";
import { parseOrElse, parsePieces, readOpaque } from "./opaque.ts";
import { parseExpression } from "./parse-expression.ts";
import { parseFrom } from "./parse-from.ts";
import { parseOperand } from "./parse-operand.ts";
import {
  type Block,
  type CommonTable,
  type Expression,
  type From,
  lastPart,
  type Name,
  type Ordering,
  type Query,
  type QueryBody,
  type SelectItem,
  type SortKey,
  type Span,
  Unreadable,
} from "./syntax.ts";
import { keyword, mayBeName, type Token, tokenizeAs } from "./tokens.ts";

export const MAX_QUERY_LENGTH = 1 << 20;

const SELECT_OPTION =
  /^(ALL|DISTINCT(ROW)?|HIGH_PRIORITY|STRAIGHT_JOIN|SQL_((SMALL|BIG|BUFFER)_RESULT|(NO_)?CACHE|CALC_FOUND_ROWS))$/;
const UNORDERED: Ordering = { orderBy: [], limit: undefined };
const EMPTY_BLOCK: Block = {
  kind: "block",
  distinct: false,
  items: [],
  from: undefined,
  where: undefined,
  groupBy: [],
  rollup: false,
  having: undefined,
  windows: undefined,
  ...UNORDERED,
};

export interface ParsedQuery {
  readonly query: Query;
  readonly tokens: readonly Token[];
  /** The expressions between the keywords of an opaque node. Undefined if some of its text is not understood. */
  readonly piecesIn: (span: Span) => Expression[] | undefined;
  /** Lists every word and name in a span of the statement, outside its subqueries. */
  readonly namesIn: (span: Span) => Name[];
}

/**
 * Parses a SELECT that a server of this dialect accepts. An expression that is not understood becomes an opaque node.
 * Throws `Unreadable` if a table could go unseen, or if the text is past a limit.
 */
export function parseStatement(sql: string, dialect: Dialect): ParsedQuery {
  if (sql.length > MAX_QUERY_LENGTH) throw new Unreadable(`is longer than ${MAX_QUERY_LENGTH} characters`);
  const tokens = [...tokenizeAs(dialect, sql)];
  while (keyword(tokens.at(-1)) === ";") tokens.pop();
  const cursor = new Cursor(tokens, dialect, parseQuery);
  const query = cursor.certainly(() => {
    const parsed = parseQuery(cursor);
    if (cursor.token) throw new Unexpected();
    return parsed;
  });
  return {
    query,
    tokens,
    piecesIn: (span) => parsePieces(cursor, span, parseExpression),
    namesIn: (span) => cursor.namesIn(span),
  };
}

function parseQuery(cursor: Cursor): Query {
  const recursive = cursor.accept("WITH", "RECURSIVE");
  const hasWith = recursive || cursor.accept("WITH");
  const commonTables = hasWith ? cursor.list(() => parseCommonTable(cursor)) : [];
  const body = parseSetOperations(cursor, ["UNION", "EXCEPT"], () =>
    parseSetOperations(cursor, ["INTERSECT"], () => parseQueryTerm(cursor)),
  );
  const ordering = parseOrdering(cursor);
  const common = { kind: "query", recursive, commonTables } as const;
  return body.kind === "block"
    ? { ...common, body: { ...body, ...ordering }, ...UNORDERED }
    : { ...common, body, ...ordering };
}

function parseCommonTable(cursor: Cursor): CommonTable {
  cursor.countLink();
  const name = cursor.identifier();
  const columns = parseColumnList(cursor);
  cursor.expect("AS");
  return { name, columns, query: cursor.subquery() };
}

function parseSetOperations(
  cursor: Cursor,
  operators: readonly ("UNION" | "EXCEPT" | "INTERSECT")[],
  parseTerm: () => QueryBody,
): QueryBody {
  let left = parseTerm();
  for (;;) {
    const operator = operators.find((word) => cursor.accept(word));
    if (!operator) return left;
    cursor.countLink();
    const all = cursor.accept("ALL");
    cursor.accept("DISTINCT");
    left = { kind: "set", operator, all, left, right: parseTerm() };
  }
}

function parseQueryTerm(cursor: Cursor): QueryBody {
  if (cursor.accept("SELECT")) return parseBlock(cursor);
  if (cursor.accept("VALUES")) return { kind: "values", rows: readOpaque(cursor, atClause) };
  if (!cursor.accept("TABLE")) return cursor.subquery();
  const name = cursor.name();
  const from = { kind: "named", name, alias: lastPart(name), partitions: false } as const;
  return { ...EMPTY_BLOCK, items: [{ kind: "star", table: [] }], from };
}

function parseBlock(cursor: Cursor): Block {
  const options: string[] = [];
  while (SELECT_OPTION.test(cursor.word())) options.push(cursor.take());
  const distinct = options.some((option) => option.startsWith("DISTINCT"));
  const items = cursor.list(() => parseSelectItem(cursor));
  const from = parseFromClause(cursor);
  const where = cursor.accept("WHERE") ? parseUntil(cursor, atClause) : undefined;
  const groupBy = cursor.accept("GROUP", "BY") ? parseSortKeys(cursor) : [];
  const rollup = cursor.accept("WITH", "ROLLUP");
  const having = cursor.accept("HAVING") ? parseUntil(cursor, atClause) : undefined;
  const windows = cursor.accept("WINDOW") ? readOpaque(cursor, atClause) : undefined;
  return { ...EMPTY_BLOCK, distinct, items, from, where, groupBy, rollup, having, windows };
}

/** Returns undefined if the SELECT reads no table: it has no FROM, or says FROM DUAL. */
function parseFromClause(cursor: Cursor): From | undefined {
  if (cursor.accept("FROM", "DUAL")) return undefined;
  return cursor.accept("FROM") ? parseFrom(cursor) : undefined;
}

function parseSelectItem(cursor: Cursor): SelectItem {
  const from = cursor.at;
  if (cursor.accept("*")) return { kind: "star", table: [] };
  if (mayBeName(cursor.token)) {
    const table = cursor.name();
    if (cursor.accept(".", "*")) return { kind: "star", table };
    cursor.at = from;
  }
  const item = parseOrElse(
    cursor,
    atItemEnd,
    () => ({ value: parseExpression(cursor), alias: parseAlias(cursor) }),
    (value) => ({ value, alias: undefined }),
  );
  return { kind: "value", ...item, span: cursor.spanFrom(from) };
}

function parseSortKeys(cursor: Cursor): SortKey[] {
  return cursor.list(() => {
    const from = cursor.at;
    const value = parseUntil(cursor, () => atItemEnd(cursor) || /^(ASC|DESC)$/.test(cursor.word()));
    let direction: SortKey["direction"];
    if (cursor.accept("ASC")) direction = "ASC";
    else if (cursor.accept("DESC")) direction = "DESC";
    return { value, direction, span: cursor.spanFrom(from) };
  });
}

function parseOrdering(cursor: Cursor): Ordering {
  const orderBy = cursor.accept("ORDER", "BY") ? parseSortKeys(cursor) : [];
  if (!/^(LIMIT|OFFSET|FETCH)$/.test(cursor.word())) return { orderBy, limit: undefined };
  const limit: Expression[] = [];
  for (;;) {
    if (/^(LIMIT|OFFSET|FETCH|FIRST|NEXT|ROWS?|ONLY|WITH|TIES|EXAMINED|,)$/.test(cursor.word())) cursor.at++;
    else if (/^(number|param)$/.test(cursor.token?.kind ?? "")) limit.push(parseOperand(cursor, parseExpression));
    else return { orderBy, limit };
  }
}
