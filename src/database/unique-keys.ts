import type { Session } from "../drivers/mysql/session.ts";
import { type Column, findColumn, type Table } from "../schema/table.ts";

/** Reads the columns of each of a table's unique keys, the primary one first. A key on an expression is left out. */
export async function readUniqueKeys(
  session: Session,
  table: Table,
): Promise<{ primary: boolean; columns: Column[] }[]> {
  const parts = await session.query<{ name: string; part: string | null }>(
    `SELECT INDEX_NAME AS name, COLUMN_NAME AS part FROM information_schema.STATISTICS
     WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ? AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX`,
    [table.database, table.name],
  );
  return [...new Set(parts.map(({ name }) => name))].flatMap((index) => {
    const columns = parts.filter(({ name }) => name === index).map(({ part }) => findColumn(table, part ?? ""));
    return columns.every((column) => column !== undefined) ? { primary: index === "PRIMARY", columns } : [];
  });
}
