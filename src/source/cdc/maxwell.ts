import type { Operation } from "../../schema/change.ts";
import {
  bytesText,
  type Dialect,
  digitsOf,
  fromUtc,
  objectOf,
  rowsOf,
  type Spell,
  statementOf,
  tableOf,
  textOf,
  transactionOf,
} from "./message.ts";

const OPERATIONS = new Map<unknown, Operation>([
  ["insert", "insert"],
  ["bootstrap-insert", "insert"],
  ["update", "update"],
  ["delete", "delete"],
]);

const spell: Spell = (value, { type, dataType }) => {
  const text = textOf(value);
  if (dataType === "bit") return undefined;
  if (type.kind === "integer" || type.kind === "decimal" || type.kind === "year") return digitsOf(value);
  if (type.kind === "binary") return text === undefined ? undefined : bytesText(Buffer.from(text, "base64"), type);
  return type.kind === "datetime" && type.utcOffsetSeconds !== undefined ? fromUtc(text, type.utcOffsetSeconds) : text;
};

export const maxwell: Dialect = ({ type, database, table, data, old, sql, ts, gtid }, place) => {
  const operation = OPERATIONS.get(type);
  if (type === "bootstrap-start" || type === "bootstrap-complete") return { changes: [] };
  // The time is in seconds for rows, and in milliseconds for DDL.
  const transaction = transactionOf(gtid, place, Number(digitsOf(ts)) * (operation ? 1000 : 1));
  if (!operation) return { changes: [statementOf(sql, database, transaction)], gtid };
  const row = objectOf(data);
  const images = operation === "update" ? [{ ...row, ...objectOf(old ?? {}) }, row] : [row];
  return { changes: [rowsOf({ table: tableOf(database, table), operation, transaction }, [images], spell)], gtid };
};
