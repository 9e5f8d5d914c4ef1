import type { Metrics } from "../../../runtime/metrics.ts";
import { hasParameterInSelectList } from "../../../sql/select-list.ts";
import { BYTES } from "../../../store/body.ts";
import type { Channel, Handled } from "../conversation.ts";
import { HEADER_BYTES } from "../protocol.ts";
import { type ClientStatement, COMMAND } from "../statements/kinds.ts";
import { type KnownReplies, type KnownReply, MAX_KNOWN_REPLY_BYTES } from "./known-replies.ts";
import { derivedTypesIn, keepsParameterTypes, ParameterTypes } from "./parameter-types.ts";
import { PreparedStatement } from "./prepared-statement.ts";
import type { Selects } from "./selects.ts";
import type { ClientSession } from "./session.ts";
import { MAX_STORED_BYTES } from "./stored-reply.ts";

/** Further statements are still prepared, but running one counts as a statement of which nothing is known. */
const MAX_PREPARED = 20_000;
/** How many statements of one session MySQL may be unaware of. One statement may have to wait for all of them. */
const MAX_UNPREPARED = 100;
/** The ids of the statements that the listener prepares itself. A server counts its own up from 1. */
const [FIRST_OWN_ID, OWN_IDS] = [0x7000_0000, 0x0fff_ffff];
/** MariaDB takes this id for that of the statement which was last prepared. */
export const LAST_PREPARED = 0xffff_ffff;
/** Where the id lies in the reply to a PREPARE. */
const ID_AT = HEADER_BYTES + 1;

export interface PreparedStatementsParts {
  readonly selects: Selects;
  readonly known: KnownReplies;
  readonly metrics: Metrics;
}

/** The prepared statements of one session. One whose reply is known reaches MySQL only when MySQL has to run it. */
export class PreparedStatements {
  readonly #session: ClientSession;
  readonly #channel: Channel;
  readonly #hasAttributes: boolean;
  readonly #parts: PreparedStatementsParts;
  /** By the ids that the client knows. */
  readonly #byId = new Map<number, PreparedStatement>();
  #lastId: number | undefined;
  #ownIds = 0;

  constructor(session: ClientSession, channel: Channel, hasAttributes: boolean, parts: PreparedStatementsParts) {
    this.#session = session;
    this.#channel = channel;
    this.#hasAttributes = hasAttributes;
    this.#parts = parts;
  }

  /** Whether `LAST_PREPARED` stands for no statement, although MySQL may take it for one of the listener's. */
  get hasNoLast(): boolean {
    return this.#lastId === undefined;
  }

  get(id: number): PreparedStatement | undefined {
    return this.#byId.get(this.#resolve(id));
  }

  prepare(sql: string, statement: ClientStatement): Handled {
    const { selects, known } = this.#parts;
    const hasRoom = this.#byId.size < MAX_PREPARED && this.#session.unprepared.statements.size < MAX_UNPREPARED;
    const key =
      hasRoom && statement.kind === "select" ? selects.keyOfPrepare(this.#session, statement, sql) : undefined;
    const reply = key === undefined ? undefined : known.get(key);
    return reply ? this.#prepareItself(sql, statement, reply) : this.#pass(sql, statement, key);
  }

  /** Forgets the statement. Says whether the close must be passed on to MySQL. */
  close(id: number): boolean {
    const [prepared, resolved] = [this.get(id), this.#resolve(id)];
    this.#byId.delete(resolved);
    if (resolved === this.#lastId) this.#lastId = undefined;
    if (prepared) this.#session.unprepared.statements.delete(prepared);
    return !prepared || prepared.serverId !== undefined;
  }

  #resolve(id: number): number {
    return id === LAST_PREPARED && this.#session.state.dialect.server?.mariadb ? (this.#lastId ?? id) : id;
  }

  async #pass(sql: string, statement: ClientStatement, key: string | undefined): Promise<void> {
    const { schemaVersion } = this.#parts.selects;
    const keepBytes = this.#followsTypes(statement) ? MAX_STORED_BYTES : key ? MAX_KNOWN_REPLY_BYTES : 0;
    const reply = await this.#session.pass(COMMAND, { keepBytes });
    this.#lastId = reply.prepared?.id;
    if (!reply.prepared || this.#byId.size >= MAX_PREPARED) return;
    const { id, params } = reply.prepared;
    this.#add(id, sql, statement, params, () => new ParameterTypes(derivedTypesIn(reply), schemaVersion)).serverId = id;
    if (key) this.#parts.known.learn(key, reply);
  }

  #prepareItself(sql: string, statement: ClientStatement, known: KnownReply): void {
    const { selects, metrics } = this.#parts;
    let id: number;
    do id = FIRST_OWN_ID + (this.#ownIds++ % OWN_IDS);
    while (this.#byId.has(id));
    const packets = Buffer.from(known.packets, BYTES);
    packets.writeUInt32LE(id, ID_AT);
    const { prepared } = known.reply;
    const types = (): ParameterTypes =>
      new ParameterTypes(derivedTypesIn({ packets, prepared }), selects.schemaVersion);
    this.#lastId = id;
    this.#session.unprepared.statements.add(this.#add(id, sql, statement, prepared?.params ?? 0, types));
    this.#session.noteAnswered();
    this.#channel.answer(packets);
    metrics.sqlOwnAnswers.inc();
  }

  #add(
    id: number,
    sql: string,
    statement: ClientStatement,
    params: number,
    types: () => ParameterTypes,
  ): PreparedStatement {
    const { period } = this.#session.state;
    const parameterTypes = params > 0 ? this.#typesOf(sql, statement, types) : undefined;
    const preparation = { statement, sql: statement.kind === "select" ? sql : "", params, period, parameterTypes };
    const prepared = new PreparedStatement(preparation, this.#hasAttributes);
    this.#byId.set(id, prepared);
    return prepared;
  }

  /**
   * MySQL 5.7 takes the types anew from each execution, but a result column that is made of a parameter can keep the
   * width of an earlier value. That cannot be followed, so all executions of such a statement go to MySQL.
   */
  #typesOf(sql: string, statement: ClientStatement, types: () => ParameterTypes): ParameterTypes | undefined {
    if (this.#followsTypes(statement)) return types();
    const { dialect } = this.#session.state;
    if (statement.kind !== "select" || dialect.server?.mariadb) return undefined;
    return hasParameterInSelectList(dialect, sql) ? new ParameterTypes(undefined, undefined) : undefined;
  }

  #followsTypes({ kind }: ClientStatement): boolean {
    return kind === "select" && keepsParameterTypes(this.#session.state.dialect.server);
  }
}
