import { type Generation, isVirtual, virtualColumnsFrom } from "../../../schema/generated.ts";
import { DEFAULT_DIALECT } from "../../../sql/dialect.ts";
import { volatileIn } from "../../../sql/functions.ts";
import { parseStatement } from "../../../sql/parse-query.ts";
import { Unreadable } from "../../../sql/syntax.ts";
import { castTo } from "./temporal.ts";
import { typesOfStatement } from "./time-as-date.ts";

const NOT_ASCII = /[^\s -~]/;

/**
 * The names of the virtual columns whose value can change with no write. MariaDB allows `valid AS (expires > NOW())`,
 * and MySQL too allows `at DATETIME AS (a_time)`.
 */
export function volatileColumns(columns: readonly Generation[]): Set<string> {
  const volatile = columns.filter((column) => isVirtual(column) && isVolatile(column, columns));
  return virtualColumnsFrom(volatile, columns);
}

function isVolatile({ expression, dataType }: Generation, columns: readonly Generation[]): boolean {
  const sql = withPlainQuotes(expression ?? "");
  // The catalog garbles non-ASCII names inside expressions, so such a name may be that of any column.
  if (NOT_ASCII.test(sql) && columns.some((each) => each.dataType === "time" && NOT_ASCII.test(each.name))) return true;
  try {
    const statement = parseStatement(`SELECT ${sql} FROM own_table`, DEFAULT_DIALECT);
    if (volatileIn(statement.tokens).length > 0) return true;
    const types = typesOfStatement(statement, () => columns);
    return types === "time-as-date" || types.some((type) => castTo(dataType, type) === "time-as-date");
  } catch (error) {
    if (error instanceof Unreadable) return true;
    throw error;
  }
}

/** MySQL 8 escapes the whole expression once more, and so prints a string as `_utf8mb4\'a\'`. */
function withPlainQuotes(expression: string): string {
  return /^[^']*\\'/.test(expression) ? expression.replace(/\\(['\\])/g, "$1") : expression;
}
