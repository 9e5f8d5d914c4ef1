import mysql, { type FieldPacket } from "mysql2";
import type { Bound, Session } from "./session.ts";

export interface ResultLimits {
  readonly maxRows: number;
  readonly maxBytes: number;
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
): Promise<string[]> {
  const rows: string[] = [];
  let bytes = 0;
  await session.each(sql, values, (row, fields) => {
    if (rows.length === maxRows) throw new ResultTooLarge("rows", maxRows);
    const members = fields.map((field, index) => `${JSON.stringify(field.name)}:${jsonValue(row[index], field)}`);
    const text = `{${members.join(",")}}`;
    bytes += Buffer.byteLength(text) + 1;
    if (bytes > maxBytes) throw new ResultTooLarge("bytes", maxBytes);
    rows.push(text);
  });
  return rows;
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

function textValue(value: unknown, field: FieldPacket): string | null {
  if (value === null) return null;
  if (!Buffer.isBuffer(value)) return typeof value === "string" ? value : JSON.stringify(value);
  return field.columnType === mysql.Types.BIT ? String(BigInt(`0x0${value.toString("hex")}`)) : value.toString("hex");
}

function jsonValue(value: unknown, field: FieldPacket): string {
  const text = textValue(value, field);
  if (text === null) return "null";
  switch (field.columnType) {
    case mysql.Types.LONGLONG:
    case mysql.Types.BIT:
    case mysql.Types.JSON:
      return text;
    case mysql.Types.FLOAT:
      return shortestFloat(value as number);
    default:
      return typeof value === "string" || Buffer.isBuffer(value) ? JSON.stringify(text) : text;
  }
}

/** A FLOAT arrives widened, 1.1 as 1.100000023841858. */
function shortestFloat(value: number): string {
  for (let digits = 1; digits < 9; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
  return String(Number(value.toPrecision(9)));
}
