import { LRUCache } from "lru-cache";
import type { Dialect } from "../../../sql/dialect.ts";
import { type ClientStatement, readStatement } from "./client-statement.ts";

const MAX_BYTES = 16 << 20;
/** About what a statement that has been read takes: this much, and a few times its text. */
const FIXED_BYTES = 500;

/** Remembers what the texts that clients send mean, since most come again and again. */
export class Statements {
  readonly #known = new LRUCache<string, { statement: ClientStatement; dialect: Dialect }>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_, sql) => FIXED_BYTES + sql.length * 4,
  });

  read(sql: string, database: string | undefined, dialect: Dialect): ClientStatement {
    const known = this.#known.get(sql);
    if (known && readsAlike(known.dialect, dialect)) return known.statement;
    const statement = readStatement(sql, database, dialect);
    // What these two mean depends on the database, and their texts seldom come again.
    if (statement.kind !== "write" && statement.kind !== "define") this.#known.set(sql, { statement, dialect });
    return statement;
  }
}

function readsAlike(one: Dialect, other: Dialect): boolean {
  return (
    one.ansiQuotes === other.ansiQuotes &&
    one.backslashEscapes === other.backslashEscapes &&
    one.server?.id === other.server?.id
  );
}
