// MySQL opens a snapshot only when it reads a table. An empty result proves nothing by itself: for `WHERE 1 = 0` it reads
// none. But it cannot know without a read that no row has some values, if the columns could hold those values.

import { type Column, findColumn, type Table, tableId } from "../../../schema/table.ts";
import { fromUtf8 } from "../../../sql/byte-text.ts";
import { indexOfParam, type Literal } from "../../../sql/literals.ts";
import type { Dependencies } from "../cache/dependencies.ts";
import { paramsOf, type Select } from "./select.ts";
import type { ClientSession } from "./session.ts";

const MAX_SHAPE_LENGTH = 4 << 10;
const SEARCH =
  /^SELECT [^()]+? FROM [\w`.]+(?: (?:AS )?[\w`]+)? WHERE (.+?)(?: ORDER BY [\w`., ]+?)?(?: LIMIT :(p\d+))?$/i;
const EQUALITY = /^[( ]*(?:`?\w+`?\.)?`?(\w+)`?(?: ?= ?:(p\d+)| IN ?\(:(list\d+)\))[ )]*$/i;

/** A SELECT that only compares distinct columns of one table with values. */
interface KeySearch {
  readonly table: Table;
  /** The parameter that each column is compared with. */
  readonly compared: ReadonlyMap<Column, number>;
  readonly limit: number | undefined;
}

const searches = new WeakMap<Dependencies, KeySearch | undefined>();

/** Whether a result of so many rows proves that MySQL read a table for it, and so opened its transaction's snapshot. */
export function provesRead(session: ClientSession, select: Select, dependencies: Dependencies, rows: number): boolean {
  const { statement, execution } = select;
  const { database = session.state.database ?? "", name } = statement.rowSource ?? {};
  // Only tables have pins. A view may make up rows.
  if (name === undefined || !dependencies.pins.has(tableId({ database: fromUtf8(database), name: fromUtf8(name) })))
    return false;
  if (rows > 0) return true;
  const search = keySearchOf(statement.shape, dependencies);
  const mayGiveRows = session.state.period.settings?.allowsRows && !/sql_select_limit/i.test(statement.text);
  // A value that fits no partition is ruled out with no read.
  if (!search || !mayGiveRows || !session.isUnpartitioned(search.table)) return false;
  return couldFindRow(search, paramsOf(statement, execution));
}

function keySearchOf(shape: string, dependencies: Dependencies): KeySearch | undefined {
  if (!searches.has(dependencies)) searches.set(dependencies, readSearch(shape, dependencies));
  return searches.get(dependencies);
}

/** Whether a row could meet the search, as far as the types of the columns tell. */
function couldFindRow({ compared, limit }: KeySearch, params: readonly (readonly Literal[])[]): boolean {
  const [count] = limit === undefined ? [] : (params[limit] ?? []);
  if (limit !== undefined && !(count?.kind === "number" && Number(count.text) > 0)) return false;
  return [...compared].every(([column, param]) => params[param]?.every((value) => canHold(column, value)));
}

function readSearch(shape: string, { uses }: Dependencies): KeySearch | undefined {
  const [, where, limit] = (shape.length <= MAX_SHAPE_LENGTH && SEARCH.exec(shape)) || [];
  const table = uses.length === 1 ? uses[0]?.definition.rules[0]?.table : undefined;
  if (!where || !table) return undefined;
  const compared = new Map<Column, number>();
  for (const condition of where.split(/ AND /i)) {
    const [, name = "", single, list = ""] = EQUALITY.exec(condition) ?? [];
    const column = findColumn(table, name);
    if (!column || column.generated || compared.has(column)) return undefined;
    compared.set(column, indexOfParam(single ?? list));
  }
  return { table, compared, limit: limit === undefined ? undefined : indexOfParam(limit) };
}

function canHold({ type, columnType }: Column, value: Literal): boolean {
  if (value.kind !== "number" && value.kind !== "string") return false;
  if (type.kind === "integer") {
    if (!/^-?\d{1,20}$/.test(value.text)) return false;
    const number = BigInt(value.text);
    return (type.unsigned ? BigInt.asUintN(type.bits, number) : BigInt.asIntN(type.bits, number)) === number;
  }
  const length = Number(/^var(?:char|binary)\((\d+)\)/.exec(columnType)?.[1]);
  return value.kind === "string" && value.text.length <= length && /^[ -~]*$/.test(value.text);
}
