import { tableNamesIn } from "../../../schema/statements/table-names.ts";
import {
  type Catalog,
  displayName,
  isSystemDatabase,
  type Relation,
  type TableName,
  tableId,
} from "../../../schema/table.ts";
import { callsIn, loadable } from "../../../sql/calls.ts";
import { DEFAULT_DIALECT, type Dialect } from "../../../sql/dialect.ts";
import { isKnownCall, volatileIn } from "../../../sql/functions.ts";
import { keyword, mayBeName, type Token, tokenizeAs } from "../../../sql/tokens.ts";
import { foldName } from "../scope.ts";
import { mayGiveTime } from "./temporal.ts";

/** SQL that a query leads to: the query itself, a view or a stored routine. */
interface Text {
  readonly sql: string;
  readonly dialect: Dialect;
  readonly database: string;
  /** Such as "the view shop.open". Undefined for the query itself. */
  readonly owner: string | undefined;
}

export interface Obscured {
  /** What can change with no write. Each continues the sentence "The query uses ...". */
  readonly volatile: readonly string[];
  /** The views that the query may read. DDL on one of them can make the query volatile. */
  readonly views: readonly TableName[];
}

/**
 * Finds what can change with no write in a query that the analysis could not follow to its end, as into a stored
 * function. This goes by words alone, through every view and routine that they may name. What is hidden from
 * cachetail's user counts as volatile. A routine's DETERMINISTIC is not believed, because the server never checks it.
 */
export async function searchObscure(query: string, catalog: Catalog): Promise<Obscured> {
  const texts: Text[] = [{ sql: query, dialect: catalog.dialect, database: catalog.database, owner: undefined }];
  const visited = new Set<string>();
  const volatile = new Set<string>();
  const views = new Set<TableName>();
  const visit = (text: Text): void => {
    if (!visited.has(text.owner ?? "")) texts.push(text);
    visited.add(text.owner ?? "");
  };

  // The loop also reaches the texts that it adds.
  for (const { sql, dialect, database, owner } of texts) {
    const tokens = [...tokenizeAs(dialect, sql)];
    const note = (what: string): void => void volatile.add(owner ? `${what} in ${owner}` : what);
    for (const what of volatileIn(tokens)) note(what);
    if (tokens.some((token) => mayGiveTime(keyword(token)))) note("a TIME that may become a date");

    for (const name of new Map(tableNamesIn(tokens, database).map((each) => [tableId(each), each])).values()) {
      if (isSystemDatabase(name.database)) {
        note(`the server's own database ${name.database}`);
        continue;
      }
      const relation = await catalog.relation(name);
      if (!relation) continue;
      if (relation.kind === "view") {
        views.add(relation);
        const view = `the view ${displayName(relation)}`;
        if (relation.sql === "") volatile.add(`${view}, which is hidden without the SHOW VIEW grant`);
        else visit({ sql: relation.sql, dialect: DEFAULT_DIALECT, database: relation.database, owner: view });
      } else for (const what of volatileColumnsIn(tokens, relation)) note(what);
    }

    for (const name of await loadableIn(tokens, database, catalog)) note(loadable(name));
    for (const { kind, name } of await routinesIn(tokens, database, catalog)) {
      const routine = `the stored ${kind.toLowerCase()} ${displayName(name)}`;
      const source = await catalog.routine(kind, name);
      if (source) visit({ ...source, database: name.database, owner: routine });
      else volatile.add(`${routine}, whose body is hidden without ${grantForRoutines(catalog)}`);
    }
  }
  return { volatile: [...volatile], views: [...views] };
}

function volatileColumnsIn(tokens: readonly Token[], table: Relation): string[] {
  const names = new Set(tokens.filter(mayBeName).map(({ text }) => foldName(text)));
  const readsAll = tokens.some(
    (token, at) =>
      /^(TABLE|NATURAL)$/.test(keyword(token)) ||
      (keyword(token) === "*" && /^(,|FROM|INTO)$/.test(keyword(tokens[at + 1]))),
  );
  return table.columns
    .filter(({ name }) => readsAll || names.has(foldName(name)))
    .flatMap(({ name, dataType, volatile }) => {
      const column = `${displayName(table)}.${name}`;
      if (volatile) return `the column ${column}`;
      return dataType === "time" ? `the TIME column ${column}, which may become a date` : [];
    });
}

async function loadableIn(tokens: readonly Token[], database: string, catalog: Catalog): Promise<string[]> {
  const words = tokens.map(keyword);
  // A routine's own name stands before its first parenthesis.
  const bodyAt = words[0] === "CREATE" ? words.indexOf("(") : 0;
  const names: string[] = [];
  for (const called of callsIn(tokens, words, catalog.dialect.server, bodyAt).unknown) {
    const mayBe =
      called.kind === "FUNCTION" && called.database === undefined && words.includes(called.name.toUpperCase());
    if (mayBe && !(await catalog.isFunction({ database, name: called.name }))) names.push(called.name.toUpperCase());
  }
  return names;
}

async function routinesIn(
  tokens: readonly Token[],
  defaultDatabase: string,
  catalog: Catalog,
): Promise<{ kind: "FUNCTION" | "PROCEDURE"; name: TableName }[]> {
  const routines: { kind: "FUNCTION" | "PROCEDURE"; name: TableName }[] = [];
  for (const [at, token] of tokens.entries()) {
    if (!mayBeName(token) || keyword(tokens[at + 1]) === ".") continue;
    const qualifier = keyword(tokens[at - 1]) === "." ? tokens[at - 2] : undefined;
    const name = { database: qualifier?.text ?? defaultDatabase, name: token.text };
    const before = keyword(tokens[at - (qualifier ? 3 : 1)]);
    if (before === "CALL") routines.push({ kind: "PROCEDURE", name });
    // After these words, a name with parentheses is being defined, and not called.
    if (keyword(tokens[at + 1]) !== "(" || /^(CALL|FUNCTION|PROCEDURE|WITH|RECURSIVE)$/.test(before)) continue;
    // A view quotes the name of a stored function, which this user may not be allowed to see.
    if (token.kind !== "word" || (!isKnownCall(keyword(token)) && (await catalog.isFunction(name))))
      routines.push({ kind: "FUNCTION", name });
  }
  return routines;
}

function grantForRoutines({ dialect: { server } }: Catalog): string {
  return server?.mariadb || (server && server.id < 80_000) ? "GRANT SELECT ON mysql.proc" : "GRANT SHOW_ROUTINE ON *.*";
}
