import { type Operation, unreadableRows } from "../../schema/change.ts";
import { CANAL_ENCODINGS, type CanalEncoding, recoverCanalText } from "./java-text.ts";
import {
  bytesText,
  type Dialect,
  digitsOf,
  type Json,
  objectOf,
  rowBefore,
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
/** The types of message that change no row. */
const TYPES_WITHOUT_ROWS: readonly unknown[] = ["GTID", "MHEARTBEAT", "XAROLLBACK"];

function spellUnder(encoding: CanalEncoding): Spell {
  return (value, { type }) => {
    if (value === null) return null;
    const text = textOf(value);
    if (text === undefined) return undefined;
    switch (type.kind) {
      case "binary":
        return /[^\0-\xff]/.test(text) ? undefined : bytesText(Buffer.from(text, "latin1"), type);
      case "text":
        if (!type.labels) return recoverCanalText(text, type.charset, encoding);
        return /^\d+$/.test(text) ? ["", ...type.labels][Number(text)] : undefined;
      case "datetime":
        // A TIMESTAMP is written in the zone of Canal's JVM, which the message does not name.
        return type.utcOffsetSeconds === undefined ? text : undefined;
      default:
        return text;
    }
  };
}

/** A message does not say which encoding Canal used, so each value is read under all of them. */
const SPELLINGS = CANAL_ENCODINGS.map(spellUnder);

/**
 * Under `binlog_rows_query_log_events` the text of each write comes ahead of its rows, and adds nothing to them. Only
 * such a message names a table and no database.
 */
function onlyAnnouncesRows({ type, isDdl, database, table }: Json): boolean {
  return type === "QUERY" && isDdl === false && database === "" && Boolean(textOf(table));
}

/** Decodes a message in Canal's flat JSON format. */
export const canal: Dialect = (message, messageId) => {
  const { type, database, table: name, data, old, sql, isDdl, es, gtid } = message;
  const transaction = transactionOf(undefined, messageId, Number(digitsOf(es)));
  const operation = OPERATIONS.get(type);
  if (TYPES_WITHOUT_ROWS.includes(type) || onlyAnnouncesRows(message)) return { changes: [] };
  if (isDdl === true || !operation || (!Array.isArray(data) && sql))
    return { changes: [statementOf(sql, database, transaction)], gtid };
  const table = tableOf(database, name);
  if (!Array.isArray(data)) return { changes: [unreadableRows(table, operation, transaction)], gtid };
  const rows = data
    .map(objectOf)
    .map((row, index) => (operation === "update" ? [rowBefore(row, (old as unknown[])[index]), row] : [row]));
  return { changes: [rowsOf({ table, operation, transaction }, rows, SPELLINGS)], gtid };
};
