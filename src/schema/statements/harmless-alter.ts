import { keyword, mayBeName, type Token } from "../../sql/tokens.ts";
import { ALL_COLUMNS } from "../../sql/words.ts";
import type { TableName } from "../table.ts";

// Reads the DDL that changes no row and no existing column. It goes by a list: a clause that is not on it is not harmless.

export interface AddedColumn {
  readonly name: string;
  /** Where it goes: first, last, or after the column of this name. */
  readonly place: "first" | "last" | { readonly after: string };
}

/** DDL that cannot change the result of a query, unless the query has one of `words`. */
export interface HarmlessAlter {
  readonly table: TableName;
  readonly added: readonly AddedColumn[];
  readonly words: readonly string[];
}

type Clause = Omit<HarmlessAlter, "table">;

const NOTHING: Clause = { added: [], words: [] };
/** Which index a full-text search uses, and so what it finds, depends on the indexes that there are. */
const CHANGES_INDEXES: Clause = { added: [], words: ["match"] };
const INDEX_KINDS = new Set(["INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL"]);
const OPTIONS = new Set(["COMMENT", "AUTO_INCREMENT", "ALGORITHM", "LOCK"]);
/** After ADD, each of these starts something other than a column. */
const NOT_COLUMNS = new Set("PRIMARY FOREIGN CONSTRAINT CHECK PARTITION SYSTEM PERIOD VECTOR IF".split(" "));
/** In a new column or index, each of these brings a key, a cascade, a hidden column or another clause with it. */
const BRINGS_MORE = new Set("PRIMARY REFERENCES AUTO_INCREMENT SERIAL PARTITION PARTITIONING VERSIONING".split(" "));

/** Gives undefined for any statement that is not known to be harmless. `tableAt` reads a table's name at a token. */
export function readHarmless(
  tokens: readonly Token[],
  tableAt: (index: number) => TableName | undefined,
): HarmlessAlter | undefined {
  const words = tokens.map(keyword);
  const [verb, object = ""] = words;
  let nameAt: number;
  let clauses: (Clause | undefined)[];
  if (verb === "ALTER" && object === "TABLE") {
    nameAt = 2;
    clauses = splitAtCommas(tokens.slice(words[3] === "." ? 5 : 3)).map(readClause);
  } else if (verb === "CREATE" && INDEX_KINDS.has(object)) {
    nameAt = words.indexOf("ON") + 1;
    clauses = [readIndex(tokens)];
  } else if (verb === "DROP" && object === "INDEX" && words[3] === "ON") {
    nameAt = 4;
    clauses = [readClause(tokens.slice(0, 3))];
  } else return undefined;

  const table = tableAt(nameAt);
  if (!table || !clauses.every((clause) => clause !== undefined)) return undefined;
  return { table, ...joined(clauses) };
}

function readClause(tokens: readonly Token[]): Clause | undefined {
  const [first = "", second = ""] = tokens.map(keyword);
  if (OPTIONS.has(first)) return tokens.length === (second === "=" ? 3 : 2) ? NOTHING : undefined;
  if (first === "DROP") {
    const [, , name] = tokens;
    const dropsIndex = (second === "INDEX" || second === "KEY") && tokens.length === 3;
    // A query that names the index in a hint fails without it.
    return dropsIndex && name ? joined([CHANGES_INDEXES, { added: [], words: [name.text] }]) : undefined;
  }
  if (first !== "ADD" || NOT_COLUMNS.has(second)) return undefined;
  if (INDEX_KINDS.has(second)) return readIndex(tokens);

  const rest = tokens.slice(second === "COLUMN" ? 2 : 1);
  const isList = keyword(rest[0]) === "(" && keyword(rest.at(-1)) === ")";
  const columns = (isList ? splitAtCommas(rest.slice(1, -1)) : [rest]).map(readColumn);
  return columns.every((column) => column !== undefined) ? joined(columns) : undefined;
}

function readIndex(tokens: readonly Token[]): Clause | undefined {
  const words = tokens.map(keyword);
  // An index on an expression adds a hidden column to the rows in the binlog.
  const hasExpression = words.some((word, index) => word === "(" && /^[(,]$/.test(words[index - 1] ?? ""));
  return hasExpression || words.some((word) => BRINGS_MORE.has(word)) ? undefined : CHANGES_INDEXES;
}

function readColumn(tokens: readonly Token[]): Clause | undefined {
  const [name] = tokens;
  const words = tokens.map(keyword);
  const [start = ""] = words;
  const addsKey = words.some((word) => BRINGS_MORE.has(word) || INDEX_KINDS.has(word));
  if (!mayBeName(name) || NOT_COLUMNS.has(start) || addsKey) return undefined;

  let place: AddedColumn["place"] = "last";
  if (words.at(-2) === "AFTER") place = { after: tokens.at(-1)?.text ?? "" };
  // In MariaDB, `DEFAULT first` can name a column.
  else if (words.at(-1) === "FIRST" && words.at(-2) !== "DEFAULT") place = "first";
  return { added: [{ name: name.text, place }], words: [name.text, ALL_COLUMNS] };
}

function joined(clauses: readonly Clause[]): Clause {
  return { added: clauses.flatMap(({ added }) => added), words: clauses.flatMap(({ words }) => words) };
}

/** Splits at the commas that are outside all parentheses. */
function splitAtCommas(tokens: readonly Token[]): Token[][] {
  const parts: Token[][] = [[]];
  let depth = 0;
  for (const token of tokens) {
    const word = keyword(token);
    if (word === "(") depth++;
    if (word === ")") depth--;
    if (word === "," && depth === 0) parts.push([]);
    else parts.at(-1)?.push(token);
  }
  return parts;
}
