import { atItemEnd, parseAlias, parseColumnList, parseUntil } from "./clauses.ts";
import { type Cursor, Unexpected } from "./cursor.ts";
import { readOpaqueGroup } from "./opaque.ts";
import { type From, type Join, lastPart } from "./syntax.ts";

type JoinType = Pick<Join, "keeps" | "natural">;
type JoinCondition = Pick<Join, "on" | "using">;

/** One JOIN keyword with the table after it. */
interface Step extends JoinType {
  readonly table: From;
  /** Set when an ON or a USING belongs to this JOIN. `after` is the index of the last step before that condition. */
  condition?: JoinCondition & { readonly after: number };
}

const INNER: JoinType = { keeps: undefined, natural: false };
const NO_CONDITION: JoinCondition = { on: undefined, using: [] };

/** Parses the tables of a FROM clause. A comma is an inner join that binds more loosely than JOIN does. */
export function parseFrom(cursor: Cursor): From {
  const items = cursor.list(() => parseJoins(cursor));
  return items.reduce((left, right) => ({ kind: "join", ...INNER, left, right, ...NO_CONDITION }));
}

/**
 * An ON belongs to the nearest JOIN before it that has none, as a closing bracket does. So in
 * `a LEFT JOIN b JOIN c ON x ON y`, all of `b JOIN c ON x` is the right side of the LEFT JOIN.
 */
function parseJoins(cursor: Cursor): From {
  const first = parseTable(cursor);
  const steps: Step[] = [];
  const awaitingCondition: Step[] = [];
  for (let type = parseJoinType(cursor); type; type = parseJoinType(cursor)) {
    const step = { ...type, table: parseTable(cursor) };
    steps.push(step);
    if (!type.natural) awaitingCondition.push(step);
    for (let condition = parseCondition(cursor); condition; condition = parseCondition(cursor)) {
      const owner = awaitingCondition.pop();
      if (!owner) throw new Unexpected();
      owner.condition = { ...condition, after: steps.length - 1 };
    }
  }
  // An inner join may go without a condition, but an outer join may not.
  if (awaitingCondition.some(({ keeps }) => keeps)) throw new Unexpected();
  return joinSteps(first, steps, 0, steps.length - 1);
}

/** Builds the tree of joins for the steps from `first` to `last`, inclusive, with `start` as its leftmost table. */
function joinSteps(start: From, steps: readonly Step[], first: number, last: number): From {
  let left = start;
  for (let index = first; index <= last; index++) {
    const { keeps, natural, table, condition } = steps[index] as Step;
    const { on, using, after } = condition ?? { ...NO_CONDITION, after: index };
    left = { kind: "join", keeps, natural, left, right: joinSteps(table, steps, index + 1, after), on, using };
    index = after;
  }
  return left;
}

/** Whether a join starts at the cursor. LEFT and RIGHT before a parenthesis are the string functions. */
function atJoin(cursor: Cursor): boolean {
  if (/^(LEFT|RIGHT)$/.test(cursor.word())) return cursor.word(1) !== "(";
  return /^(JOIN|STRAIGHT_JOIN|INNER|CROSS|NATURAL)$/.test(cursor.word());
}

function parseJoinType(cursor: Cursor): JoinType | undefined {
  if (!atJoin(cursor)) return undefined;
  const natural = cursor.accept("NATURAL");
  let keeps: Join["keeps"];
  if (cursor.accept("LEFT")) keeps = "left";
  else if (cursor.accept("RIGHT")) keeps = "right";
  if (/^(OUTER|INNER|CROSS)$/.test(cursor.word())) cursor.at++;
  if (!cursor.accept("STRAIGHT_JOIN")) cursor.expect("JOIN");
  return { keeps, natural };
}

function parseCondition(cursor: Cursor): JoinCondition | undefined {
  if (cursor.accept("USING")) {
    const using = parseColumnList(cursor);
    if (!using) throw new Unexpected();
    return { on: undefined, using };
  }
  if (!cursor.accept("ON")) return undefined;
  const ends = (): boolean => atItemEnd(cursor) || atJoin(cursor) || /^(ON|USING)$/.test(cursor.word());
  return { on: parseUntil(cursor, ends), using: [] };
}

function parseTable(cursor: Cursor): From {
  cursor.countLink();
  if (cursor.word(1) === "(") cursor.accept("LATERAL");
  if (cursor.atSubquery) {
    const query = cursor.subquery();
    return { kind: "derived", query, alias: parseAlias(cursor) ?? "", columns: parseColumnList(cursor) };
  }
  if (cursor.word() === "(") return cursor.inParentheses(() => parseFrom(cursor));
  if (cursor.word(1) === "(" && cursor.accept("JSON_TABLE")) {
    return { kind: "json-table", args: readOpaqueGroup(cursor), alias: parseAlias(cursor) ?? "" };
  }
  const name = cursor.name();
  const partitions = cursor.accept("PARTITION") && parseColumnList(cursor) !== undefined;
  const alias = parseAlias(cursor) ?? lastPart(name);
  skipIndexHints(cursor);
  return { kind: "named", name, alias, partitions };
}

/** Skips hints such as `USE INDEX FOR ORDER BY (a)`, which do not change the rows that are read. */
function skipIndexHints(cursor: Cursor): void {
  while (/^(USE|FORCE|IGNORE)$/.test(cursor.word()) && /^(INDEX|KEY)$/.test(cursor.word(1))) {
    cursor.at += 2;
    // FOR is followed by the one word JOIN, or by the two of ORDER BY or GROUP BY.
    if (cursor.accept("FOR")) cursor.at += cursor.word() === "JOIN" ? 1 : 2;
    cursor.skipParentheses();
  }
}
