import type { Operation } from "../../schema/change.ts";
import { unreadableRows } from "../../schema/change.ts";
import {
  bytesText,
  type Dialect,
  digitsOf,
  objectOf,
  rowsOf,
  type Spell,
  statementOf,
  tableOf,
  textOf,
  transactionOf,
} from "./message.ts";

const OPERATIONS = new Map<unknown, Operation>([
  ["INSERT", "insert"],
  ["UPDATE", "update"],
  ["DELETE", "delete"],
]);
const MARKERS: readonly unknown[] = ["GTID", "MHEARTBEAT"];

const spell: Spell = (value, { type }) => {
  const text = textOf(value);
  if (text === undefined) return undefined;
  if (type.kind === "binary") return /[^\0-\xff]/.test(text) ? undefined : bytesText(Buffer.from(text, "latin1"), type);
  if (type.kind === "text" && type.labels) return /^\d+$/.test(text) ? ["", ...type.labels][Number(text)] : undefined;
  // A TIMESTAMP is written in the zone of Canal's JVM, which the message does not name.
  return type.kind === "datetime" && type.utcOffsetSeconds !== undefined ? undefined : text;
};

/** Canal's flat JSON. */
export const canal: Dialect = ({ type, database, table: name, data, old, sql, isDdl, es, gtid }, place) => {
  const transaction = transactionOf(undefined, place, Number(digitsOf(es)));
  const operation = OPERATIONS.get(type);
  if (MARKERS.includes(type)) return { changes: [] };
  if (isDdl === true || !operation || (!Array.isArray(data) && sql))
    return { changes: [statementOf(sql, database, transaction)], gtid };
  const table = tableOf(database, name);
  if (!Array.isArray(data)) return { changes: [unreadableRows(table, operation, transaction)], gtid };
  const rows = data
    .map(objectOf)
    .map((row, index) => (operation === "update" ? [{ ...row, ...objectOf((old as unknown[])[index]) }, row] : [row]));
  return { changes: [rowsOf({ table, operation, transaction }, rows, spell)], gtid };
};
