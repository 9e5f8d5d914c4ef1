import type { Clock } from "../../../runtime/clock.ts";
import type { Reply } from "../conversation.ts";
import type { ClientStatement } from "../statements/kinds.ts";
import { rowsOf } from "./own-commands.ts";

/** These statements change a session without a SET. Not every server has all of them. */
const LASTING = ["Com_lock_tables", "Com_flush", "Com_set_role", "Com_change_db", "Com_drop_db", "Com_create_sequence"];
/** MariaDB counts temporary tables apart. MySQL counts them with all others. */
export const COUNTERS_SQL = `SHOW SESSION STATUS WHERE Variable_name IN
  ('Com_set_option', 'Com_create_table', 'Com_create_temporary_table', 'Uptime', 'Uptime_since_flush_status',
  '${LASTING.join("', '")}')`;

/** What stored code may have done to a session. `hidden` is state that cannot be asked for, such as a temporary table. */
export type Traces = "none" | "variables" | "hidden";

/**
 * A trigger or a stored function can set the session's variables and create temporary tables, and no reply shows that.
 * But MySQL counts each session's statements by kind, and those inside stored code count too.
 *
 * A procedure, or a statement that the listener does not understand, can do more. Even its SET may be hidden, as that of
 * the next transaction's level is. So after such a statement, the counters must show nothing but the listener's own count.
 */
export class StoredCodeWatch {
  readonly #clock: Clock;
  /** Since when stored code may have run, if it may have since the counters were last read. */
  #doubtedSince: number | undefined;
  /** When the counters were last read. They start at 0 with the session. */
  #readAt: number;
  /** Whether a procedure, or a statement that is not understood, has run since then. */
  #mayHaveDoneAnything = false;
  /** Whether the counters have ever shown that such a statement did more than the listener can follow. */
  #hasDoneMore = false;
  /** The last count of SETs, and those that are known to have run since. */
  #sets = 0;
  /** The same for the statements of `LASTING`. */
  #lasting = 0;
  /** The tables that the client itself has created, none of them temporary, and when it first did. */
  #own = { tables: 0, since: Number.POSITIVE_INFINITY };

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#readAt = clock.now();
  }

  get mayHaveRun(): boolean {
    return this.#doubtedSince !== undefined;
  }

  /** Whether a procedure may have changed the session's database, with nothing since to show that it has not. */
  get mayHaveMoved(): boolean {
    return this.#mayHaveDoneAnything || this.#hasDoneMore;
  }

  /** Call this if `init_connect` may have run stored code. */
  noteInit(): void {
    this.#doubtedSince = this.#readAt;
  }

  /** Call this for each statement that the listener sends by itself. */
  noteOwn(sql: string): void {
    if (sql.startsWith("SET ")) this.#sets++;
  }

  /** `sentAt` is when the statement was passed on. */
  note(statement: ClientStatement, reply: Reply, ranStoredCode: boolean, sentAt: number): void {
    if (ranStoredCode) this.#doubtedSince ??= sentAt;
    if (statement.kind === "opaque" && statement.keeps === "database") this.#mayHaveDoneAnything = true;
    if (statement.kind === "set" && !reply.failed) this.#sets += statement.counted;
    if (statement.kind === "characteristics" && !reply.failed) this.#sets++;
    if (statement.kind === "use" && !reply.failed) this.#lasting++;
    if (statement.kind === "define" && statement.createsTable && !reply.failed)
      this.#own = { tables: this.#own.tables + 1, since: Math.min(this.#own.since, sentAt) };
  }

  /** Takes the reply to `COUNTERS_SQL`. One that cannot be read counts as the worst. */
  read(reply: Reply): Traces {
    const counts = new Map(rowsOf(reply).map((row) => row.map(digitsAndWords) as [string, string]));
    const count = (name: string): number => Number(counts.get(name));
    const now = this.#clock.now();
    // Anybody's FLUSH STATUS clears the counters of all sessions. Its time is known only to the second.
    const sinceFlush = count("Uptime_since_flush_status");
    const flushedBy = sinceFlush >= count("Uptime") ? Number.NEGATIVE_INFINITY : now - (sinceFlush - 1) * 1000;
    const isWhole = flushedBy < Math.min(this.#doubtedSince ?? now, this.#own.since);
    const temporary = Number(counts.get("Com_create_temporary_table") ?? count("Com_create_table") - this.#own.tables);
    const isUnchanged = count("Com_set_option") === this.#sets && flushedBy < this.#readAt;
    const lasting = LASTING.reduce((sum, name) => sum + Number(counts.get(name) ?? 0), 0);
    const mayHideMore = this.#mayHaveDoneAnything && !(isUnchanged && lasting === this.#lasting);
    this.#hasDoneMore ||= this.#mayHaveDoneAnything && (mayHideMore || !isWhole);
    [this.#mayHaveDoneAnything, this.#lasting] = [false, lasting];
    [this.#doubtedSince, this.#readAt, this.#sets] = [undefined, now, count("Com_set_option")];
    if (!isWhole || temporary !== 0 || mayHideMore) return "hidden";
    return isUnchanged ? "none" : "variables";
  }
}

/** Under a `character_set_results` of UTF-16 or UTF-32, ASCII comes with zero bytes between its letters. */
function digitsAndWords(text: string): string {
  return text.replaceAll("\0", "");
}
