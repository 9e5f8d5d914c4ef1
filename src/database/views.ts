import type { Session } from "../drivers/mysql/session.ts";
import { callsIn } from "../sql/calls.ts";
import { dialectOf } from "../sql/dialect.ts";
import { sourcesIn } from "../sql/sources.ts";
import { keyword, tokenize } from "../sql/tokens.ts";

/**
 * The names, in small letters, of a database's views that may call a stored function. A view counts if its definition is
 * hidden, or if it reads another database. Undefined if the user may not see the database.
 */
export async function readCallingViews(session: Session, database: string): Promise<Set<string> | undefined> {
  const rows = await session.query<{ name: string | null; text: string | null }>(
    `SELECT TABLE_NAME AS name, VIEW_DEFINITION AS text FROM information_schema.SCHEMATA
     LEFT JOIN information_schema.VIEWS ON TABLE_SCHEMA = ? WHERE SCHEMA_NAME = ?`,
    [database, database],
  );
  if (rows.length === 0) return undefined;

  const { server } = dialectOf("", session.version);
  const calling = new Set<string>();
  /** For each table or view, the views that read it. */
  const readers = new Map<string, string[]>();
  for (const { name, text } of rows) {
    if (name === null) continue;
    const tokens = [...tokenize(text ?? "")];
    const words = tokens.map(keyword);
    const sources = sourcesIn(tokens, words);
    const readsElsewhere = sources.some((source) => (source.database ?? database) !== database);
    if (!text || readsElsewhere || callsIn(tokens, words, server).unknown.length > 0) calling.add(name.toLowerCase());
    for (const source of sources.map((each) => each.name.toLowerCase()))
      readers.set(source, [...(readers.get(source) ?? []), name.toLowerCase()]);
  }
  // The loop also reaches the views that it adds.
  for (const view of calling) for (const reader of readers.get(view) ?? []) calling.add(reader);
  return calling;
}
