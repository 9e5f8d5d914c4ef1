import type { ValueType } from "./table.ts";

const MIN_YEAR = 1901;
const MAX_YEAR = 2155;
const MAX_TIME_HOURS = 838;

/**
 * Returns a value's canonical text, which is the same whether the value comes from a request or from the binlog:
 * numbers and fractions of a second have no needless zeros, bytes are in lower-case hex, and text stays as it is.
 *
 * Returns undefined if the text is not a value of the type. That includes all that MySQL would round, cut or guess at.
 */
export function canonical(type: ValueType, text: string): string | undefined {
  switch (type.kind) {
    case "integer":
      return canonicalInteger(text, type);
    case "year": {
      const year = Number(canonicalInteger(text, { bits: 16, unsigned: true }));
      return year === 0 || (year >= MIN_YEAR && year <= MAX_YEAR) ? String(year) : undefined;
    }
    case "decimal": {
      const [, sign = "", whole, fraction = ""] = /^([+-]?)(\d+)(?:\.(\d+))?$/.exec(text) ?? [];
      if (whole === undefined) return undefined;
      const fits =
        trimLeadingZeros(whole).length <= type.precision - type.scale &&
        trimTrailingZeros(fraction).length <= type.scale;
      return fits ? decimalText(sign === "-", whole, fraction) : undefined;
    }
    case "date":
      return isDate(text) ? text : undefined;
    case "datetime": {
      const [, date = "", time = "00:00:00", fraction = ""] =
        /^(.{10})(?:[ T]((?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d)(?:\.(\d+))?)?$/.exec(text) ?? [];
      return isDate(date) && trimTrailingZeros(fraction).length <= type.fraction
        ? withFraction(`${date} ${time}`, fraction)
        : undefined;
    }
    case "time": {
      const [, sign, hours, rest, fraction = ""] = /^(-?)(\d{1,3})(:[0-5]\d:[0-5]\d)(?:\.(\d+))?$/.exec(text) ?? [];
      if (hours === undefined || Number(hours) > MAX_TIME_HOURS || trimTrailingZeros(fraction).length > type.fraction)
        return undefined;
      const time = withFraction(`${String(Number(hours)).padStart(2, "0")}${rest}`, fraction);
      return time === "00:00:00" ? time : `${sign}${time}`;
    }
    case "binary": {
      const hex = text.replaceAll("-", "").toLowerCase();
      const fits = type.fixedLength === undefined ? hex.length % 2 === 0 : hex.length === type.fixedLength * 2;
      return fits && /^[0-9a-f]*$/.test(hex) ? hex : undefined;
    }
    case "text":
      // A number that is not a label of the ENUM is refused, because its meaning depends on the query plan: an index
      // lookup takes '2' as "the second label", and a scan does not.
      return type.labels && /^\s*[+-]?\d+\s*$/.test(text) && !type.labels.includes(text) ? undefined : text;
    case "opaque":
      return text;
  }
}

const ZERO_DATES: Partial<Record<ValueType["kind"], string>> = { date: "0000-00-00", datetime: "0000-00-00 00:00:00" };

/** Undefined for a type that has none. */
export function zeroDateOf({ kind }: ValueType): string | undefined {
  return ZERO_DATES[kind];
}

/**
 * The same as `canonical`, for a value of a row or a key. That can be the zero date, which soft-delete schemas put into
 * unique keys. As a constant in a query it stays unknown, since the SQL mode decides what it means there.
 */
export function canonicalValue(type: ValueType, text: string): string | undefined {
  return (/^0000-00-00([ T]00:00:00(\.0+)?)?$/.test(text) && zeroDateOf(type)) || canonical(type, text);
}

/** Describes the values of a type for an error message. The text continues the phrase "must be ...". */
export function expectation(type: ValueType): string {
  switch (type.kind) {
    case "integer":
      return `an integer from ${integerRange(type).join(" to ")}`;
    case "year":
      return `a year from ${MIN_YEAR} to ${MAX_YEAR}`;
    case "decimal":
      return `a number with at most ${type.precision - type.scale} digits before the point and ${type.scale} after`;
    case "date":
      return "a date such as 2024-01-31";
    case "datetime":
      return `a time such as 2024-01-31 23:59:59, with no zone and at most ${type.fraction} decimals`;
    case "time":
      return `a time such as 23:59:59, with at most ${type.fraction} decimals`;
    case "binary":
      return `${type.fixedLength ?? "whole"} bytes in hex`;
    case "text":
    case "opaque":
      return "one of the column's labels, not its number";
  }
}

export function decimalText(negative: boolean, whole: string, fraction: string): string {
  const digits = withFraction(trimLeadingZeros(whole) || "0", fraction);
  return negative && digits !== "0" ? `-${digits}` : digits;
}

export function withFraction(whole: string, fraction: string): string {
  const digits = trimTrailingZeros(fraction);
  return digits ? `${whole}.${digits}` : whole;
}

/** Pads a canonical text with zeros to `scale` decimals, as MySQL prints it. */
export function withScale(text: string, scale: number): string {
  const [whole, fraction = ""] = text.split(".");
  return scale === 0 ? text : `${whole}.${fraction.padEnd(scale, "0")}`;
}

interface IntegerType {
  readonly bits: number;
  readonly unsigned: boolean;
}

function canonicalInteger(text: string, type: IntegerType): string | undefined {
  // The usual id needs no BigInt: up to nine digits always fit in 32 bits.
  if (type.bits >= 32 && /^[1-9]\d{0,8}$/.test(text)) return text;
  if (!/^[+-]?\d+$/.test(text)) return undefined;
  const value = BigInt(text);
  const [min, max] = integerRange(type);
  return value >= min && value <= max ? String(value) : undefined;
}

function integerRange({ bits, unsigned }: IntegerType): [bigint, bigint] {
  const count = 1n << BigInt(bits);
  return unsigned ? [0n, count - 1n] : [-count / 2n, count / 2n - 1n];
}

function isDate(text: string): boolean {
  if (!/^\d{4}-\d\d-\d\d$/.test(text)) return false;
  const time = Date.parse(text);
  return !Number.isNaN(time) && new Date(time).toISOString().startsWith(text);
}

function trimLeadingZeros(digits: string): string {
  return digits.replace(/^0+/, "");
}

function trimTrailingZeros(digits: string): string {
  return digits.replace(/0+$/, "");
}
