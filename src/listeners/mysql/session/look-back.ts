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

/**
 * MySQL has not seen the statements that were hits, but a later one can ask about them: FOUND_ROWS(), ROW_COUNT(), SHOW
 * WARNINGS. Just before such a statement, a SELECT of constants leaves the connection as the hit would have.
 */
export class LookBack {
  /** The last hit, for as long as FOUND_ROWS() would tell of it. */
  #hit: RowCounts | undefined;
  #wasLast = false;
  /** Whether MySQL may still hold warnings that a SELECT from a table would have cleared. */
  #hasWarnings = false;
  /** Whether a hit has begun a transaction that MySQL does not know of. */
  #owesTransaction = false;

  noteHit(counts: RowCounts, beganTransaction: boolean): void {
    this.#hit = counts;
    this.#wasLast = true;
    this.#owesTransaction ||= beganTransaction;
  }

  /** What to send first. `readsTable` is for a SELECT that could have been a hit, and so does by itself all that one did. */
  before(statement: ClientStatement, readsTable: boolean): readonly string[] {
    const [hit, wasLast] = [this.#hit, this.#wasLast];
    if (!hit && !this.#owesTransaction) return NOTHING;
    this.#wasLast = false;
    if (!KEEPS_FOUND_ROWS.test(statement.kind)) this.#hit = undefined;
    if (readsTable) return NOTHING;

    const ends = statement.kind === "commit" || statement.kind === "rollback";
    const statements = this.#owesTransaction && !ends ? ["START TRANSACTION"] : [];
    this.#owesTransaction = false;
    const looksBack = "looksBack" in statement ? statement.looksBack : undefined;
    const mayLookBack =
      statement.kind === "opaque" ||
      statement.kind === "call" ||
      (statement.kind === "write" && (!statement.table || statement.calls.length > 0));
    if (hit && (looksBack === "found-rows" || (wasLast && (looksBack || mayLookBack || this.#hasWarnings)))) {
      statements.push(selectLike(hit));
      this.#hasWarnings = false;
    }
    return statements;
  }

  noteReply({ failed, warnings }: Reply, readsTable: boolean): void {
    // A SELECT that is refused begins no transaction.
    if (readsTable && !failed) this.#owesTransaction = false;
    this.#hasWarnings = failed || warnings > 0 || (this.#hasWarnings && !readsTable);
  }
}

function selectLike({ rows, offset }: RowCounts): string {
  const tables = Array.from((rows + offset).toString(16), (_, index) => `${SIXTEEN_ROWS} AS t${index}`);
  return `SELECT 1 FROM ${tables.join(", ")} LIMIT ${offset}, ${rows}`;
}
