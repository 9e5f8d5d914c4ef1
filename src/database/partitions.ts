import type { Session } from "../drivers/mysql/session.ts";

/** The names of a database's partitioned tables. */
export async function readPartitionedTables(session: Session, database: string): Promise<Set<string>> {
  const rows = await session.query<{ name: string }>(
    "SELECT TABLE_NAME AS name FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND CREATE_OPTIONS LIKE '%partitioned%'",
    [database],
  );
  return new Set(rows.map(({ name }) => name));
}
