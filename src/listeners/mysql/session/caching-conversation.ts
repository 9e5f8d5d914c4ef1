import type { Privileges } from "../cache/privileges.ts";
import type { Channel, Command, Conversation, Handled, Login } from "../conversation.ts";
import { MalformedPacket, PayloadReader } from "../payload.ts";
import { Capability, Com } from "../protocol.ts";
import { MAX_STATEMENT_BYTES } from "../statements/client-statement.ts";
import { type ClientStatement, OPAQUE } from "../statements/kinds.ts";
import type { Statements } from "../statements/statements.ts";
import { readTypes, readValues } from "./bound-values.ts";
import { derivedTypesIn, keepsParameterTypes, ParameterTypes } from "./parameter-types.ts";
import { PreparedStatement } from "./prepared-statement.ts";
import type { Selects } from "./selects.ts";
import { ClientSession, type SessionParts } from "./session.ts";
import { MAX_STORED_BYTES } from "./stored-reply.ts";

/** Further statements are still prepared, but running one counts as a statement of which nothing is known. */
const MAX_PREPARED = 20_000;
const COMMAND: ClientStatement = { kind: "command" };
const HARMLESS_COMMANDS: readonly number[] = [
  Com.ping,
  Com.statistics,
  Com.fieldList,
  Com.setOption,
  Com.stmtFetch,
  Com.processInfo,
  Com.processKill,
  Com.debug,
];

export interface ConversationParts extends SessionParts {
  readonly statements: Statements;
  readonly selects: Selects;
}

/** Tells what each command of one client is, and hands it to the cache or to MySQL. */
export class CachingConversation implements Conversation {
  readonly #login: Login;
  readonly #channel: Channel;
  readonly #parts: ConversationParts;
  readonly #hasAttributes: boolean;
  readonly #prepared = new Map<number, PreparedStatement>();
  #session: ClientSession;

  constructor(login: Login, channel: Channel, privileges: Privileges, parts: ConversationParts) {
    this.#login = login;
    this.#channel = channel;
    this.#parts = parts;
    this.#hasAttributes = (login.capabilities & Capability.queryAttributes) !== 0;
    this.#session = new ClientSession(login, channel, privileges, parts);
    channel.ifIdle(() => this.#session.noteLogin());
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
      case Com.stmtPrepare:
        return this.#prepare(textOf(reader));
      case Com.stmtExecute: {
        const prepared = this.#prepared.get(reader.u32());
        if (!prepared) return this.#pass(OPAQUE);
        const { statement } = prepared.preparation;
        if (statement.kind !== "select" && statement.kind !== "write") return this.#pass(statement);
        if (statement.kind === "write" && isWhole)
          return this.#session.pass(statement, { execution: prepared.executeUncached(payload) });
        return isWhole ? this.#execute(prepared, payload) : this.#executeLong(prepared, payload);
      }
      case Com.stmtSendLongData:
        return this.#passLongData(this.#prepared.get(reader.u32()));
      case Com.stmtReset: {
        const prepared = this.#prepared.get(reader.u32());
        if (prepared) prepared.hasLongData = false;
        return this.#pass(COMMAND);
      }
      case Com.stmtClose:
        this.#prepared.delete(reader.u32());
        return this.#passUnnoticed();
      case Com.initDb:
        return this.#pass({ kind: "use", database: textOf(reader) });
      case Com.resetConnection:
        return this.#reset();
      default:
        return this.#pass(HARMLESS_COMMANDS.includes(code) ? COMMAND : OPAQUE);
    }
  }

  #query(sql: string, isUnusual: boolean, isRetry = false): Handled {
    const { selects } = this.#parts;
    const session = this.#session;
    const statement = this.#read(sql);
    if (statement.kind !== "select") return this.#pass(statement);
    // The text is then read again, since the session's SQL mode decides what it means.
    if (!isRetry && selects.needsSettings(session, statement))
      return session.askSettings().then(() => this.#query(sql, isUnusual));
    const retry = isRetry ? undefined : (): Handled => this.#query(sql, isUnusual, true);
    return selects.answer(session, { statement, period: session.state.period, isUnusual, retry });
  }

  async #prepare(sql: string): Promise<void> {
    const { period, dialect } = this.#session.state;
    const { schemaVersion } = this.#parts.selects;
    const statement = this.#read(sql);
    const followsTypes = statement.kind === "select" && keepsParameterTypes(dialect.server);
    const reply = await this.#session.pass(COMMAND, { keepBytes: followsTypes ? MAX_STORED_BYTES : 0 });
    const { prepared } = reply;
    if (!prepared || this.#prepared.size >= MAX_PREPARED) return;
    const { params } = prepared;
    const parameterTypes =
      followsTypes && params > 0 ? new ParameterTypes(derivedTypesIn(reply), schemaVersion) : undefined;
    const preparation = { statement, sql: statement.kind === "select" ? sql : "", params, period, parameterTypes };
    this.#prepared.set(prepared.id, new PreparedStatement(preparation, this.#hasAttributes));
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
      if (statement.kind !== "select") return session.pass(statement, { payload: execution.toPass() });
      return selects.answer(session, {
        statement,
        period,
        execution,
        prepared: prepared.preparation,
        isUnusual,
        retry,
      });
    };
    const begin = (): Handled => answer(() => answer(undefined));
    const asks = asPrepared.kind === "select" && selects.needsSettings(session, asPrepared);
    return asks ? session.askSettings().then(begin) : begin();
  }

  async #executeLong(prepared: PreparedStatement, payload: Buffer): Promise<void> {
    for (const owed of prepared.stopFollowing()) await this.#channel.ask(owed);
    const binding = prepared.takeBinding(payload);
    if (binding) await this.#channel.ask(binding);
    await this.#pass(prepared.preparation.statement);
  }

  async #passLongData(prepared: PreparedStatement | undefined): Promise<void> {
    for (const owed of prepared?.stopFollowing() ?? []) await this.#channel.ask(owed);
    if (prepared) prepared.hasLongData = true;
    await this.#passUnnoticed();
  }

  async #reset(): Promise<void> {
    const before = this.#session;
    const { failed, status } = await before.pass({ kind: "rollback" });
    if (failed || status === undefined) return before.state.loseTrack();
    before.end();
    this.#prepared.clear();
    const login = { ...this.#login, database: before.state.database, status };
    this.#session = new ClientSession(login, this.#channel, before.privileges, this.#parts);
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
