import type { Bound, Session } from "../drivers/mysql/session.ts";
import type { KeySource } from "../plan/definition.ts";
import { canonicalValue } from "../schema/canonical.ts";
import { quoteName } from "../sql/tokens.ts";
import { selectTexts } from "./json-result.ts";

const PAGE_ROWS = 1000;
/** The time limit for a session that counts or scans a large table. */
export const SCAN_TIMEOUT_MS = 600_000;

export async function countRows(session: Session, { table }: KeySource): Promise<number> {
  const { n } = await session.one<{ n: string }>(`SELECT COUNT(*) AS n FROM ${quoteName(table.database, table.name)}`);
  return Number(n);
}

/**
 * Yields the canonical values of every key in a table, a page at a time. Each page is a query of its own that starts
 * after the last key of the one before, so that no snapshot is held for long.
 */
export async function* scanKeys(session: Session, { table, columns }: KeySource): AsyncGenerator<string[][]> {
  const names = columns.map(({ name }) => quoteName(name));
  const results = names.map((name, index) => `${name} AS ${quoteName(`key ${index}`)}`);
  const from = `SELECT DISTINCT ${results.join(", ")} FROM ${quoteName(table.database, table.name)}
    WHERE ${names.map((name) => `${name} IS NOT NULL`).join(" AND ")}`;
  // MySQL uses no index range for (a, b) > (?, ?), so that is written out as a > ? OR a = ? AND b > ?.
  const after = names.map((name, index) =>
    [...names.slice(0, index).map((own) => `${own} = ?`), `${name} > ?`].join(" AND "),
  );
  // ORDER BY compares only this many bytes of a text. If long keys sorted as equal, a page could skip some.
  await session.query("SET SESSION max_sort_length = 16384");

  let last: Bound[] = [];
  for (;;) {
    const sql = `${from} ${last.length > 0 ? `AND (${after.join(" OR ")})` : ""} ORDER BY ${names.join(", ")} LIMIT ${PAGE_ROWS}`;
    const values = last.flatMap((_, index) => last.slice(0, index + 1));
    const rows = (await selectTexts(session, sql, values, PAGE_ROWS)) ?? [];
    const bound = rows.map((row) => columns.map(({ type }, index) => ({ type, text: row.get(`key ${index}`) ?? "" })));
    // A value with no canonical text, such as 2024-02-00, is left out, since no request can name it.
    yield bound
      .map((row) => row.map(({ type, text }) => canonicalValue(type, text)))
      .filter((row): row is string[] => !row.includes(undefined));
    if (rows.length < PAGE_ROWS) return;
    last = bound.at(-1) ?? [];
  }
}
