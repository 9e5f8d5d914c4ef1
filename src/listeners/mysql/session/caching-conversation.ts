import type { Privileges } from "../cache/privileges.ts";
import type { Channel, Command, Conversation, Handled, Login, TransactionHints } from "../conversation.ts";
import { MalformedPacket, PayloadReader } from "../payload.ts";
import { Capability, Com } from "../protocol.ts";
import { MAX_STATEMENT_BYTES } from "../statements/client-statement.ts";
import { type ClientStatement, COMMAND, OPAQUE } from "../statements/kinds.ts";
import type { Statements } from "../statements/statements.ts";
import { readTypes, readValues } from "./bound-values.ts";
import type { OwnAnswers } from "./own-answers.ts";
import type { PreparedStatement } from "./prepared-statement.ts";
import { LAST_PREPARED, PreparedStatements, type PreparedStatementsParts } from "./prepared-statements.ts";
import { ClientSession, type SessionParts } from "./session.ts";

/** No statement has this id. */
const NO_STATEMENT = LAST_PREPARED - 1;
const ABOUT_PREPARED: readonly number[] = [Com.stmtExecute, Com.stmtSendLongData, Com.stmtReset, Com.stmtFetch];
const HARMLESS_COMMANDS: readonly number[] = [
  Com.ping,
  Com.statistics,
  Com.fieldList,
  Com.setOption,
  Com.processInfo,
  Com.processKill,
  Com.debug,
];

export interface ConversationParts extends SessionParts, PreparedStatementsParts {
  readonly statements: Statements;
  /** Gives undefined under `sql.observe`. */
  readonly ownAnswers: () => OwnAnswers | undefined;
}

/** Tells what each command of one client is, and hands it to the cache or to MySQL. */
export class CachingConversation implements Conversation {
  readonly #login: Login;
  readonly #channel: Channel;
  readonly #parts: ConversationParts;
  readonly #hasAttributes: boolean;
  #session: ClientSession;
  #prepared: PreparedStatements;

  constructor(login: Login, channel: Channel, privileges: Privileges, parts: ConversationParts) {
    this.#login = login;
    this.#channel = channel;
    this.#parts = parts;
    this.#hasAttributes = (login.capabilities & Capability.queryAttributes) !== 0;
    this.#session = new ClientSession(login, channel, privileges, parts);
    this.#prepared = new PreparedStatements(this.#session, channel, this.#hasAttributes, parts);
    channel.ifIdle(() => this.#session.inquiries.noteLogin());
  }

  handle(command: Command): Handled {
    try {
      return this.#dispatch(command);
    } catch (error) {
      // MySQL gives its own error for a packet that cannot be read.
      if (error instanceof MalformedPacket) return this.#pass(OPAQUE);
      throw error;
    }
  }

  get hints(): TransactionHints {
    return this.#session.state;
  }

  end(): void {
    this.#session.end();
  }

  #dispatch({ payload, isWhole }: Command): Handled {
    const reader = new PayloadReader(payload);
    const code = reader.u8();
    switch (code) {
      case Com.query: {
        const isUnusual = this.#hasAttributes && skipAttributes(reader) > 0;
        return this.#query(textOf(reader), isUnusual);
      }
      case Com.stmtPrepare: {
        const sql = textOf(reader);
        return this.#prepared.prepare(sql, this.#read(sql));
      }
      case Com.stmtClose: {
        const id = reader.u32();
        const prepared = this.#prepared.get(id);
        if (!this.#prepared.close(id)) return this.#channel.answer("");
        this.#address(payload, id, prepared);
        return this.#passUnnoticed();
      }
      case Com.initDb:
        return this.#pass({ kind: "use", database: textOf(reader) });
      case Com.resetConnection:
        return this.#reset();
      default:
        if (ABOUT_PREPARED.includes(code)) return this.#usePrepared(code, reader.u32(), { payload, isWhole });
        return this.#pass(HARMLESS_COMMANDS.includes(code) ? COMMAND : OPAQUE);
    }
  }

  #usePrepared(code: number, id: number, command: Command): Handled {
    const prepared = this.#prepared.get(id);
    if (code === Com.stmtExecute && command.isWhole && prepared?.preparation.statement.kind === "select")
      return this.#execute(prepared, command.payload);
    const pass = (): Handled =>
      this.#passPrepared(code, this.#address(command.payload, id, prepared), command, prepared);
    return prepared && prepared.serverId === undefined ? this.#session.unprepared.send(prepared).then(pass) : pass();
  }

  /** Gives the command MySQL's id. Says whether MySQL may have the statement. */
  #address(payload: Buffer, id: number, prepared: PreparedStatement | undefined): boolean {
    prepared?.address(payload);
    if (id !== LAST_PREPARED || !this.#prepared.hasNoLast) return !prepared?.failure;
    if (this.#session.unprepared.hasSentAny) payload.writeUInt32LE(NO_STATEMENT, 1);
    return false;
  }

  #passPrepared(code: number, mayExist: boolean, { payload, isWhole }: Command, prepared?: PreparedStatement): Handled {
    if (code === Com.stmtSendLongData) return this.#passLongData(prepared);
    if (code === Com.stmtReset && prepared) prepared.hasLongData = false;
    if (code !== Com.stmtExecute || !mayExist) return this.#pass(COMMAND);
    if (!prepared) return this.#pass(OPAQUE);
    const { statement } = prepared.preparation;
    if (statement.kind !== "select" && statement.kind !== "write") return this.#pass(statement);
    if (!isWhole) return this.#executeLong(prepared, payload);
    return this.#session.pass(statement, { execution: prepared.executeUncached(payload) });
  }

  #query(sql: string, isUnusual: boolean, isRetry = false): Handled {
    const { selects } = this.#parts;
    const session = this.#session;
    const statement = this.#read(sql);
    const answered = isUnusual ? false : this.#answerItself(statement);
    if (answered !== false) return answered;
    if (statement.kind !== "select") return this.#pass(statement);
    // The text is then read again, since the session's SQL mode decides what it means.
    if (!isRetry && selects.needsSettings(session, statement))
      return session.inquiries.askSettings().then(() => this.#query(sql, isUnusual));
    const retry = isRetry ? undefined : (): Handled => this.#query(sql, isUnusual, true);
    return selects.answer(session, { statement, period: session.state.period, isUnusual, retry });
  }

  #answerItself(statement: ClientStatement): Handled | false {
    const ownAnswers = this.#parts.ownAnswers();
    return ownAnswers ? ownAnswers.answer(this.#session, statement) : false;
  }

  #execute(prepared: PreparedStatement, payload: Buffer): Handled {
    const { selects } = this.#parts;
    const session = this.#session;
    const { sql, period, statement: asPrepared } = prepared.preparation;
    const execution = prepared.execute(payload);
    const isUnusual = payload.length > MAX_STATEMENT_BYTES;
    const answer = (retry: (() => Handled) | undefined): Handled => {
      prepared.meaning ??= period.settings && this.#read(sql, period.settings.dialect);
      const statement = prepared.meaning ?? asPrepared;
      // A statement that the listener prepared was read under known settings, so it is still a SELECT.
      if (statement.kind !== "select") return session.pass(statement, { payload: execution.toPass() });
      return selects.answer(session, {
        statement,
        period,
        execution,
        prepared,
        isUnusual,
        retry,
      });
    };
    const begin = (): Handled => answer(() => answer(undefined));
    const asks = asPrepared.kind === "select" && selects.needsSettings(session, asPrepared);
    return asks ? session.inquiries.askSettings().then(begin) : begin();
  }

  async #executeLong(prepared: PreparedStatement, payload: Buffer): Promise<void> {
    for (const owed of prepared.stopFollowing()) await this.#session.rerun(owed);
    const binding = prepared.takeBinding(payload);
    if (binding) await this.#session.rerun(binding);
    await this.#pass(prepared.preparation.statement);
  }

  async #passLongData(prepared: PreparedStatement | undefined): Promise<void> {
    for (const owed of prepared?.stopFollowing() ?? []) await this.#session.rerun(owed);
    if (prepared) prepared.hasLongData = true;
    await this.#passUnnoticed();
  }

  async #reset(): Promise<void> {
    const before = this.#session;
    const { failed, status } = await before.pass({ kind: "rollback" });
    if (failed || status === undefined) return before.state.loseTrack();
    before.end();
    const login = { ...this.#login, database: before.state.database, status };
    this.#session = new ClientSession(login, this.#channel, before.privileges, this.#parts);
    this.#prepared = new PreparedStatements(this.#session, this.#channel, this.#hasAttributes, this.#parts);
  }

  #read(sql: string, dialect = this.#session.state.dialect): ClientStatement {
    return this.#parts.statements.read(sql, this.#session.state.database, dialect);
  }

  async #pass(statement: ClientStatement): Promise<void> {
    await this.#session.pass(statement);
  }

  /** For a command that has no reply, and leaves all that a statement can ask about as it is. */
  async #passUnnoticed(): Promise<void> {
    await this.#channel.relay();
  }
}

/** Takes enough of a long text for it to count as one. */
function textOf(reader: PayloadReader): string {
  return reader.rest().toString("latin1", 0, MAX_STATEMENT_BYTES + 1);
}

/** Gives their count. */
function skipAttributes(reader: PayloadReader): number {
  const count = reader.lengthEncoded();
  // The number of sets of attributes, which is always 1.
  reader.lengthEncoded();
  if (count === 0) return 0;
  const nulls = reader.bytes(Math.ceil(count / 8));
  reader.u8();
  readValues(reader, readTypes(reader, count, true), nulls);
  return count;
}
