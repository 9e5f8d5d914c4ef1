import { tokenize } from "../sql/tokens.ts";
import type { ValueType } from "./table.ts";

/** A column as `information_schema.COLUMNS` describes it. */
export interface ColumnDescription {
  readonly dataType: string;
  readonly columnType: string;
  readonly charset: string | null;
  readonly collation: string | null;
}

const INTEGER_BITS: Readonly<Record<string, number>> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32, bigint: 64 };

/**
 * Works out how a column's values compare. `utcOffsetSeconds` is the offset of the time zone in which queries run, or
 * undefined if that offset may change.
 */
export function valueTypeOf(column: ColumnDescription, utcOffsetSeconds: number | undefined): ValueType {
  const { dataType, columnType, charset, collation } = column;
  // These are the numbers in parentheses, as in "decimal(10,2)" or "datetime(3)".
  const [size = 0, scale = 0] = /\(([\d,]+)\)/.exec(columnType)?.[1]?.split(",").map(Number) ?? [];
  const zerofill = columnType.includes("zerofill");
  const bits = INTEGER_BITS[dataType];
  if (bits)
    return { kind: "integer", bits, unsigned: columnType.includes("unsigned"), ...(zerofill && { zerofill: size }) };
  if (charset && collation && /char$|text$/.test(dataType)) return { kind: "text", charset, collation };
  if (charset && collation && dataType === "enum") {
    const labels = [...tokenize(columnType)].filter(({ kind }) => kind === "string").map(({ text }) => text);
    // The catalog prints "?" for an emoji, and backslash escapes for some other characters. Such labels cannot be
    // trusted, so that ENUM ends up opaque.
    if (!/[?\\]/.test(columnType)) return { kind: "text", charset, collation, labels };
  }
  if (dataType === "varbinary" || dataType.endsWith("blob")) return { kind: "binary" };
  switch (dataType) {
    case "binary":
      return { kind: "binary", fixedLength: size };
    case "bit":
      return { kind: "integer", bits: size, unsigned: true };
    case "decimal":
      return { kind: "decimal", precision: size, scale, zerofill };
    case "year":
    case "date":
      return { kind: dataType };
    case "time":
    case "datetime":
      return { kind: dataType, fraction: size };
    case "timestamp":
      return utcOffsetSeconds === undefined
        ? { kind: "opaque", why: 'is a TIMESTAMP in a zone that may shift (set mysql.timeZone, such as "+00:00")' }
        : { kind: "datetime", fraction: size, utcOffsetSeconds };
    default:
      return { kind: "opaque", why: `is of type ${dataType}, whose values cannot be matched exactly` };
  }
}

/** Converts a zone such as "+08:00" to seconds. Returns undefined for a named zone, whose offset may change. */
export function utcOffsetSeconds(timeZone: string): number | undefined {
  const [, sign, hours, minutes] = /^([+-])(\d\d?):(\d\d)$/.exec(timeZone) ?? [];
  if (!sign) return undefined;
  const seconds = Number(hours) * 3600 + Number(minutes) * 60;
  return sign === "-" ? -seconds : seconds;
}
