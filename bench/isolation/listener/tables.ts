import { range } from "../../measure.ts";
import { insertRows } from "../tables.ts";

export const WIDE_ROW_BYTES = 10_000;

/** A point read of the table that `items` creates. It has the same shape as the statements of new-ids.lua. */
export const itemRead = (id: number): string => `SELECT id, text FROM item WHERE id = ${id}`;

export const itemWrite = (id: number): string => `UPDATE item SET n = n + 1 WHERE id = ${id}`;

export const itemReads = (count: number, firstId = 0): string[] => range(count, firstId).map(itemRead);

/** The table `wide`, with ids from 1 on. Its rows skip the binlog, since no tailer is running yet. */
export function wideTable(rows: number): string {
  return `CREATE TABLE wide (id INT PRIMARY KEY, bytes BLOB NOT NULL);
    SET sql_log_bin = 0;
    ${insertRows("wide", rows, `id, REPEAT(RANDOM_BYTES(1000), ${WIDE_ROW_BYTES / 1000})`)}
    SET sql_log_bin = 1;`;
}

export const widePage = (afterId: number, rows: number): string =>
  `SELECT id, bytes FROM wide WHERE id > ${afterId} ORDER BY id LIMIT ${rows}`;
