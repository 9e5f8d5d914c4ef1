import type { ResultColumn, Session } from "../drivers/mysql/session.ts";
import type { AppDefinition } from "../plan/definition.ts";
import { type JsonStyle, jsonWriter, plainValue, ResultTooLarge } from "./json-result.ts";
import { bindQuery } from "./value.ts";

const MAX_ELEMENTS = 1_000_000;
const MAX_BYTES = 128 << 20;
/** Redis's GEO covers no more than a Web Mercator map does. */
const MAX_DEGREES = { longitude: 180, latitude: 85.05112878 };
const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

/**
 * One element of a collection, as the arguments of the command that adds it: a list's value, a hash's field and value, or
 * a member after its score or its longitude and latitude.
 */
export type Element = readonly string[];

export interface Elements {
  readonly elements: readonly Element[];
  /** The same elements, unless they are a list's or a hash's. */
  readonly byMember: ReadonlyMap<string, Element>;
  /** How many rows Redis would have refused, and what was wrong with the first. It is logged, so it quotes no value. */
  readonly leftOut: { readonly count: number; readonly why: string } | undefined;
}

type Cells = (name: string) => string | null;

/** Runs a collection's query. With `members`, which are canonical, it reads only those. */
export async function selectElements(
  session: Session,
  definition: AppDefinition,
  values: readonly string[],
  members?: readonly string[],
): Promise<Elements> {
  const { cache, fields: names, utcOffsetSeconds } = definition;
  const style: JsonStyle = { ...cache.style, utcOffsetSeconds };
  const { sql, bound } = await bindQuery(session, definition, values, members);
  const places = new Map(names.map((name, at) => [name.toLowerCase(), at]));
  const toJson = jsonWriter(style);
  const inOrder: Element[] = [];
  const byMember = new Map<string, Element>();
  const maxRows = cache.type === "hash" ? 1 : MAX_ELEMENTS;
  let [rows, bytes] = [0, 0];
  let leftOut: Elements["leftOut"];

  const add = (element: Element | string): void => {
    if (typeof element === "string") {
      leftOut = { count: (leftOut?.count ?? 0) + 1, why: leftOut?.why ?? element };
      return;
    }
    for (const text of element) bytes += Buffer.byteLength(text);
    if (bytes > MAX_BYTES) throw new ResultTooLarge("bytes", MAX_BYTES);
    if (cache.type === "list" || cache.type === "hash") inOrder.push(element);
    else if (outranks(element, byMember.get(memberOf(element)))) byMember.set(memberOf(element), element);
  };
  await session.each(sql, bound, (row, fields) => {
    if (++rows > maxRows) throw new ResultTooLarge("rows", maxRows);
    const cellAt = (at: number): string | null => plainValue(row[at], fields[at] as ResultColumn, style);
    if (cache.type === "hash") {
      for (const [at, name] of names.entries()) {
        const text = cellAt(at);
        if (text !== null) add([name, text]);
      }
    } else if (cache.type === "list") {
      const text = fields.length === 1 ? cellAt(0) : toJson(row, fields);
      add(text === null ? "an element is NULL" : [text]);
    } else {
      add(memberElement(cache.type, (name) => cellAt(places.get(name) ?? 0)));
    }
  });
  return { elements: inOrder.length > 0 ? inOrder : [...byMember.values()], byMember, leftOut };
}

export function memberOf(element: Element): string {
  return element.at(-1) ?? "";
}

/** Gives what is wrong as a string. */
function memberElement(type: string, cell: Cells): Element | string {
  const member = cell("member");
  if (member === null) return "a member is NULL";
  const limits = type === "geo" ? MAX_DEGREES : type === "zset" ? { score: Number.MAX_VALUE } : {};
  const numbers: string[] = [];
  for (const [name, most] of Object.entries(limits)) {
    const text = cell(name);
    if (text === null || !NUMBER.test(text) || Math.abs(Number(text)) > most)
      return `a ${name} is ${text === null ? "NULL" : "no number in Redis's range"}`;
    numbers.push(String(Number(text)));
  }
  return [...numbers, member];
}

/** Of a member's several rows the one with the highest numbers counts, so that the order of rows decides nothing. */
function outranks(element: Element, known: Element | undefined): boolean {
  if (!known) return true;
  const at = element.findIndex((text, index) => text !== known[index]);
  return at >= 0 && Number(element[at]) > Number(known[at]);
}
