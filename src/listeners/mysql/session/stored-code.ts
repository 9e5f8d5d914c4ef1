import type { Reply } from "../conversation.ts";
import type { ClientStatement } from "../statements/kinds.ts";
import { rowsOf } from "./own-commands.ts";

/** MariaDB counts temporary tables apart. MySQL counts them with all others. */
export const COUNTERS_SQL =
  "SHOW SESSION STATUS WHERE Variable_name IN ('Com_set_option', 'Com_create_table', 'Com_create_temporary_table')";

/** What stored code may have done to a session. */
export type Traces = "none" | "variables" | "temporary-table";

/**
 * A trigger or a stored function can set the session's variables and create temporary tables, and no reply shows that.
 * But MySQL counts each session's statements by kind, and those inside stored code count too.
 */
export class StoredCodeWatch {
  /** Whether stored code may have run since the counters were last read. */
  mayHaveRun = false;
  #sets: number | undefined;
  /** The tables that the client itself has created, none of them temporary. */
  #ownTables = 0;

  note(statement: ClientStatement, reply: Reply, ranStoredCode: boolean): void {
    this.mayHaveRun ||= ranStoredCode;
    if (statement.kind === "define" && statement.createsTable && !reply.failed) this.#ownTables++;
  }

  /** Takes the reply to `COUNTERS_SQL`. One that cannot be read counts as the worst. */
  read(reply: Reply): Traces {
    this.mayHaveRun = false;
    const counts = new Map(
      rowsOf(reply).map(([name = "", value = ""]) => [digitsAndWords(name), digitsAndWords(value)]),
    );
    const created = Number(counts.get("Com_create_table"));
    const temporary = Number(counts.get("Com_create_temporary_table") ?? created - this.#ownTables);
    if (temporary !== 0) return "temporary-table";
    const before = this.#sets;
    this.#sets = Number(counts.get("Com_set_option"));
    return this.#sets === before ? "none" : "variables";
  }
}

/** Under a `character_set_results` of UTF-16 or UTF-32, ASCII comes with zero bytes between its letters. */
function digitsAndWords(text: string): string {
  return text.replaceAll("\0", "");
}
