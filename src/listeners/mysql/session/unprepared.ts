import type { Reply } from "../conversation.ts";
import type { ClientStatement } from "../statements/kinds.ts";
import { preparingOf } from "./own-commands.ts";
import { derivedTypesIn } from "./parameter-types.ts";
import type { PreparedStatement } from "./prepared-statement.ts";
import type { SessionState } from "./session-state.ts";

/** The statements of one session that the listener has prepared, and MySQL has not. */
export class Unprepared {
  /** Whether MySQL has been sent the PREPARE of any of them. */
  hasSentAny = false;
  readonly statements = new Set<PreparedStatement>();
  readonly #state: SessionState;
  readonly #ask: (command: Buffer) => Promise<Reply>;

  constructor(state: SessionState, ask: (command: Buffer) => Promise<Reply>) {
    this.#state = state;
    this.#ask = ask;
  }

  /** Whether `sendAll` must come first, since a text that is prepared after the statement may mean something else. */
  mustPrecede(statement: ClientStatement): boolean {
    if (this.statements.size === 0) return false;
    if (statement.kind === "set") return statement.changesSettings;
    return statement.kind === "use" || (statement.kind === "opaque" && statement.keeps !== "session");
  }

  async sendAll(): Promise<void> {
    for (const prepared of this.statements) await this.send(prepared);
  }

  /** Afterwards the statement has a `serverId` or a `failure`. A failure is tried again, unless its settings have gone. */
  async send(prepared: PreparedStatement): Promise<void> {
    const { sql, period, parameterTypes } = prepared.preparation;
    if (!this.statements.delete(prepared) && period !== this.#state.period) return;
    this.hasSentAny = true;
    const reply = await this.#ask(preparingOf(sql));
    [prepared.serverId, prepared.failure] = [reply.prepared?.id, reply.prepared ? undefined : reply];
    if (reply.prepared) parameterTypes?.confirm(derivedTypesIn(reply), parameterTypes.schemaVersion);
  }
}
