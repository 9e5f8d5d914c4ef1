import type { Catalog, Routine, TableName } from "../schema/table.ts";
import { type Called, callsIn } from "../sql/calls.ts";
import { setOf } from "../sql/functions.ts";
import { sourcesIn } from "../sql/sources.ts";
import { keyword, type Token, tokenizeAs } from "../sql/tokens.ts";

/** A routine that leads to more routines than this is taken for one that writes. */
const MAX_ROUTINES = 100;
/** A body needs one of these words to write, to commit, or to change the session beyond its variables. */
const ACTING = setOf(`
  INSERT REPLACE UPDATE DELETE LOAD IMPORT TRUNCATE CREATE ALTER DROP RENAME GRANT REVOKE PREPARE EXECUTE COMMIT ROLLBACK START XA
  SAVEPOINT TRANSACTION LOCK UNLOCK FLUSH RESET PURGE INSTALL UNINSTALL REPAIR OPTIMIZE ANALYZE CHECK CACHE CHANGE STOP BINLOG CLONE
  HANDLER BACKUP ROLE AUTOCOMMIT SQL_LOG_BIN TX_ISOLATION TX_READ_ONLY TRANSACTION_ISOLATION TRANSACTION_READ_ONLY`);

export interface RoutineName extends TableName {
  readonly kind: Called["kind"];
}

/**
 * Whether a stored routine, with all that it calls, is certain to change no table and to commit nothing. A routine's
 * READS SQL DATA is not believed, because the server never checks it. `callingViews` are those of the routine's database.
 */
export async function onlyReads(
  routine: RoutineName,
  catalog: Pick<Catalog, "routine">,
  callingViews: ReadonlySet<string>,
): Promise<boolean> {
  const keyOf = ({ kind, name }: RoutineName): string => `${kind} ${name}`;
  const reached = new Map([[keyOf(routine), routine]]);
  // The loop also reaches the routines that it adds.
  for (const each of reached.values()) {
    const source = reached.size <= MAX_ROUTINES ? await catalog.routine(each.kind, each) : undefined;
    const called = source && calledBy(source, routine.database, callingViews);
    if (!called) return false;
    for (const next of called) if (!reached.has(keyOf(next))) reached.set(keyOf(next), next);
  }
  return true;
}

/** Undefined if the routine's own body may act, or leads to another database. */
function calledBy(
  { sql, dialect }: Routine,
  database: string,
  callingViews: ReadonlySet<string>,
): RoutineName[] | undefined {
  // Under sql_mode=ORACLE, which includes these two, a procedure is called by its bare name.
  if (dialect.server?.mariadb && dialect.ansiQuotes && dialect.pipesAsConcat) return undefined;
  const all = [...tokenizeAs(dialect, sql)];
  const tokens = all.slice(all.findIndex((token) => keyword(token) === "("));
  const words = tokens.map(keyword);
  if (tokens.some((token, at) => actsAt(token, words, at))) return undefined;

  const sources = sourcesIn(tokens, words);
  const calls = callsIn(tokens, words, dialect.server).unknown;
  if ([...sources, ...calls].some((each) => (each.database ?? database) !== database)) return undefined;
  if (sources.some(({ name }) => callingViews.has(name.toLowerCase()))) return undefined;
  return calls.map(({ kind, name }) => ({ kind, database, name }));
}

function actsAt({ kind, text }: Token, words: readonly string[], at: number): boolean {
  // A variable's name may be quoted.
  const word = kind === "string" ? "" : text.toUpperCase();
  if (word === "PASSWORD") return words[at - 1] === "SET";
  if (word === "HANDLER") return words[at + 1] !== "FOR";
  if (/^(INSERT|REPLACE|TRUNCATE)$/.test(word)) return words[at + 1] !== "(";
  return ACTING.has(word);
}
