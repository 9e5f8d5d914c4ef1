import type { Token } from "../../sql/tokens.ts";

/** Any other name may be spelled in other bytes in a session. An empty one, like MariaDB's PUBLIC, stands for everybody. */
const PLAIN_USER = /^(?!(PUBLIC|CURRENT_USER|CURRENT_ROLE|USER)$)[\w$.@-]+$/i;

/**
 * The user names, without hosts, of the only accounts that a statement about accounts changes. Undefined if it may change
 * others. Whoever has such an account as a role, or reads a view that it defined, is concerned too.
 */
export function usersNamedBy(tokens: readonly Token[], words: readonly string[]): string[] | undefined {
  const first = startOfAccounts(words);
  if (first === undefined) return undefined;
  // A comma may also stand in a later list, as of default roles. That only adds names.
  const starts = [first, ...[...words.keys()].filter((at) => at > first && words[at - 1] === ",")];
  const users = starts.map((at) => tokens[at]?.text ?? "");
  const endsPlainly = (at: number): boolean =>
    words[at + 1] === "@" || tokens[at + 1]?.kind !== "symbol" || words[at + 1] === "," || words[at + 1] === "=";
  return users.every((user) => PLAIN_USER.test(user)) && starts.every(endsPlainly) ? users : undefined;
}

function startOfAccounts(words: readonly string[]): number | undefined {
  const [verb, second, third] = words;
  if (verb === "GRANT") return words.includes("TO") ? words.indexOf("TO") + 1 : undefined;
  if (verb === "SET") return second === "PASSWORD" && third === "FOR" ? 3 : undefined;
  if (second !== "USER" || !(verb === "CREATE" || verb === "ALTER" || verb === "DROP")) return undefined;
  return third === "IF" ? words.indexOf("EXISTS") + 1 : 2;
}
