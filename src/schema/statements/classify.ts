import { keyword, mayBeName, type Token, tokenize } from "../../sql/tokens.ts";
import type { StatementChange } from "../change.ts";
import type { TableName } from "../table.ts";
import { type HarmlessAlter, readHarmless } from "./harmless-alter.ts";
import { usersNamedBy } from "./named-users.ts";

/** `name` is the kind of statement in fixed words, such as ALTER TABLE. */
export type Statement =
  | { readonly kind: "harmless" }
  /** Changes no table, but may change who can read one. `users` is set if it changes only the accounts of those names. */
  | { readonly kind: "accounts"; readonly users: readonly string[] | undefined }
  /** Changes the shape or the rows of `tables`. */
  | {
      readonly kind: "alter";
      readonly name: string;
      readonly tables: readonly TableName[];
      readonly mayBeView: boolean;
      readonly harmless?: HarmlessAlter;
    }
  /** Makes an empty table or a new view. */
  | {
      readonly kind: "create";
      readonly name: string;
      readonly tables: readonly TableName[];
      readonly mayBeView: boolean;
    }
  | { readonly kind: "drop-database"; readonly database: string }
  | { readonly kind: "trigger" }
  | { readonly kind: "function"; readonly name: string }
  /** Writes rows that are not in the binlog. */
  | { readonly kind: "write" }
  | { readonly kind: "unknown" };

const MAX_STATEMENT_LENGTH = 4 << 20;
const HARMLESS_VERBS = new Set(["SAVEPOINT", "RELEASE", "ROLLBACK", "FLUSH", "ANALYZE", "OPTIMIZE"]);
const WRITE_VERBS = new Set(["INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "WITH"]);
const DDL_VERBS = new Set(["CREATE", "ALTER", "DROP", "RENAME"]);
const TABLE_OBJECTS = new Set(["TABLE", "TABLES", "VIEW", "INDEX", "SEQUENCE"]);
const HARMLESS_OBJECTS = new Set(["USER", "ROLE", "EVENT", "TABLESPACE", "INSTANCE", "SERVER"]);
const OTHER_OBJECTS = new Set(["DATABASE", "SCHEMA", "TRIGGER", "FUNCTION", "PROCEDURE", "PACKAGE"]);
/** In CREATE and ALTER, what follows one of these may be a table that changes. Other names are columns and indexes. */
const BEFORE_TABLE = new Set(["TABLE", "VIEW", "SEQUENCE", "EXISTS", "RENAME", "TO", "AS", "ON", "="]);

/** Tells what a statement in the binlog may have done. It reads words, not grammar, so no spelling escapes it. */
export function classify({ sql, database, backslashEscapes }: StatementChange): Statement {
  if (sql.length > MAX_STATEMENT_LENGTH) return { kind: "unknown" };
  let tokens = [...tokenize(sql, backslashEscapes)];
  // MariaDB: SET STATEMENT name = value FOR statement.
  if (keyword(tokens[0]) === "SET" && keyword(tokens[1]) === "STATEMENT") {
    tokens = tokens.slice(tokens.findIndex((token) => keyword(token) === "FOR") + 1);
  }
  const words = tokens.map(keyword);
  const [verb = "", second = ""] = words;
  const aboutAccounts = (): Statement => ({ kind: "accounts", users: usersNamedBy(tokens, words) });
  if (verb === "GRANT" || verb === "REVOKE" || (verb === "FLUSH" && words.includes("PRIVILEGES")))
    return aboutAccounts();
  if (verb === "" || HARMLESS_VERBS.has(verb)) return { kind: tokens.length === 0 || verb ? "harmless" : "unknown" };
  if (verb === "SET" && (second === "PASSWORD" || second === "DEFAULT")) return aboutAccounts();
  if (WRITE_VERBS.has(verb)) return { kind: "write" };
  const tablesAfter = (wanted: (word: string, index: number) => boolean): TableName[] =>
    words.flatMap((word, index) =>
      word !== "." && wanted(word, index) ? (tableAt(tokens, index + 1, database) ?? []) : [],
    );
  if (verb === "TRUNCATE" || verb === "REPAIR")
    return { kind: "alter", name: `${verb} TABLE`, tables: tablesAfter(() => true), mayBeView: false };
  if (!DDL_VERBS.has(verb)) return { kind: "unknown" };

  const objectAt = words.findIndex(
    // A definer such as user@server holds words that are not the object.
    (word, index) =>
      (TABLE_OBJECTS.has(word) || HARMLESS_OBJECTS.has(word) || OTHER_OBJECTS.has(word)) &&
      words[index - 1] !== "@" &&
      words[index + 1] !== "@",
  );
  const object = words[objectAt] ?? "";
  const name = `${verb} ${object}`;
  const harmless = readHarmless(tokens, (index) => tableAt(tokens, index, database));
  if (harmless) return { kind: "alter", name, tables: [harmless.table], mayBeView: false, harmless };

  const adds = verb === "CREATE" && second !== "OR";
  if (object === "USER" || object === "ROLE") return aboutAccounts();
  if (HARMLESS_OBJECTS.has(object)) return { kind: "harmless" };
  if (object === "TRIGGER") return { kind: "trigger" };
  if (object === "DATABASE" || object === "SCHEMA") {
    if (adds || verb === "ALTER") return { kind: "harmless" };
    const dropped = tokens[words[objectAt + 1] === "IF" ? objectAt + 3 : objectAt + 1];
    return dropped ? { kind: "drop-database", database: dropped.text } : { kind: "unknown" };
  }
  if (OTHER_OBJECTS.has(object)) return { kind: "function", name };
  if (object === "") return { kind: "unknown" };
  // RENAME TABLE renames views too.
  const mayBeView = object === "VIEW" || verb === "RENAME";
  if (verb === "DROP" || verb === "RENAME") return { kind: "alter", name, tables: tablesAfter(() => true), mayBeView };
  // Logged as a statement, CREATE TABLE ... SELECT changes the schema and may call functions that write.
  if (verb === "CREATE" && object === "TABLE" && words.includes("SELECT")) return { kind: "unknown" };
  return {
    kind: adds && object !== "INDEX" ? "create" : "alter",
    name,
    tables: tablesAfter((word, index) => BEFORE_TABLE.has(word) && !renamesPart(words, index)),
    mayBeView,
  };
}

/** Whether the word is the RENAME or the TO of a clause that renames a column or an index. Those three words are reserved. */
function renamesPart(words: readonly string[], at: number): boolean {
  const start = words[at] === "TO" ? at - 3 : at;
  return words[start] === "RENAME" && /^(COLUMN|INDEX|KEY)$/.test(words[start + 1] ?? "");
}

function tableAt(tokens: readonly Token[], at: number, database: string): TableName | undefined {
  const [first, second, third] = tokens.slice(at, at + 3);
  // Before MySQL 8, ".name" is a table of the default database.
  if (keyword(first) === "." && mayBeName(second) && keyword(third) !== ".") {
    const before = tokens[at - 1];
    return before?.kind === "word" && before.end < second.start - 1 ? { database, name: second.text } : undefined;
  }
  if (!mayBeName(first)) return undefined;
  return keyword(second) === "." && mayBeName(third)
    ? { database: first.text, name: third.text }
    : { database, name: first.text };
}
