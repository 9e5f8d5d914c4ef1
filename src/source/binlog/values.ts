import { decimalText, withFraction } from "../../schema/canonical.ts";
import { MAX_CELL_BYTES } from "../../schema/change.ts";
import type { ValueType } from "../../schema/table.ts";
import { decodeText } from "./charsets.ts";
import { decimalBytes, Wire, type WireColumn } from "./table-map.ts";

/** Returns the canonical text of a value in a row event, or undefined if it cannot be decoded exactly. */
export function decodeValue(bytes: Buffer, wire: WireColumn, type: ValueType): string | undefined {
  if (bytes.length > MAX_CELL_BYTES) return undefined;
  switch (type.kind) {
    case "integer":
      if (wire.code === Wire.bit) return String(BigInt(`0x${bytes.toString("hex")}`));
      if (bytes.length === 8) return String(type.unsigned ? bytes.readBigUInt64LE() : bytes.readBigInt64LE());
      return String(type.unsigned ? bytes.readUIntLE(0, bytes.length) : bytes.readIntLE(0, bytes.length));
    case "year": {
      // The byte counts from 1900, except that 0 stands for the year 0.
      const stored = bytes.readUInt8();
      return String(stored === 0 ? 0 : stored + 1900);
    }
    case "decimal":
      return decodeDecimal(bytes, wire.meta >> 8, wire.meta & 0xff);
    case "date": {
      // From the highest bits down, a date holds the year, 4 bits of month and 5 bits of day.
      const packed = bytes.readUIntLE(0, 3);
      return dateText(packed >> 9, (packed >> 5) & 15, packed & 31);
    }
    case "time":
      return decodeTime(bytes);
    case "datetime":
      return wire.code === Wire.timestamp ? decodeTimestamp(bytes, type.utcOffsetSeconds ?? 0) : decodeDatetime(bytes);
    case "binary":
      // The binlog leaves out the zero bytes at the end of a BINARY.
      return bytes.toString("hex").padEnd((type.fixedLength ?? 0) * 2, "0");
    case "text":
      if (!type.labels) return decodeText(bytes, type.charset);
      // An ENUM is stored as the number of its label, from 1. An invalid value is stored as 0, and reads as "".
      return ["", ...type.labels][bytes.readUIntLE(0, bytes.length)];
    case "opaque":
      return undefined;
  }
}

function padded(value: number, digits = 2): string {
  return String(value).padStart(digits, "0");
}

function dateText(year: number, month: number, day: number): string {
  return `${padded(year, 4)}-${padded(month)}-${padded(day)}`;
}

/** Prints a time that is packed as the hours, then 6 bits of minutes and 6 bits of seconds. */
export function clockText(packed: number): string {
  return `${padded(packed >> 12)}:${padded((packed >> 6) & 63)}:${padded(packed & 63)}`;
}

/** Each byte from `start` on holds two more digits of a second. */
function fractionText(bytes: Buffer, start: number): string {
  const length = bytes.length - start;
  return length === 0 ? "" : padded(bytes.readUIntBE(start, length), length * 2);
}

/** Prints a date and time that is packed as `year * 13 + month`, then 5 bits of day and 17 bits of clock time. */
export function momentText(packed: number): string {
  const date = Math.floor(packed / 2 ** 17);
  const yearAndMonth = date >> 5;
  return `${dateText(Math.floor(yearAndMonth / 13), yearAndMonth % 13, date & 31)} ${clockText(packed % 2 ** 17)}`;
}

function decodeDatetime(bytes: Buffer): string {
  // The highest of the 40 bits is a sign bit, which is always set.
  return withFraction(momentText(bytes.readUIntBE(0, 5) - 2 ** 39), fractionText(bytes, 5));
}

function decodeTimestamp(bytes: Buffer, utcOffsetSeconds: number): string {
  const seconds = bytes.readUInt32BE();
  if (seconds === 0) return "0000-00-00 00:00:00";
  const local = new Date((seconds + utcOffsetSeconds) * 1000).toISOString();
  return withFraction(`${local.slice(0, 10)} ${local.slice(11, 19)}`, fractionText(bytes, 4));
}

/**
 * A TIME, with its fraction, is one signed number. It is stored with half of its range added, so that it sorts as
 * bytes.
 */
function decodeTime(bytes: Buffer): string {
  const signed = bytes.readUIntBE(0, bytes.length) - 2 ** (bytes.length * 8 - 1);
  const magnitude = Buffer.alloc(bytes.length);
  magnitude.writeUIntBE(Math.abs(signed), 0, bytes.length);
  return withFraction(`${signed < 0 ? "-" : ""}${clockText(magnitude.readUIntBE(0, 3))}`, fractionText(magnitude, 3));
}

/** The first bit is set for a positive number, and a negative one has all its bits inverted. */
export function decodeDecimal(stored: Buffer, precision: number, scale: number): string {
  const negative = stored.readUInt8() < 0x80;
  const bytes = Buffer.from(stored.map((byte, index) => byte ^ (negative ? 0xff : 0) ^ (index === 0 ? 0x80 : 0)));
  let at = 0;
  const group = (digits: number): string => {
    const length = decimalBytes(digits);
    at += length;
    return digits === 0 ? "" : padded(bytes.readUIntBE(at - length, length), digits);
  };
  const fullGroups = (digits: number): string =>
    Array.from({ length: Math.floor(digits / 9) }, () => group(9)).join("");
  const whole = group((precision - scale) % 9) + fullGroups(precision - scale);
  return decimalText(negative, whole, fullGroups(scale) + group(scale % 9));
}
