import type { Coverable } from "../plan/definition.ts";

const serials = new WeakMap<Coverable, number>();
let lastSerial = 0;

/**
 * The statement with a comment that makes each connection prepare it anew for each new definition. MySQL keeps the type
 * that it first gave to a parameter, even after DDL:
 *   fill  prepares `WHERE code > ?` while `code` is a DATE
 *   DDL   makes `code` a VARCHAR
 *   fill  sends 'abc', which MySQL still reads as a date, and stores an empty result
 */
export function preparedFor(definition: Coverable, sql: string): string {
  if (!serials.has(definition)) serials.set(definition, ++lastSerial);
  return `${sql}\n/* definition ${serials.get(definition)} */`;
}
