import { withScale } from "../../schema/canonical.ts";
import { Wire } from "./table-map.ts";
import { clockText, decodeDecimal, momentText } from "./values.ts";

// The type byte of a value in MySQL's binary JSON. A small array, which needs no name here, is 2.
const SMALL_OBJECT = 0;
const LARGE_OBJECT = 1;
const LARGE_ARRAY = 3;
const LITERAL = 4;
const INT16 = 5;
const UINT16 = 6;
const INT32 = 7;
const UINT32 = 8;
const INT64 = 9;
const UINT64 = 10;
const DOUBLE = 11;
const STRING = 12;
const OPAQUE = 15;

// Inside JSON, these SQL types have other codes than in a row event.
const SQL_TIMESTAMP = 7;
const SQL_TIME = 11;
const SQL_DATETIME = 12;

/** Converts a JSON column from MySQL's binary form to the text that a SELECT would give. */
export function jsonText(bytes: Buffer): string {
  return bytes.length === 0 ? "null" : valueText(bytes.readUInt8(), bytes.subarray(1));
}

function valueText(type: number, bytes: Buffer): string {
  if (type <= LARGE_ARRAY) return containerText(type, bytes);
  switch (type) {
    case LITERAL:
      return ["null", "true", "false"][bytes.readUInt8()] ?? "null";
    case INT16:
    case INT32:
      return String(bytes.readIntLE(0, type === INT16 ? 2 : 4));
    case UINT16:
    case UINT32:
      return String(bytes.readUIntLE(0, type === UINT16 ? 2 : 4));
    case INT64:
      return String(bytes.readBigInt64LE());
    case UINT64:
      return String(bytes.readBigUInt64LE());
    case DOUBLE:
      return withPoint(bytes.readDoubleLE());
    case STRING:
      return JSON.stringify(lengthPrefixed(bytes).toString());
    case OPAQUE:
      return opaqueText(bytes.readUInt8(), lengthPrefixed(bytes.subarray(1)));
    default:
      throw new RangeError("A JSON value has an unknown type");
  }
}

/** Prints a floating-point number, with ".0" after a whole one. */
export function withPoint(value: number): string {
  return String(value).replace(/^-?\d+$/, "$&.0");
}

/**
 * Prints an object or an array. Its bytes hold, in order: the count of members, the total size, an offset and a length
 * for each key, a type and an offset for each value, and then the keys and values themselves.
 */
function containerText(type: number, bytes: Buffer): string {
  const width = type === LARGE_OBJECT || type === LARGE_ARRAY ? 4 : 2;
  const keyed = type === SMALL_OBJECT || type === LARGE_OBJECT;
  const count = bytes.readUIntLE(0, width);
  const valuesAt = width * 2 + (keyed ? count * (width + 2) : 0);
  const members = Array.from({ length: count }, (_, index) => {
    const at = valuesAt + index * (width + 1);
    const memberType = bytes.readUInt8(at);
    // A value that is small enough is stored in place of its offset.
    const inline = memberType >= LITERAL && memberType <= (width === 4 ? UINT32 : UINT16);
    const value = valueText(memberType, bytes.subarray(inline ? at + 1 : bytes.readUIntLE(at + 1, width)));
    if (!keyed) return value;
    const keyAt = width * 2 + index * (width + 2);
    const start = bytes.readUIntLE(keyAt, width);
    return `${JSON.stringify(bytes.toString("utf8", start, start + bytes.readUInt16LE(keyAt + width)))}: ${value}`;
  });
  return keyed ? `{${members.join(", ")}}` : `[${members.join(", ")}]`;
}

/** Returns the bytes after a length. Each byte of the length holds seven bits, and its top bit says that more follow. */
function lengthPrefixed(bytes: Buffer): Buffer {
  let length = 0;
  for (let at = 0; ; at++) {
    const byte = bytes.readUInt8(at);
    length += (byte & 0x7f) * 128 ** at;
    if (byte < 0x80) return bytes.subarray(at + 1, at + 1 + length);
  }
}

/** Prints a value of an SQL type that JSON lacks, such as a DECIMAL or a DATE. */
function opaqueText(type: number, bytes: Buffer): string {
  if (type === Wire.decimal) {
    const precision = bytes.readUInt8(0);
    const scale = bytes.readUInt8(1);
    return withScale(decodeDecimal(bytes.subarray(2), precision, scale), scale);
  }
  if (![Wire.date, SQL_TIMESTAMP, SQL_TIME, SQL_DATETIME].includes(type))
    return `"base64:type${type}:${bytes.toString("base64")}"`;
  const signed = bytes.readBigInt64LE();
  const magnitude = signed < 0n ? -signed : signed;
  // The low 24 bits hold the microseconds.
  const whole = Number(magnitude >> 24n);
  const micros = String(magnitude & 0xffffffn).padStart(6, "0");
  if (type === SQL_TIME) return `"${signed < 0n ? "-" : ""}${clockText(whole)}.${micros}"`;
  const text = `${momentText(whole)}.${micros}`;
  return `"${type === Wire.date ? text.slice(0, 10) : text}"`;
}
