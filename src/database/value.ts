import { isBadStatement } from "../drivers/mysql/errors.ts";
import { type Bound, type Session } from "../drivers/mysql/session.ts";
import { type Definition, MEMBER } from "../plan/definition.ts";
import { listOfItems, paddedItems } from "../plan/lists.ts";
import type { Param } from "../plan/param.ts";
import { ResultTooLarge, selectJson } from "./json-result.ts";
import { preparedFor } from "./prepared-for.ts";

const MAX_ROWS = 100_000;
export const MAX_VALUE_BYTES = 16 << 20;

export interface Value {
  /** Undefined for "no such row". */
  readonly json: string | undefined;
  readonly empty: boolean;
}

/** Runs a cache's query. `values` are canonical, in the key's order. */
export async function selectValue(session: Session, definition: Definition, values: readonly string[]): Promise<Value> {
  const { cache, utcOffsetSeconds } = definition;
  const { sql, bound } = await bindQuery(session, definition, values);
  const limits = { maxRows: cache.result === "row" ? 1 : MAX_ROWS, maxBytes: MAX_VALUE_BYTES };
  // Every miss comes here, and V8 is slow at a spread that adds a field.
  const { names, dates, bigint } = cache.style;
  const rows = await selectJson(session, sql, bound, limits, { names, dates, bigint, utcOffsetSeconds });
  return { json: cache.result === "rows" ? `[${rows.join(",")}]` : rows[0], empty: rows.length === 0 };
}

/** Readies the session for a cache's query, and gives the statement. With `members`, it is for only those of a collection. */
export async function bindQuery(
  session: Session,
  definition: Definition,
  values: readonly string[],
  members?: readonly string[],
): Promise<{ sql: string; bound: Bound[] }> {
  const { cache, settings } = definition;
  const ofMembers = members && definition.members;
  const select = ofMembers?.select ?? definition.select;
  if (!select || !settings) throw new QueryUnfit(`The cache ${cache.name} is broken, so its query is not run`);
  const bySlot = select.slots.map((slot): Bound[] => {
    if (members && ofMembers && slot === MEMBER)
      return paddedItems(listOfItems(members)).map((text) => ({ type: ofMembers.type, text }));
    const index = definition.params.findIndex(({ name }) => name === slot);
    const { type, list } = definition.params[index] as Param;
    const value = values[index] ?? "";
    return (list ? paddedItems(value) : [value]).map((text) => ({ type, text }));
  });
  const sql = select.pieces.map((piece, index) => piece + (bySlot[index] ?? []).map(() => "?").join(", ")).join("");
  // The definition was derived under these settings. In another zone, a TIMESTAMP key would name another row.
  await session.adopt(settings);
  return { sql: preparedFor(definition, sql), bound: ([] as Bound[]).concat(...bySlot) };
}

class QueryUnfit extends Error {}

/** Whether a cache's query failed in a way that it would again. */
export function isUnanswerable(error: unknown): boolean {
  return isBadStatement(error) || error instanceof ResultTooLarge || error instanceof QueryUnfit;
}
