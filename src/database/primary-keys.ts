import type { Session } from "../drivers/mysql/session.ts";

const BITS: Readonly<Record<string, number>> = { tinyint: 8, smallint: 16, mediumint: 24, int: 32, bigint: 64 };

/** An integer column of a primary key. */
export interface KeyColumn {
  /** In small letters. */
  readonly name: string;
  /** Its place from 0 in an INSERT that names no columns. Undefined if invisible columns may shift that. */
  readonly position: number | undefined;
  readonly largest: bigint;
}

interface Row {
  readonly owner: string;
  readonly name: string;
  readonly position: number | string;
  readonly dataType: string;
  readonly columnType: string;
  readonly keyKind: string;
  readonly extra: string;
}

/** The integer columns of the primary keys of a database's tables, by each table's name. */
export async function readKeyColumns(session: Session, database: string): Promise<Map<string, KeyColumn[]>> {
  const rows = await session.query<Row>(
    `SELECT TABLE_NAME AS owner, COLUMN_NAME AS name, ORDINAL_POSITION AS position, CONVERT(DATA_TYPE USING utf8mb4) AS dataType,
            CONVERT(COLUMN_TYPE USING utf8mb4) AS columnType, CONVERT(COLUMN_KEY USING utf8mb4) AS keyKind, EXTRA AS extra
     FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = ? AND (COLUMN_KEY = 'PRI' OR EXTRA LIKE '%INVISIBLE%')
     ORDER BY ORDINAL_POSITION DESC`,
    [database],
  );
  const withInvisible = new Set(rows.filter(({ extra }) => extra.includes("INVISIBLE")).map(({ owner }) => owner));
  const columns = new Map<string, KeyColumn[]>();
  for (const { owner, name, position, dataType, columnType, keyKind, extra } of rows) {
    const bits = BITS[dataType];
    // A generated column changes with the columns that it is computed from.
    if (keyKind !== "PRI" || bits === undefined || /(VIRTUAL|STORED) GENERATED/.test(extra)) continue;
    const column = {
      name: name.toLowerCase(),
      position: withInvisible.has(owner) ? undefined : Number(position) - 1,
      largest: 2n ** BigInt(columnType.includes("unsigned") ? bits : bits - 1) - 1n,
    };
    columns.set(owner, [...(columns.get(owner) ?? []), column]);
  }
  return columns;
}
