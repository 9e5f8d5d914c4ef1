import { LRUCache } from "lru-cache";
import { Seen } from "../../../runtime/seen.ts";
import type { Dialect } from "../../../sql/dialect.ts";
import { MAX_STATEMENT_BYTES, readStatement } from "./client-statement.ts";
import { type ClientStatement } from "./kinds.ts";
import { outlineOf, Template } from "./template.ts";

const MAX_BYTES = 16 << 20;
const MAX_TEMPLATE_BYTES = 8 << 20;
/** About what a statement that has been read takes: this much, and a few times its text. */
const FIXED_BYTES = 500;

/** Remembers what the texts that clients send mean, since most come again and again. */
export class Statements {
  readonly #known = new LRUCache<string, { statement: ClientStatement; dialect: Dialect }>({
    maxSize: MAX_BYTES,
    sizeCalculation: (_, sql) => FIXED_BYTES + sql.length * 4,
  });
  /** By their outlines. */
  readonly #templates = new LRUCache<string, { template: Template; dialect: Dialect; bytes: number }>({
    maxSize: MAX_TEMPLATE_BYTES,
    sizeCalculation: ({ bytes }) => bytes,
  });
  readonly #seen = new Seen();

  read(sql: string, database: string | undefined, dialect: Dialect): ClientStatement {
    const known = this.#known.get(sql);
    if (known && readsAlike(known.dialect, dialect)) return known.statement;
    if (sql.length > MAX_STATEMENT_BYTES) return readStatement(sql, database, dialect);
    const statement = this.#readUnknown(sql, database, dialect);
    // What these two mean depends on the database. A text that comes only once would push out those that repeat.
    const isWorthKeeping = statement.kind !== "write" && statement.kind !== "define" && this.#seen.isRepeat(sql);
    if (isWorthKeeping) this.#known.set(sql, { statement, dialect });
    return statement;
  }

  #readUnknown(sql: string, database: string | undefined, dialect: Dialect): ClientStatement {
    // Which table a write names depends on the database.
    const outline = `${outlineOf(sql)}\0${database}`;
    const similar = this.#templates.get(outline);
    const matched = similar && readsAlike(similar.dialect, dialect) ? similar.template.match(sql) : undefined;
    if (matched) return matched;
    const statement = readStatement(sql, database, dialect);
    if ((statement.kind === "select" && !statement.gist) || (statement.kind === "write" && statement.params.length > 0))
      this.#templates.set(outline, {
        template: new Template(sql, statement),
        dialect,
        bytes: FIXED_BYTES + sql.length * 8,
      });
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
