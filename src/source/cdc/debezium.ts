import { decimalText } from "../../schema/canonical.ts";
import type { Cell, Operation } from "../../schema/change.ts";
import type { Column } from "../../schema/table.ts";
import { quoteName } from "../../sql/tokens.ts";
import { trustedText } from "./java-text.ts";
import {
  bytesText,
  type Dialect,
  digitsOf,
  fromUtc,
  type Json,
  objectOf,
  rowsOf,
  type Spell,
  statementOf,
  tableOf,
  textOf,
  transactionOf,
  yearText,
} from "./message.ts";

const OPERATIONS = new Map<unknown, Operation>([
  ["c", "insert"],
  ["r", "insert"],
  ["u", "update"],
  ["d", "delete"],
]);
/**
 * Debezium sends a time as a count of units. For each of its schema types, this is how many decimals of a second a unit
 * is.
 */
const TIME_DIGITS: Readonly<Record<string, number>> = {
  Timestamp: 3,
  MicroTimestamp: 6,
  NanoTimestamp: 9,
  Time: 3,
  MicroTime: 6,
  NanoTime: 9,
};

const SECONDS_PER_DAY = 86_400;
const MAX_DECIMAL_SCALE = 30;

/** What Debezium writes for a TEXT or a BLOB that the binlog left out, under `binlog_row_image=NOBLOB`. */
const UNAVAILABLE = "__debezium_unavailable_value";
const UNAVAILABLE_BYTES = Buffer.from(UNAVAILABLE).toString("base64");

/** Decodes a message in Debezium's JSON format, with or without the wrapper that carries its schema. */
export const debezium: Dialect = (message, messageId) => {
  if (message.payload === null) return { changes: [] };
  const { op, before, after, source, ddl, databaseName } = objectOf(message.payload ?? message);
  const { db, table: name, gtid, ts_ms: at } = objectOf(source);
  const transaction = transactionOf(gtid, messageId, Number(digitsOf(at)));
  if (ddl !== undefined) return { changes: [statementOf(ddl, databaseName, transaction)], gtid };
  const table = tableOf(db, name);
  if (op === "t")
    return { changes: [statementOf(`TRUNCATE ${quoteName(table.database, table.name)}`, db, transaction)], gtid };
  const operation = OPERATIONS.get(op);
  if (!operation) throw new Error("Its operation is not known");
  const images = { insert: [after], update: [before, after], delete: [before] }[operation].map(objectOf);
  const fields = fieldsOf(fieldsOf(message.schema).find(({ field }) => field === "after"));
  const schemaOf = (column: Column): Json | undefined => fields.find(({ field }) => field === column.name);
  const spellBySchema: Spell = (value, column) => spell(value, column, schemaOf(column));
  const about = { table, operation, transaction, hidesZeroDates: true } as const;
  return { changes: [rowsOf(about, [images], [spellBySchema])], gtid };
};

function fieldsOf(schema: unknown): Json[] {
  return schema ? (objectOf(schema).fields as unknown[]).map(objectOf) : [];
}

/**
 * Converts one value to MySQL's text. `field` is the value's schema, if the message has one. Without it some types
 * cannot be read, because different settings of Debezium give values that look alike.
 */
function spell(value: unknown, { type, dataType }: Column, field: Json | undefined): Cell {
  if (value === null) return null;
  const text = textOf(value);
  const digits = /^-?\d+$/.exec(digitsOf(value) ?? "")?.[0];
  // This is the last part of a name such as "io.debezium.time.MicroTimestamp".
  const kind = textOf(field?.name)?.replace(/.*\./, "") ?? "";
  const bytes = text === undefined ? undefined : Buffer.from(text, "base64");
  if (text === UNAVAILABLE || text === UNAVAILABLE_BYTES) return undefined;
  switch (type.kind) {
    case "integer":
      // Only a BIT is read from a boolean. A TINYINT(1) may come as one too, but there `true` is any of 255 values.
      if (dataType === "bit") {
        if (typeof value === "boolean") return value ? "1" : "0";
        // The bytes of a wider BIT come lowest first.
        return bytes && String(BigInt(`0x0${bytes.reverse().toString("hex")}`));
      }
      if (kind === "Decimal" && bytes) return decimalOf(bytes, 0);
      return digits && type.unsigned && type.bits === 64 ? String(BigInt.asUintN(64, BigInt(digits))) : digits;
    case "decimal":
      if (kind === "Decimal" && bytes) return decimalOf(bytes, Number((field?.parameters as Json | undefined)?.scale));
      return field?.type === "string" || text?.includes(".") ? text : undefined;
    case "year":
      return yearText(digits);
    case "date":
      return digits && isoText(Number(digits) * SECONDS_PER_DAY)?.slice(0, 10);
    case "datetime":
    case "time": {
      if (type.kind === "datetime" && type.utcOffsetSeconds !== undefined) return fromUtc(text, type.utcOffsetSeconds);
      const scale = TIME_DIGITS[kind];
      return digits && scale && scale >= type.fraction ? timeOf(BigInt(digits), scale, type.kind) : undefined;
    }
    case "binary":
      return field?.type === "bytes" && bytes ? bytesText(bytes, type) : undefined;
    case "text":
      if (text === undefined) return undefined;
      if (type.labels) return type.labels.includes(text) ? text : undefined;
      return trustedText(text, type.charset);
    case "opaque":
      return undefined;
  }
}

/** Prints a decimal that is sent as its unscaled integer, in two's complement with the highest byte first. */
function decimalOf(bytes: Buffer, scale: number): string | undefined {
  if (!(scale >= 0 && scale <= MAX_DECIMAL_SCALE)) return undefined;
  const unscaled = BigInt.asIntN(bytes.length * 8, BigInt(`0x0${bytes.toString("hex")}`));
  const digits = String(unscaled)
    .replace("-", "")
    .padStart(scale + 1, "0");
  return decimalText(unscaled < 0n, digits.slice(0, digits.length - scale), digits.slice(digits.length - scale));
}

function isoText(seconds: number): string | undefined {
  const date = new Date(seconds * 1000);
  return Number.isNaN(date.getTime()) ? undefined : date.toISOString().slice(0, 19);
}

function timeOf(count: bigint, scale: number, kind: "time" | "datetime"): string | undefined {
  const unitsPerSecond = 10n ** BigInt(scale);
  // A time of day has a sign, but a moment before 1970 counts forward from a whole second.
  const negative = kind === "time" && count < 0n;
  const units = negative ? -count : count;
  const fractionUnits = ((units % unitsPerSecond) + unitsPerSecond) % unitsPerSecond;
  const seconds = Number((units - fractionUnits) / unitsPerSecond);
  const fraction = String(fractionUnits).padStart(scale, "0");
  if (kind === "datetime") return `${isoText(seconds)}.${fraction}`;
  const hours = Math.floor(seconds / 3600);
  const minutesAndSeconds = isoText(seconds % 3600)?.slice("1970-01-01T00".length);
  return `${negative ? "-" : ""}${hours}${minutesAndSeconds}.${fraction}`;
}
