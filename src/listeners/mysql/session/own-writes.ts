import { definitionMark, EVERYTHING, type Marked, SCHEMA } from "../../../read/marks/marks.ts";
import { tableId } from "../../../schema/table.ts";
import { Status } from "../protocol.ts";
import type { ClientStatement } from "../statements/kinds.ts";
import type { SessionState } from "./session-state.ts";

/** Once a transaction has this many marks, its further writes mark whole tables. With twice as many, it marks everything. */
const MAX_ROW_MARKS = 1000;

/** Works out which tables each statement of one session must mark: those whose changes it may commit. */
export class OwnWrites {
  readonly #uncommitted = new Set<string>();

  get takesRowMarks(): boolean {
    return this.#uncommitted.size < MAX_ROW_MARKS;
  }

  get hasUncommitted(): boolean {
    return this.#uncommitted.size > 0;
  }

  /** Forgets the writes of a transaction that has ended. */
  after({ status }: Pick<SessionState, "status">): void {
    if (status !== undefined && !(status & Status.inTransaction)) this.#uncommitted.clear();
  }

  /**
   * Call this before the statement is passed on. `written` has the tables whose rows it can change. Gives undefined if it
   * commits nothing.
   */
  before(
    statement: ClientStatement,
    written: Marked,
    session: Pick<SessionState, "status" | "defersWrites">,
  ): Marked | undefined {
    this.after(session);
    for (const table of this.#uncommitted.size < 2 * MAX_ROW_MARKS ? written : [EVERYTHING])
      this.#uncommitted.add(table);
    switch (statement.kind) {
      case "select":
      case "write":
      case "inspect":
      case "call":
        return written.length === 0 || session.defersWrites ? undefined : [...this.#uncommitted];
      case "command":
      case "typo":
      case "use":
      case "savepoint":
      case "rollback":
        return undefined;
      case "define": {
        const defined = statement.tables?.map(tableId) ?? [EVERYTHING];
        return [
          ...this.#uncommitted,
          ...defined,
          ...defined.map(definitionMark),
          ...(statement.keepsReach ? [] : [SCHEMA]),
        ];
      }
      case "opaque":
        return statement.keeps === "session" ? [EVERYTHING] : [EVERYTHING, SCHEMA];
      default:
        return this.#uncommitted.size > 0 ? [...this.#uncommitted] : undefined;
    }
  }
}
