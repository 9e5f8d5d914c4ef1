import { callsIn } from "../../../sql/calls.ts";
import type { Dialect } from "../../../sql/dialect.ts";
import type { Token } from "../../../sql/tokens.ts";
import { constantsSetBy, gistOf } from "./answerable.ts";
import {
  type CharacteristicsStatement,
  type ClientStatement,
  MAY_COMMIT,
  OPAQUE,
  type SetStatement,
  STORED_CODE,
} from "./kinds.ts";

const SCOPE = /^(SESSION|LOCAL|GLOBAL|PERSIST|PERSIST_ONLY)$/;
const OF_TRANSACTION = /^(tx|transaction)_(isolation|read_only)$/;
/** These concern only writes and waits. The reply to a SELECT that succeeds is the same under any value. */
const INERT =
  /^((foreign_key|unique|check_constraint)_checks|auto_increment_(increment|offset)|((innodb_)?lock_wait|net_read|net_write)_timeout)$/;
const LIMITS = /^(MAX_STATEMENT_TIME|SQL_SELECT_LIMIT|(INNODB_)?LOCK_WAIT_TIMEOUT)$/;
const CHANGE = {
  kind: "set",
  variables: [],
  changesSettings: true,
  changesRole: false,
  setsAutocommit: false,
  counted: 1,
} as const;

/** `words` has the keyword of each token. */
export function readSet(tokens: readonly Token[], words: readonly string[], { server }: Dialect): ClientStatement {
  const [, second = "", third = ""] = words;
  if (second === "PASSWORD" || second === "DEFAULT")
    return { kind: "define", tables: undefined, isAboutAccounts: true };
  if (second === "STATEMENT") return mayUse(words) ? OPAQUE : STORED_CODE;
  if (callsIn(tokens, words, server).unknown.length > 0) return STORED_CODE;
  if (second === "ROLE") return { ...CHANGE, changesRole: true, counted: 0 };
  if (second === "RESOURCE") return { ...CHANGE, counted: 0 };
  if (second === "TRANSACTION") return readCharacteristics(tokens, words, "next");
  if (third === "TRANSACTION" && SCOPE.test(second))
    return readCharacteristics(tokens, words, second === "SESSION" || second === "LOCAL" ? "session" : "global");
  // A subquery may lock rows, and an argument may ask about the last statement.
  if (words.some((word) => /^(SELECT|TABLE|FOUND_ROWS|\w+_COUNT)$/.test(word))) return MAY_COMMIT;

  const assigned = startsOfAssignments(words).flatMap((at) => variableAt(tokens, words, at) ?? []);
  const names = assigned.map(({ name }) => name).filter((name) => name !== "autocommit");
  const levels = assigned.filter(({ name }) => OF_TRANSACTION.test(name));
  const constants = constantsSetBy(tokens);
  return {
    ...CHANGE,
    variables: names.filter((name) => name !== "" && !OF_TRANSACTION.test(name) && !INERT.test(name)),
    changesSettings: names.length > 0,
    isInert: names.every((name) => INERT.test(name)),
    setsAutocommit: names.length < assigned.length,
    setsLevel: levels.some(({ isBare }) => isBare) ? "next" : levels[0] && "session",
    constants,
    gist: constants && gistOf(tokens),
  };
}

/** One statement that does what several SETs do. Undefined if one of them must be followed by itself. */
export function joinSets(statements: readonly ClientStatement[]): SetStatement | undefined {
  const sets = statements.map((statement): ClientStatement => {
    const setsLevel = statement.kind === "characteristics" && statement.scope === "session";
    return setsLevel ? { ...CHANGE, setsLevel: "session" } : statement;
  });
  if (!sets.every((set) => set.kind === "set")) return undefined;
  if (sets.some((set) => set.changesRole || set.setsLevel === "next" || set.variables.includes("sql_log_bin")))
    return undefined;
  return {
    ...CHANGE,
    variables: sets.flatMap(({ variables }) => variables),
    changesSettings: sets.some(({ changesSettings }) => changesSettings),
    isInert: sets.every(({ isInert }) => isInert),
    setsAutocommit: sets.some(({ setsAutocommit }) => setsAutocommit),
    setsLevel: sets.find(({ setsLevel }) => setsLevel)?.setsLevel,
    counted: sets.reduce((sum, { counted }) => sum + counted, 0),
    hasSeveral: true,
  };
}

function readCharacteristics(
  tokens: readonly Token[],
  words: readonly string[],
  scope: CharacteristicsStatement["scope"],
): CharacteristicsStatement {
  const text = scope === "global" ? "" : words.join(" ");
  const isolation = /LEVEL (READ \w+|REPEATABLE READ|SERIALIZABLE)/.exec(text)?.[1]?.replace(" ", "-");
  const access = /READ (ONLY|WRITE)/.exec(text)?.[1];
  const readOnly = access === undefined ? undefined : access === "ONLY";
  return { kind: "characteristics", scope, isolation, readOnly, gist: scope === "global" ? undefined : gistOf(tokens) };
}

/**
 * Where the statement of MariaDB's `SET STATEMENT ... FOR` begins, if its variables only limit that statement's time or
 * rows. Otherwise 0.
 */
export function limitedStatementAt(tokens: readonly Token[], words: readonly string[]): number {
  if (words[0] !== "SET" || words[1] !== "STATEMENT") return 0;
  for (
    let at = 2;
    LIMITS.test(words[at] ?? "") && words[at + 1] === "=" && tokens[at + 2]?.kind === "number";
    at += 4
  ) {
    if (words[at + 3] === "FOR")
      return /^(SELECT|INSERT|REPLACE|UPDATE|DELETE)$/.test(words[at + 4] ?? "") ? at + 4 : 0;
    if (words[at + 3] !== ",") break;
  }
  return 0;
}

/** Whether the words may change the session's database. MariaDB can prepare a USE. */
export function mayUse(words: readonly string[]): boolean {
  return words.includes("USE") || words.includes("EXECUTE");
}

function startsOfAssignments(words: readonly string[]): number[] {
  const starts = [1];
  let depth = 0;
  for (const [at, word] of words.entries()) {
    if (word === "(") depth++;
    else if (word === ")") depth--;
    else if (word === "," && depth === 0) starts.push(at + 1);
  }
  return starts;
}

/**
 * The system variable that an assignment sets. Its name is "" for NAMES and the like, and `isBare` is for `@@name` with
 * no scope. Undefined for a user variable.
 */
function variableAt(
  tokens: readonly Token[],
  words: readonly string[],
  start: number,
): { name: string; isBare: boolean } | undefined {
  if (words[start] === "@" && words[start + 1] !== "@") return undefined;
  const equals = words.findIndex((word, at) => at > start && (word === "=" || word === ":=" || word === ","));
  const name = equals < 0 || words[equals] === "," ? "" : (tokens[equals - 1]?.text.toLowerCase() ?? "");
  return { name: /^\w+$/.test(name) ? name : "", isBare: words[equals - 2] === "@" };
}
