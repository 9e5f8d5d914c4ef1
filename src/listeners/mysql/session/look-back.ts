import type { Reply } from "../conversation.ts";
import type { ClientStatement } from "../statements/kinds.ts";

const SIXTEEN_ROWS = `(${Array.from({ length: 16 }, () => "SELECT 1").join(" UNION ALL ")})`;
/** These leave the count of FOUND_ROWS as it is. */
const KEEPS_FOUND_ROWS = /^(set|characteristics|begin|snapshot|commit|rollback|savepoint|command|use)$/;
const NOTHING: readonly string[] = [];

/** How many rows a SELECT gave, and how many it skipped before them. */
export interface RowCounts {
  readonly rows: number;
  readonly offset: number;
}

/** Leaves the connection as any statement does that succeeds and has no result. */
const CHANGES_NOTHING = "SET sql_notes = @@session.sql_notes";

/**
 * MySQL has not seen the statements that the listener answered, but a later one can ask about them: FOUND_ROWS(),
 * ROW_COUNT(), SHOW WARNINGS. Just before such a statement, the connection is left as they would have left it.
 */
export class LookBack {
  /** The last hit, for as long as FOUND_ROWS() would tell of it. */
  #hit: RowCounts | undefined;
  /** Set if the listener answered the last statement. */
  #last: "hit" | "ok" | undefined;
  #hasWarnings = false;

  /** Whether MySQL may still hold warnings that a SELECT from a table would have cleared. */
  get hasWarnings(): boolean {
    return this.#hasWarnings;
  }

  noteHit(counts: RowCounts): void {
    this.#hit = counts;
    this.#last = "hit";
  }

  /** Takes in a statement that the listener answered with an OK. */
  noteOk(): void {
    this.#last = "ok";
  }

  /** What to send first. `readsTable` is for a SELECT that could have been a hit, and so does by itself all that one did. */
  before(statement: ClientStatement, readsTable: boolean): readonly string[] {
    const [hit, last] = [this.#hit, this.#last];
    if (!hit && !last) return NOTHING;
    this.#last = undefined;
    if (!KEEPS_FOUND_ROWS.test(statement.kind)) this.#hit = undefined;
    if (readsTable) return NOTHING;

    const looksBack = "looksBack" in statement ? statement.looksBack : undefined;
    const mayAsk = looksBack !== undefined || mayHideQuestion(statement);
    const statements: string[] = [];
    if (hit && (looksBack === "found-rows" || (last === "hit" && (mayAsk || this.#hasWarnings)))) {
      statements.push(selectLike(hit));
      this.#hasWarnings = false;
    }
    if (last === "ok" && mayAsk) statements.push(CHANGES_NOTHING);
    return statements;
  }

  noteReply({ failed, warnings }: Reply, readsTable: boolean): void {
    this.#hasWarnings = failed || warnings > 0 || (this.#hasWarnings && !readsTable);
  }
}

function mayHideQuestion(statement: ClientStatement): boolean {
  if (statement.kind === "write") return !statement.table || statement.calls.length > 0;
  return statement.kind === "opaque" || statement.kind === "call";
}

function selectLike({ rows, offset }: RowCounts): string {
  const tables = Array.from((rows + offset).toString(16), (_, index) => `${SIXTEEN_ROWS} AS t${index}`);
  return `SELECT 1 FROM ${tables.join(", ")} LIMIT ${offset}, ${rows}`;
}
