import type { RowStyle } from "../config/config.ts";
import { type Bound, type ResultColumn, ResultType, type Session } from "../drivers/mysql/session.ts";
import { camelCase } from "../schema/table.ts";

export interface ResultLimits {
  readonly maxRows: number;
  readonly maxBytes: number;
}

export interface JsonStyle extends RowStyle {
  /** Needed for `dates: epochMs`. */
  readonly utcOffsetSeconds: number | undefined;
}

export class ResultTooLarge extends Error {
  readonly limit: "rows" | "bytes";

  constructor(limit: "rows" | "bytes", most: number) {
    super(`The result has more than ${most} ${limit === "rows" && most === 1 ? "row" : limit}`);
    this.limit = limit;
  }
}

/** Each row as the text of a JSON object. Integers keep every digit, DECIMAL is a string, and bytes are hex. */
export async function selectJson(
  session: Session,
  sql: string,
  values: readonly Bound[],
  { maxRows, maxBytes }: ResultLimits,
  style: JsonStyle,
): Promise<string[]> {
  const rows: string[] = [];
  let bytes = 0;
  const toJson = jsonWriter(style);
  await session.each(sql, values, (row, fields) => {
    if (rows.length === maxRows) throw new ResultTooLarge("rows", maxRows);
    const text = toJson(row, fields);
    bytes += Buffer.byteLength(text) + 1;
    if (bytes > maxBytes) throw new ResultTooLarge("bytes", maxBytes);
    rows.push(text);
  });
  return rows;
}

/** Gives what writes the rows of one result as JSON objects. */
export function jsonWriter(style: JsonStyle): (row: readonly unknown[], fields: readonly ResultColumn[]) => string {
  let names: string[] | undefined;
  return (row, fields) => {
    names ??= fields.map(({ name }) => JSON.stringify(style.names === "camelCase" ? camelCase(name) : name));
    return `{${fields.map((field, index) => `${names?.[index]}:${jsonValue(row[index], field, style)}`).join(",")}}`;
  };
}

/** A value as its JSON has it, but a string without quotes and escapes. */
export function plainValue(value: unknown, field: ResultColumn, style: JsonStyle): string | null {
  const json = jsonValue(value, field, style);
  if (field.columnType === ResultType.JSON) return value === null ? null : json;
  if (json === "null") return null;
  return json.startsWith('"') ? (JSON.parse(json) as string) : json;
}

/** Each value as text, bytes in hex. Undefined when there are more than `maxRows`. */
export async function selectTexts(
  session: Session,
  sql: string,
  values: readonly Bound[],
  maxRows: number,
): Promise<Map<string, string | null>[] | undefined> {
  const rows: Map<string, string | null>[] = [];
  let count = 0;
  await session.each(sql, values, (row, fields) => {
    if (++count > maxRows) return;
    rows.push(new Map(fields.map((field, index) => [field.name.toLowerCase(), textValue(row[index], field)])));
  });
  return count > maxRows ? undefined : rows;
}

function textValue(value: unknown, field: ResultColumn): string | null {
  if (value === null) return null;
  if (!Buffer.isBuffer(value)) return typeof value === "string" ? value : JSON.stringify(value);
  return field.columnType === ResultType.BIT ? String(BigInt(`0x0${value.toString("hex")}`)) : value.toString("hex");
}

/** A zero date is null. */
function epochMs(text: string, utcOffsetSeconds = 0): string {
  const time = Date.parse(`${text.slice(0, 10)}T${text.slice(11, 23) || "00:00:00"}Z`);
  return Number.isNaN(time) ? "null" : String(time - utcOffsetSeconds * 1000);
}

/** A date with a zero month or day is null, since no reader of ISO dates takes it. */
function isoDate(text: string): string {
  return text.includes("-00") ? "null" : `"${text.replace(" ", "T")}"`;
}

function jsonValue(value: unknown, field: ResultColumn, style: JsonStyle): string {
  const text = textValue(value, field);
  if (text === null) return "null";
  switch (field.columnType) {
    case ResultType.DATE:
    case ResultType.DATETIME:
    case ResultType.TIMESTAMP:
      if (style.dates === "text") return `"${text}"`;
      return style.dates === "iso" ? isoDate(text) : epochMs(text, style.utcOffsetSeconds);
    case ResultType.LONGLONG:
      return style.bigint === "string" ? `"${text}"` : text;
    case ResultType.BIT:
    case ResultType.JSON:
      return text;
    case ResultType.FLOAT:
      return shortestFloat(value as number);
    default:
      return typeof value === "string" || Buffer.isBuffer(value) ? JSON.stringify(text) : text;
  }
}

/** A FLOAT arrives widened, 1.1 as 1.100000023841858. */
export function shortestFloat(value: number): string {
  for (let digits = 1; digits < 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(Number(value.toPrecision(9)));
}
