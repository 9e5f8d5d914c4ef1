// Reads values in MySQL's binary form, as the execution of a prepared statement and query attributes have them.

import { type Literal, NULL, UNKNOWN } from "../../../sql/literals.ts";
import type { PayloadReader } from "../payload.ts";

const Type = { float: 4, double: 5, null: 6, timestamp: 7, date: 10, time: 11, datetime: 12 } as const;
/** The bytes of TINY, SHORT, LONG, LONGLONG, INT24 and YEAR. */
const INTEGER_BYTES: Readonly<Record<number, number>> = { 1: 1, 2: 2, 3: 4, 8: 8, 9: 4, 13: 2 };
const DECIMALS = [0, 246];
const STRINGS = [15, 253, 254];
const BLOBS = [249, 250, 251, 252];
export const UNSIGNED = 0x8000;
/** Up to here a double equals only one integer. */
const MAX_EXACT = 1e15;

/** `isNamed` is for a client that has query attributes, and so sends a name after each type. */
export function readTypes(reader: PayloadReader, count: number, isNamed: boolean): number[] {
  const types: number[] = [];
  while (types.length < count) {
    types.push(reader.u16());
    if (isNamed) reader.bytes(reader.lengthEncoded());
  }
  return types;
}

export function readValues(reader: PayloadReader, types: readonly number[], nulls: Buffer): Literal[] {
  return types.map((type, at) => (isNull(nulls, at) ? NULL : readValue(reader, type)));
}

export function isNull(nulls: Buffer, at: number): boolean {
  return (((nulls[at >> 3] ?? 0) >> (at & 7)) & 1) === 1;
}

/** One name for the types that MySQL does not tell apart in a parameter, such as all sizes of a signed integer. */
export function familyOf(typeAndSign: number): string {
  const type = typeAndSign & 0xff;
  if (INTEGER_BYTES[type]) return typeAndSign & UNSIGNED ? "unsigned" : "integer";
  if (STRINGS.includes(type)) return "string";
  if (type === Type.float || type === Type.double) return "double";
  if (DECIMALS.includes(type)) return "decimal";
  if (BLOBS.includes(type)) return "bytes";
  if (type === Type.datetime || type === Type.timestamp) return "datetime";
  if (type === Type.time) return "time";
  return type === Type.date ? "date" : `type ${type}`;
}

function readValue(reader: PayloadReader, typeAndSign: number): Literal {
  const type = typeAndSign & 0xff;
  const size = INTEGER_BYTES[type];
  if (size) {
    const bits = BigInt(`0x${Buffer.from(reader.bytes(size)).reverse().toString("hex")}`);
    return { kind: "number", text: String(typeAndSign & UNSIGNED ? bits : BigInt.asIntN(size * 8, bits)) };
  }
  if (type === Type.null) return NULL;
  if (type === Type.float || type === Type.double) {
    // JavaScript's clients send every number as a double.
    const value = type === Type.float ? reader.bytes(4).readFloatLE() : reader.bytes(8).readDoubleLE();
    return Number.isInteger(value) && Math.abs(value) < MAX_EXACT ? { kind: "double", text: String(value) } : UNKNOWN;
  }
  const bytes = reader.bytes(reader.lengthEncoded());
  if (type === Type.date || type === Type.datetime || type === Type.timestamp)
    return momentOf(bytes, type === Type.date);
  const text = bytes.toString("latin1");
  if (DECIMALS.includes(type)) return /^-?\d+(\.\d+)?$/.test(text) ? { kind: "number", text } : UNKNOWN;
  if (STRINGS.includes(type)) return { kind: "string", text };
  return BLOBS.includes(type) ? { kind: "bytes", text } : UNKNOWN;
}

function momentOf(bytes: Buffer, isDate: boolean): Literal {
  if (![4, 7, 11].includes(bytes.length)) return UNKNOWN;
  const padded = (value: number | undefined, digits = 2): string => String(value).padStart(digits, "0");
  const date = `${padded(bytes.readUInt16LE(), 4)}-${padded(bytes[2])}-${padded(bytes[3])}`;
  if (isDate || bytes.length === 4) return { kind: "temporal", text: date };
  const fraction = bytes.length === 11 ? `.${padded(bytes.readUInt32LE(7), 6)}` : "";
  return { kind: "temporal", text: `${date} ${padded(bytes[4])}:${padded(bytes[5])}:${padded(bytes[6])}${fraction}` };
}
