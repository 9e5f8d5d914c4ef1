// What cachetail knows of the server's common functions. Calls are found by their words, so that no spelling escapes the test.

import type { Call, Expression } from "./syntax.ts";
import { isString, keyword, type Token } from "./tokens.ts";

export const setOf = (words: string): ReadonlySet<string> => new Set(words.trim().split(/\s+/));

/** Keywords and types that may stand before a parenthesis. */
const KEYWORDS = setOf(`
  SELECT DISTINCT DISTINCTROW ALL ANY SOME EXISTS FROM JOIN STRAIGHT_JOIN LATERAL ON USING WHERE HAVING BY AS OVER UNION EXCEPT
  INTERSECT AND OR XOR NOT IN LIKE REGEXP RLIKE BETWEEN CASE WHEN THEN ELSE DIV MOD INTERVAL ROW INDEX KEY PARTITION OF SET
  VALUES VALUE UPDATE MATCH AGAINST BINARY CHAR NCHAR DECIMAL DATETIME FLOAT`);

/** Built-in functions whose value depends only on their arguments and on the variables that are in an entry's name. */
const REPEATABLE = setOf(`
  COUNT SUM AVG MIN MAX GROUP_CONCAT BIT_AND BIT_OR BIT_XOR STD STDDEV STDDEV_POP STDDEV_SAMP VARIANCE VAR_POP VAR_SAMP GROUPING
  ROW_NUMBER RANK DENSE_RANK PERCENT_RANK CUME_DIST NTILE LAG LEAD FIRST_VALUE LAST_VALUE NTH_VALUE ANY_VALUE
  IF IFNULL NULLIF COALESCE ISNULL GREATEST LEAST CAST CONVERT FIELD ELT FIND_IN_SET STRCMP
  ABS SIGN CEIL CEILING FLOOR ROUND TRUNCATE POW POWER SQRT EXP LN LOG LOG2 LOG10 PI SIN COS TAN ASIN ACOS ATAN ATAN2 RADIANS DEGREES
  CONV BIN OCT BIT_COUNT CRC32 MD5 SHA SHA1 SHA2 HEX UNHEX TO_BASE64 FROM_BASE64 INET_ATON INET_NTOA INET6_ATON INET6_NTOA
  UUID_TO_BIN BIN_TO_UUID
  ASCII ORD CONCAT CONCAT_WS LENGTH OCTET_LENGTH BIT_LENGTH CHAR_LENGTH CHARACTER_LENGTH LOWER LCASE UPPER UCASE LEFT RIGHT MID SUBSTR
  SUBSTRING SUBSTRING_INDEX INSTR LOCATE POSITION TRIM LTRIM RTRIM LPAD RPAD REPEAT REPLACE REVERSE INSERT SPACE QUOTE FORMAT SOUNDEX
  REGEXP_LIKE REGEXP_REPLACE REGEXP_SUBSTR REGEXP_INSTR
  DATE YEAR QUARTER MONTH WEEK WEEKOFYEAR YEARWEEK DAY DAYOFMONTH DAYOFWEEK DAYOFYEAR WEEKDAY HOUR MINUTE SECOND MICROSECOND TIME
  TIMESTAMP EXTRACT DAYNAME MONTHNAME LAST_DAY DATE_ADD DATE_SUB ADDDATE SUBDATE ADDTIME SUBTIME DATEDIFF TIMEDIFF TIMESTAMPADD
  TIMESTAMPDIFF DATE_FORMAT TIME_FORMAT STR_TO_DATE TO_DAYS FROM_DAYS TO_SECONDS SEC_TO_TIME TIME_TO_SEC MAKEDATE MAKETIME
  FROM_UNIXTIME UNIX_TIMESTAMP CONVERT_TZ
  JSON_EXTRACT JSON_UNQUOTE JSON_QUOTE JSON_VALUE JSON_CONTAINS JSON_CONTAINS_PATH JSON_OVERLAPS JSON_KEYS JSON_LENGTH JSON_TYPE
  JSON_VALID JSON_SEARCH JSON_OBJECT JSON_ARRAY JSON_OBJECTAGG JSON_ARRAYAGG JSON_SET JSON_INSERT JSON_REPLACE JSON_REMOVE
  JSON_MERGE_PATCH ST_X ST_Y ST_ASTEXT ST_ASBINARY POINT
  ST_GEOMFROMTEXT ST_GEOMFROMWKB ST_DISTANCE ST_DISTANCE_SPHERE ST_CONTAINS ST_WITHIN`);

/** Words for the time of day, which need no parentheses. */
const CLOCK_WORDS = setOf(`
  CURRENT_DATE CURRENT_TIME CURRENT_TIMESTAMP UTC_DATE UTC_TIME UTC_TIMESTAMP LOCALTIME LOCALTIMESTAMP`);
const ACCOUNT_WORDS = setOf("CURRENT_USER CURRENT_ROLE");

/** Built-in functions whose value can change with no write. DEFAULT is one, since a default can be the time of day. */
const VOLATILE = setOf(`
  NOW SYSDATE CURDATE CURTIME RAND RANDOM_BYTES UUID UUID_SHORT SYS_GUID CONNECTION_ID LAST_INSERT_ID FOUND_ROWS ROW_COUNT VERSION
  USER SESSION_USER SYSTEM_USER IS_FREE_LOCK IS_USED_LOCK DEFAULT`);

/** More volatile functions. Some of these write, and on a server that lacks one, its name may be a stored function's. */
const VOLATILE_AND_UNKNOWN = setOf(`
  NEXTVAL LASTVAL SETVAL UUID_V4 UUID_V7 LOAD_FILE ENCRYPT PS_CURRENT_THREAD_ID PS_THREAD_ID MASTER_POS_WAIT SOURCE_POS_WAIT
  MASTER_GTID_WAIT WAIT_FOR_EXECUTED_GTID_SET BINLOG_GTID_POS WSREP_LAST_SEEN_GTID WSREP_LAST_WRITTEN_GTID`);

/**
 * Built-in functions that give a configured cache the same value each time. A client's call must still reach MySQL,
 * because it has an effect, or because its value may depend on the client's session.
 */
const PER_SESSION = setOf(`
  DATABASE SCHEMA SLEEP BENCHMARK GET_LOCK RELEASE_LOCK RELEASE_ALL_LOCKS CHARSET COLLATION AES_ENCRYPT AES_DECRYPT`);

const AGGREGATE =
  /^(COUNT|SUM|AVG|MIN|MAX|GROUP_CONCAT|BIT_(AND|OR|XOR)|JSON_(ARRAY|OBJECT)AGG|STD(DEV(_POP|_SAMP)?)?|VAR(IANCE|_POP|_SAMP)|ST_COLLECT)$/;
/** How far the end of a call is looked for. With no limit, nested calls would take quadratic time. */
const MAX_CALL_TOKENS = 1000;
const UTC_OFFSET = /^[+-]\d{1,2}:\d\d$/;

/** Whether the word calls a function even with no parentheses after it. */
export function needsNoParentheses(word: string): boolean {
  return CLOCK_WORDS.has(word) || ACCOUNT_WORDS.has(word);
}

export function isAggregate(node: Expression): node is Call {
  return node.kind === "call" && isAggregateName(node.word);
}

export function isAggregateName(word: string): boolean {
  return AGGREGATE.test(word);
}

/** Whether the word is a keyword, or a built-in function that changes no table and no setting. */
export function isKnownCall(word: string): boolean {
  return (
    REPEATABLE.has(word) ||
    KEYWORDS.has(word) ||
    VOLATILE.has(word) ||
    PER_SESSION.has(word) ||
    needsNoParentheses(word)
  );
}

/** Whether a call starts at this token whose value may change with no write, or may differ between sessions. */
export function changesAt(tokens: readonly Token[], words: readonly string[], at: number): boolean {
  const word = words[at] ?? "";
  const isPerSession = ACCOUNT_WORDS.has(word) || (words[at + 1] === "(" && PER_SESSION.has(word));
  return isPerSession || volatileAt(tokens, words, at) !== undefined;
}

/** Names each call or server variable among the tokens whose value can change with no write, such as `NOW()`. */
export function volatileIn(tokens: readonly Token[]): string[] {
  const words = tokens.map(keyword);
  return tokens.flatMap((token, at) => {
    if (readsSequence(words, at)) return "a sequence";
    // Under sql_mode=ORACLE, MariaDB has `seq.nextval`, and SYSDATE needs no parentheses.
    if (words[at - 1] === "." && /^(NEXT|CURR)VAL$/i.test(token.text)) return "a sequence";
    if (words[at] === "SYSDATE") return "SYSDATE()";
    if (words[at] === "@" && words[at + 1] === "@") return "a server variable";
    return volatileAt(tokens, words, at) ?? [];
  });
}

export function readsSequence(words: readonly string[], at: number): boolean {
  return words[at] === "VALUE" && words[at + 1] === "FOR";
}

function volatileAt(tokens: readonly Token[], words: readonly string[], at: number): string | undefined {
  const word = words[at] ?? "";
  if (CLOCK_WORDS.has(word)) return `${word}()`;
  if (words[at + 1] !== "(") return undefined;
  // The rules of a named zone lie in tables that are loaded without the binlog, and that no cache watches.
  if (word === "CONVERT_TZ") return endsInOffsets(tokens, words, at + 1) ? undefined : "CONVERT_TZ() with a named zone";
  const readsClock = word === "UNIX_TIMESTAMP" && words[at + 2] === ")";
  return readsClock || VOLATILE.has(word) || VOLATILE_AND_UNKNOWN.has(word) ? `${word}()` : undefined;
}

/** Whether the last two arguments in the parentheses that open at `opener` are constants such as '+08:00'. */
function endsInOffsets(tokens: readonly Token[], words: readonly string[], opener: number): boolean {
  const commas: number[] = [];
  let closer = opener + 1;
  for (let depth = 1; ; closer++) {
    if (closer >= Math.min(tokens.length, opener + MAX_CALL_TOKENS)) return false;
    if (words[closer] === "(") depth++;
    if (words[closer] === ")" && --depth === 0) break;
    if (words[closer] === "," && depth === 1) commas.push(closer);
  }
  const isOffset = (comma: number, index: number): boolean =>
    UTC_OFFSET.test(constantText(tokens.slice(comma + 1, commas[index + 1] ?? closer)) ?? "");
  return commas.length === 2 && commas.every(isOffset);
}

/** The text of the one string that the tokens spell, as in `'a'` or `_utf8mb4'a'`. Undefined for anything else. */
export function constantText(tokens: readonly Token[]): string | undefined {
  const [string, ...rest] = /^_(UTF8\w*|LATIN1|ASCII)$/.test(keyword(tokens[0])) ? tokens.slice(1) : tokens;
  return isString(string) && rest.length === 0 ? string?.text : undefined;
}
