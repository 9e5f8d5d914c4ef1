// Tells what a statement from a client does, as far as the cache is concerned. It reads words, not grammar, and takes
// whatever it does not know for the worst. Every text here has one character for each byte.

import { classify } from "../../../schema/statements/classify.ts";
import type { TableName } from "../../../schema/table.ts";
import { isAscii } from "../../../sql/byte-text.ts";
import { callsIn } from "../../../sql/calls.ts";
import type { Dialect } from "../../../sql/dialect.ts";
import { setOf } from "../../../sql/functions.ts";
import { shapeOf } from "../../../sql/literals.ts";
import { type Source, sourcesIn } from "../../../sql/sources.ts";
import { keyword, mayBeName, type Token, tokenizeAs } from "../../../sql/tokens.ts";
import { NONE_STATED, statedColumns } from "../../../sql/written-rows.ts";
import { gistOf, readsKnownVariables } from "./answerable.ts";
import { binlogSwitchIn } from "./binlog-switch.ts";
import {
  type ClientStatement,
  type DefineStatement,
  type LookBack,
  MAY_COMMIT,
  OPAQUE,
  type SelectStatement,
  STORED_CODE,
  type WriteStatement,
} from "./kinds.ts";
import { COMMENT_FOLLOWS, refusalOf } from "./refusals.ts";
import { replyTextOf } from "./reply-text.ts";
import { rowSourceOf } from "./row-source.ts";
import { joinSets, limitedStatementAt, mayUse, readSet } from "./set-statement.ts";

/** Of a longer statement, only the first word is read. */
export const MAX_STATEMENT_BYTES = 256 << 10;

/** Of a longer write, the rows are not looked for. */
const MAX_NARROW_WRITE_BYTES = 4 << 10;

const UNKNOWN_WRITE: WriteStatement = {
  kind: "write",
  table: undefined,
  sources: [],
  calls: [],
  params: [],
  literalStarts: [],
  stated: NONE_STATED,
  inserts: false,
};
const ABOUT_ACCOUNTS: DefineStatement = { kind: "define", tables: undefined, isAboutAccounts: true };
const EMPTY: ClientStatement = { kind: "inspect", looksBack: undefined, sources: [], calls: [] };
/** The first words of all other statements that a supported server has. */
const OTHER_VERBS = setOf(`
  BACKUP BINLOG CACHE CASE CHANGE CLONE DEALLOCATE DECLARE EXECUTE FOR HANDLER IF IMPORT INSTALL LOOP PREPARE PURGE REPEAT RESET
  RESIGNAL RESTART SHUTDOWN SIGNAL STOP UNINSTALL WHILE`);
/** All of these are reserved words, so none can be a table's name. QUICK is not, and only counts after DELETE. */
const BEFORE_TARGET = /^(LOW_PRIORITY|HIGH_PRIORITY|DELAYED|IGNORE|INTO|FROM)$/;
const LOOKS_BACK = /^(ROW_COUNT|WARNINGS|ERRORS|DIAGNOSTICS|WARNING_COUNT|ERROR_COUNT)$/;

/** `sql` may be only the start of a longer statement. */
export function readStatement(sql: string, database: string | undefined, dialect: Dialect): ClientStatement {
  const statement = readWords(sql, database, dialect);
  if (statement.kind === "set" && statement.variables.includes("sql_log_bin"))
    return { ...statement, binlog: binlogSwitchIn(sql) === "on" ? "on" : "off" };
  if (statement.kind !== "opaque") return statement;
  // Nothing shows whether an assignment in such a text is ever carried out, so it can only turn the binlog off.
  const binlog = binlogSwitchIn(sql);
  return binlog && binlog !== "on" ? { ...statement, binlog } : statement;
}

function readWords(sql: string, database: string | undefined, dialect: Dialect): ClientStatement {
  if (sql.length > MAX_STATEMENT_BYTES) {
    const [first] = tokenizeAs(dialect, sql.slice(0, MAX_STATEMENT_BYTES));
    return /^(SELECT|INSERT|REPLACE|UPDATE|DELETE)$/.test(keyword(first)) ? UNKNOWN_WRITE : OPAQUE;
  }
  const tokens = [...tokenizeAs(dialect, sql)];
  const words = tokens.map(keyword);
  // MySQL takes a comment after the last semicolon for another statement, and answers it.
  if (sql.trimEnd().length === tokens.at(-1)?.end) while (words.at(-1) === ";") words.pop();
  tokens.length = words.length;
  if (words.includes(";")) return readSeveral(sql, tokens, words, dialect);
  if (words.length === 0) return EMPTY;

  // The limits stay part of a SELECT's text, and are no part of its shape.
  const start = tokens[0]?.start ?? 0;
  const limitedAt = dialect.server?.mariadb ? limitedStatementAt(tokens, words) : 0;
  for (const list of [tokens, words]) list.splice(0, limitedAt);
  const [verb = "", second = ""] = words;
  switch (verb) {
    case "SELECT":
    case "(":
    case "TABLE":
    case "VALUES":
    case "WITH":
      return isWriteAfterWith(words) ? UNKNOWN_WRITE : readSelect(sql, start, tokens, words, dialect);
    case "INSERT":
    case "REPLACE":
    case "UPDATE":
    case "DELETE":
      return readWrite(sql, tokens, words, database, dialect);
    case "LOAD":
      return second === "DATA" || second === "XML" ? UNKNOWN_WRITE : MAY_COMMIT;
    case "DO":
    case "SHOW":
    case "EXPLAIN":
    case "DESCRIBE":
    case "DESC":
    case "HELP":
    case "KILL":
    case "GET":
      return inspect(tokens, words, dialect);
    case "CALL":
      return {
        kind: "call",
        sources: subquerySources(tokens, words),
        calls: callsIn(tokens, words, dialect.server).unknown,
      };
    case "SET":
      return readSet(tokens, words, dialect);
    case "USE":
      return tokens[1] ? { kind: "use", database: tokens[1].text } : OPAQUE;
    case "BEGIN":
      return second === "" || second === "WORK" ? { kind: "begin", gist: gistOf(tokens) } : OPAQUE;
    case "START":
      if (second !== "TRANSACTION") return OPAQUE;
      if (words.includes("SNAPSHOT")) return { kind: "snapshot" };
      // READ WRITE fails as soon as the server becomes read-only.
      return { kind: "begin", gist: words.includes("WRITE") ? undefined : gistOf(tokens) };
    case "COMMIT":
    case "ROLLBACK": {
      const gist = words.every((word) => word === verb || word === "WORK") ? gistOf(tokens) : undefined;
      return words.includes("TO") ? { kind: "savepoint" } : { kind: verb === "COMMIT" ? "commit" : "rollback", gist };
    }
    case "SAVEPOINT":
    case "RELEASE":
      return { kind: "savepoint" };
    case "LOCK":
      return { kind: "lock" };
    case "UNLOCK":
      return /^TABLES?$/.test(second) ? { kind: "unlock" } : MAY_COMMIT;
    case "FLUSH":
      return readFlush(words);
    case "XA":
    case "ANALYZE":
    case "OPTIMIZE":
    case "CHECK":
    case "CHECKSUM":
    case "REPAIR":
      return MAY_COMMIT;
    case "GRANT":
    case "REVOKE":
      return ABOUT_ACCOUNTS;
    case "CREATE":
    case "ALTER":
    case "DROP":
    case "RENAME":
    case "TRUNCATE":
      return verb === "CREATE" && words.slice(1, 4).includes("TEMPORARY")
        ? { kind: "temporary" }
        : readDdl(sql, words, database, dialect);
    default:
      // A block of MariaDB's may begin with a label.
      if (/^[A-Z]+$/.test(verb) && !OTHER_VERBS.has(verb) && second !== ":") return { kind: "typo" };
      return mayUse(words) ? OPAQUE : STORED_CODE;
  }
}

/** For a text that has a semicolon before its end. */
function readSeveral(
  sql: string,
  tokens: readonly Token[],
  words: readonly string[],
  dialect: Dialect,
): ClientStatement {
  const starts = [...words.keys()].filter((at) => at === 0 || words[at - 1] === ";");
  const parts = starts.map((start) => {
    const end = words.indexOf(";", start);
    const span = [start, end < 0 ? undefined : end];
    return { tokens: tokens.slice(...span), words: words.slice(...span) };
  });
  const verbs = starts.map((start) => words[start] ?? "");
  const [first] = parts;
  // Otherwise the character set or the SQL mode decides where a statement ends, and one of the statements may change those.
  const endsAreCertain = isAscii(sql) && !sql.includes("\\");
  if (endsAreCertain && first && verbs.join() === "SELECT") {
    const select = readSelect(sql, first.tokens[0]?.start ?? 0, first.tokens, first.words, dialect);
    return { ...select, gist: undefined, refusal: select.refusal ?? COMMENT_FOLLOWS, hasSeveral: true };
  }
  const areSets = endsAreCertain && verbs.every((verb) => verb === "SET");
  const joined = areSets && joinSets(parts.map((part) => readSet(part.tokens, part.words, dialect)));
  if (joined) return joined;
  if (verbs.every((verb) => /^(SELECT|INSERT|REPLACE|UPDATE|DELETE|BEGIN|COMMIT)$/.test(verb))) return MAY_COMMIT;
  return mayUse(words) ? OPAQUE : STORED_CODE;
}

/** Elsewhere in a SELECT, UPDATE only follows FOR. */
function isWriteAfterWith(words: readonly string[]): boolean {
  return (
    words[0] === "WITH" && words.some((word, at) => word === "DELETE" || (word === "UPDATE" && words[at - 1] !== "FOR"))
  );
}

function readSelect(
  sql: string,
  start: number,
  tokens: readonly Token[],
  words: readonly string[],
  { server }: Dialect,
): SelectStatement {
  const { unknown, changing } = callsIn(tokens, words, server);
  const locks = words.some(
    (word, at) =>
      (word === "FOR" && /^(UPDATE|SHARE)$/.test(words[at + 1] ?? "")) || (word === "LOCK" && words[at + 1] === "IN"),
  );
  const replyText = replyTextOf(sql, start, tokens);
  return {
    kind: "select",
    ...shapeOf(sql, tokens, words),
    ...replyText,
    gist: words[1] === "@" && readsKnownVariables(tokens) ? replyText.text : undefined,
    rowSource: rowSourceOf(tokens, words),
    family: {},
    refusal: refusalOf({ sql, tokens, words, locks, changing }),
    locks,
    calls: unknown,
    looksBack: changing === undefined && !words.includes("@") ? undefined : lookBackIn(tokens),
    sources: sourcesIn(tokens, words),
  };
}

function inspect(tokens: readonly Token[], words: readonly string[], { server }: Dialect): ClientStatement {
  // EXPLAIN ANALYZE runs its statement, and even a plain EXPLAIN may run a function.
  if (words[1] === "ANALYZE") return UNKNOWN_WRITE;
  const calls = callsIn(tokens, words, server, 1).unknown;
  return { kind: "inspect", looksBack: lookBackIn(tokens), sources: subquerySources(tokens, words), calls };
}

function readWrite(
  sql: string,
  tokens: readonly Token[],
  words: readonly string[],
  database: string | undefined,
  dialect: Dialect,
): WriteStatement {
  const { table, end } = targetOf(tokens, words, database) ?? {};
  if (!table) return UNKNOWN_WRITE;
  const calls = callsIn(tokens, words, dialect.server, end).unknown;
  const write = {
    ...UNKNOWN_WRITE,
    table,
    calls,
    sources: subquerySources(tokens, words),
    inserts: words[0] === "INSERT",
  };
  if (sql.length > MAX_NARROW_WRITE_BYTES) return write;
  const shaped = shapeOf(sql, tokens, words);
  return {
    ...write,
    params: shaped.params,
    literalStarts: shaped.literalStarts,
    stated: statedColumns(tokens, shaped, dialect),
  };
}

function subquerySources(tokens: readonly Token[], words: readonly string[]): Source[] {
  return words.includes("SELECT") || words.includes("TABLE") ? sourcesIn(tokens, words) : [];
}

function readFlush(words: readonly string[]): ClientStatement {
  if (words.includes("LOCK") || words.includes("EXPORT")) return { kind: "lock" };
  const reloadsGrantsUnseen = /^(LOCAL|NO_WRITE_TO_BINLOG)$/.test(words[1] ?? "") && words.includes("PRIVILEGES");
  return { ...ABOUT_ACCOUNTS, isUnlogged: reloadsGrantsUnseen || undefined };
}

function lookBackIn(tokens: readonly Token[]): LookBack | undefined {
  const names = tokens.filter(mayBeName).map(({ text }) => text.toUpperCase());
  if (names.some((name) => LOOKS_BACK.test(name))) return "diagnostics";
  return names.includes("FOUND_ROWS") ? "found-rows" : undefined;
}

/** The one table that a write names as its target, and the token after that name. Undefined if it may have several. */
function targetOf(
  tokens: readonly Token[],
  words: readonly string[],
  defaultDatabase: string | undefined,
): { table: TableName; end: number } | undefined {
  const [verb] = words;
  let at = 1;
  while (
    BEFORE_TARGET.test(words[at] ?? "") ||
    (verb === "DELETE" && words[at] === "QUICK" && words[at - 1] !== "FROM")
  )
    at++;
  const isQualified = words[at + 1] === ".";
  const [database, name] = isQualified ? [tokens[at]?.text, tokens[at + 2]] : [defaultDatabase, tokens[at]];
  const end = at + (isQualified ? 3 : 1);
  if (database === undefined || !mayBeName(name) || !isAscii(database + name.text)) return undefined;

  const clause = words.findIndex((word, index) => index >= end && /^(SET|WHERE|ORDER|LIMIT)$/.test(word));
  // Between the table and the next clause there is room for an alias, but not for a second table.
  const between = words.slice(end, clause < 0 ? undefined : clause).filter((word) => word !== "AS");
  const hasOneTarget = between.length <= 1 && (verb === "UPDATE" || words[at - 1] === "FROM");
  if ((verb === "UPDATE" || verb === "DELETE") && !hasOneTarget) return undefined;
  const mayLookBack = lookBackIn(tokens.filter((_, index) => words[index + 1] === "(")) !== undefined;
  return mayLookBack ? undefined : { table: { database, name: name.text }, end };
}

function readDdl(
  sql: string,
  words: readonly string[],
  database: string | undefined,
  { backslashEscapes }: Dialect,
): ClientStatement {
  const statement = classify({
    kind: "statement",
    sql,
    database: database ?? "",
    backslashEscapes,
    databases: undefined,
  });
  if (statement.kind === "accounts") return ABOUT_ACCOUNTS;
  const createsTable = (words[0] === "CREATE" && words[1] === "TABLE") || undefined;
  if ((statement.kind !== "alter" && statement.kind !== "create") || !isAscii(sql + database))
    return { kind: "define", tables: undefined, createsTable };
  const keepsReach = !statement.mayBeView && !words.includes("RENAME");
  return { kind: "define", tables: statement.tables, keepsReach: keepsReach || undefined, createsTable };
}
