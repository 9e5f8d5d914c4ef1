import type { ServerVersion } from "./dialect.ts";

/** How a server treats a block comment. It runs the SQL inside a version comment if it is new enough. */
export type Comment =
  /** The server ignores the comment, and goes on reading at the offset `end`. */
  | { readonly kind: "skipped"; readonly end: number }
  /** A version comment whose inside, from `codeStart`, is part of the statement. */
  | { readonly kind: "code"; readonly codeStart: number };

const VERSION_MARK = /\/\*(M?)!(\d{5,6})?/y;
/** MariaDB parted from MySQL before 5.7, and skips what is marked for that version or a later one. */
const MYSQL_ONLY = { first: 50_700, last: 99_999 };
/** Earlier versions of MySQL read five digits, and take a sixth as the start of the code. */
const FIRST_WITH_SIX_DIGITS = 80_034;

/** Reads the block comment that opens at `start`. If the server is not known, every version comment counts as code. */
export function readComment(sql: string, start: number, server: ServerVersion | undefined): Comment {
  VERSION_MARK.lastIndex = start;
  const [mark, forMariadb, digits = ""] = VERSION_MARK.exec(sql) ?? [];
  if (mark === undefined || (forMariadb && server?.mariadb === false)) {
    return { kind: "skipped", end: endOfComment(sql, start + 2) };
  }
  const afterMark = start + mark.length;
  if (!server) return { kind: "code", codeStart: afterMark };

  const readsSixDigits = server.mariadb || (server.id >= FIRST_WITH_SIX_DIGITS && /\s/.test(sql.charAt(afterMark)));
  const version = readsSixDigits ? digits : digits.slice(0, 5);
  const neededVersion = Number(version);
  const mysqlOnly =
    server.mariadb && !forMariadb && neededVersion >= MYSQL_ONLY.first && neededVersion <= MYSQL_ONLY.last;
  if (neededVersion <= server.id && !mysqlOnly)
    return { kind: "code", codeStart: afterMark - digits.length + version.length };
  return { kind: "skipped", end: endOfVersionComment(sql, afterMark) };
}

function endOfComment(sql: string, from: number): number {
  const close = sql.indexOf("*/", from);
  return close < 0 ? sql.length : close + 2;
}

/** Unlike a plain comment, one that is skipped for its version may have plain comments inside. */
function endOfVersionComment(sql: string, from: number): number {
  let at = from;
  while (at < sql.length && !sql.startsWith("*/", at)) {
    at = sql.startsWith("/*", at) ? endOfComment(sql, at + 2) : at + 1;
  }
  return Math.min(at + 2, sql.length);
}
