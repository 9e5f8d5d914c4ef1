import type { Operation } from "../../schema/change.ts";
import { trustedText } from "./java-text.ts";
import {
  bytesText,
  type Dialect,
  digitsOf,
  fromUtc,
  objectOf,
  rowBefore,
  rowsOf,
  type Spell,
  statementOf,
  tableOf,
  textOf,
  transactionOf,
  yearText,
} from "./message.ts";

const OPERATIONS = new Map<unknown, Operation>([
  ["insert", "insert"],
  ["bootstrap-insert", "insert"],
  ["update", "update"],
  ["delete", "delete"],
]);

/**
 * Java's calendar lacks the ten days before 15 October 1582, and moves each ten days on. So these dates are ambiguous.
 */
const AFTER_CALENDAR_GAP = /^1582-10-(1[5-9]|2[0-4])/;
const MAX_DECIMAL_SCALE = 38;

const spell: Spell = (value, { type, dataType }) => {
  if (value === null) return null;
  const text = textOf(value);
  switch (type.kind) {
    case "integer":
      // A wide BIT overflows in Maxwell, and may come as another valid number.
      return dataType === "bit" ? undefined : digitsOf(value);
    case "decimal":
      return withoutExponent(digitsOf(value));
    case "year":
      return yearText(digitsOf(value));
    case "time":
      // Maxwell drops the sign and the days of a TIME, and shifts it by its JVM's zone, which the message does not
      // name.
      return undefined;
    case "date":
    case "datetime":
      if (type.kind === "datetime" && type.utcOffsetSeconds !== undefined) return fromUtc(text, type.utcOffsetSeconds);
      return AFTER_CALENDAR_GAP.test(text ?? "") ? undefined : text;
    case "binary":
      return text === undefined ? undefined : bytesText(Buffer.from(text, "base64"), type);
    case "text":
      if (text === undefined) return undefined;
      if (type.labels) return labelOf(text, type.labels);
      // Maxwell asks Java for "cp932", which there is IBM's character set and not Microsoft's.
      return trustedText(text, type.charset === "cp932" ? "ibm942" : type.charset);
    case "opaque":
      return undefined;
  }
};

/** Outside strict mode an ENUM holds the empty string in place of an invalid value. Maxwell writes null for that too. */
const spellNullAsEmptyLabel: Spell = (value, column) =>
  value === null && column.type.kind === "text" && column.type.labels ? "" : spell(value, column);

/** A quote in a label is doubled if Maxwell learnt the label from the catalog. */
function labelOf(text: string, labels: readonly string[]): string | undefined {
  const found = labels.filter((label) => label === text || label.replaceAll("'", "''") === text);
  return found.length === 1 ? found[0] : undefined;
}

/** Java writes a decimal with six zeros or more after the point as `1.5E-7`, and zero as `0E-8`. */
function withoutExponent(digits: string | undefined): string | undefined {
  const [, sign, first, rest = "", exponent] = /^(-?)(\d)(?:\.(\d+))?E-([1-9]\d*)$/.exec(digits ?? "") ?? [];
  if (exponent === undefined || Number(exponent) > MAX_DECIMAL_SCALE) return digits;
  return `${sign}0.${"0".repeat(Number(exponent) - 1)}${first}${rest}`;
}

/** Decodes a message in Maxwell's JSON format. */
export const maxwell: Dialect = ({ type, database, table, data, old, sql, ts, gtid }, messageId) => {
  const operation = OPERATIONS.get(type);
  if (type === "bootstrap-start" || type === "bootstrap-complete") return { changes: [] };
  // The time is in seconds for rows, and in milliseconds for DDL.
  const transaction = transactionOf(gtid, messageId, Number(digitsOf(ts)) * (operation ? 1000 : 1));
  if (!operation) return { changes: [statementOf(sql, database, transaction)], gtid };
  const row = objectOf(data);
  const images = operation === "update" ? [rowBefore(row, old), row] : [row];
  const about = { table: tableOf(database, table), operation, transaction };
  return { changes: [rowsOf(about, [images], [spell, spellNullAsEmptyLabel])], gtid };
};
