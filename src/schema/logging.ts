import { keyword, tokenize } from "../sql/tokens.ts";
import type { Generation } from "./generated.ts";
import type { Logging } from "./table.ts";
import type { ColumnDescription } from "./value-type.ts";

/** What the server says of a table. */
export interface TableDescription {
  /** The `TABLE_TYPE` of `information_schema`. */
  readonly type: string;
  readonly columns: readonly (ColumnDescription & Generation)[];
  /** What `SHOW CREATE TABLE` prints. */
  readonly createTable: string;
  readonly mariadb: boolean;
  /** Whether it has a generated primary key that the server leaves out of all the above. */
  readonly hidesPrimaryKey: boolean;
}

/** Works out how the table's changes in the binlog differ from plain rows of its columns. */
export function loggingOf(table: TableDescription): Logging {
  const versioned = table.type === "SYSTEM VERSIONED";
  const rowStart = table.columns.find(({ expression }) => expression === "ROW START");
  return {
    versioned,
    asStatements: rowStart?.dataType === "bigint",
    hashColumns: table.mariadb ? countHashKeys(table.createTable) : 0,
    unreadable: versioned && !rowStart ? "It has system versioning with hidden columns." : whyUnreadable(table),
  };
}

function whyUnreadable({ columns, hidesPrimaryKey }: TableDescription): string | undefined {
  if (hidesPrimaryKey) return "Its primary key is hidden by show_gipk_in_create_table_and_information_schema=OFF.";
  for (const { name, columnType } of columns) {
    // MariaDB prints both of these as a comment at the end of the type.
    if (columnType.endsWith(" COMPRESSED*/")) return `The column ${name} is compressed.`;
    if (columnType.endsWith("/* mariadb-5.3 */")) return `The column ${name} has the time format of MariaDB 5.3.`;
  }
  return undefined;
}

/** Counts the keys that are printed as in "UNIQUE KEY `url` (`url`) USING HASH". */
function countHashKeys(createTable: string): number {
  let count = 0;
  let inUniqueKey = false;
  let previous = "";
  for (const token of tokenize(createTable)) {
    const word = keyword(token);
    if (word === "KEY") inUniqueKey = previous === "UNIQUE";
    if (inUniqueKey && previous === "USING" && word === "HASH") count++;
    previous = word;
  }
  return count;
}
