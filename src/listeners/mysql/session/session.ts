import type { ChangeLog } from "../../../read/change-log.ts";
import { EVERYTHING, type Marked, type OpenMark, SCHEMA, type Write } from "../../../read/marks/marks.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Metrics } from "../../../runtime/metrics.ts";
import type { TableName } from "../../../schema/table.ts";
import type { Literal } from "../../../sql/literals.ts";
import type { Body } from "../../../store/body.ts";
import type { Privileges } from "../cache/privileges.ts";
import { ONLY_ACCOUNTS, type UnloggedWrites } from "../cache/unlogged-writes.ts";
import { ANYTHING, NOTHING, type Reach, type WriteReach } from "../cache/write-reach.ts";
import type { Channel, Login, RelayOptions, Reply } from "../conversation.ts";
import { type ClientStatement, OPAQUE, STORED_CODE } from "../statements/kinds.ts";
import { HeldBack } from "./held-back.ts";
import { Inquiries } from "./inquiries.ts";
import { KeepAlive } from "./keep-alive.ts";
import type { KnownReply } from "./known-replies.ts";
import { LookBack } from "./look-back.ts";
import { queryOf } from "./own-commands.ts";
import { OwnWrites } from "./own-writes.ts";
import type { Execution } from "./prepared-statement.ts";
import { paramsOf } from "./select.ts";
import { SessionState } from "./session-state.ts";
import { fromStored } from "./stored-reply.ts";
import { withoutTransactionEnd } from "./tracked-state.ts";
import { isPlainRead, type Snapshot } from "./transaction.ts";
import { Unprepared } from "./unprepared.ts";

export interface SessionParts {
  /** Gives undefined under `consistency: bounded`. */
  readonly openMark: (names: Marked) => ReturnType<OpenMark> | undefined;
  readonly reach: WriteReach;
  readonly unlogged: UnloggedWrites;
  readonly changes: ChangeLog;
  readonly metrics: Metrics;
  readonly clock: Clock;
}

export interface PassOptions extends Omit<RelayOptions, "canAbandon" | "beforeReply" | "rewrite" | "isPipelined"> {
  /** Set for a SELECT of a shape that can be cached. */
  readonly readsTable?: boolean;
  /** Set for the execution of a prepared write. */
  readonly execution?: Execution;
}

/** One client's session on MySQL, from its login or its last reset. All that is sent to either side goes through it. */
export class ClientSession {
  readonly state: SessionState;
  readonly privileges: Privileges;
  readonly inquiries: Inquiries;
  readonly unprepared: Unprepared;
  readonly #heldBack: HeldBack;
  readonly #login: Login;
  readonly #channel: Channel;
  readonly #parts: SessionParts;
  readonly #lookBack = new LookBack();
  readonly #writes = new OwnWrites();
  readonly #keepAlive: KeepAlive;

  constructor(login: Login, channel: Channel, privileges: Privileges, parts: SessionParts) {
    this.state = new SessionState(login);
    this.#heldBack = new HeldBack(this.state);
    this.privileges = privileges;
    this.#login = login;
    this.#channel = channel;
    this.#parts = parts;
    const [{ state }, { reach, metrics, clock }] = [this, parts];
    const inquire = (sql: string): Promise<Reply> => {
      metrics.countOwnStatement("session");
      return this.ask(sql);
    };
    this.inquiries = new Inquiries({ login, state, privileges, ask: inquire, reach, clock });
    this.unprepared = new Unprepared(state, (command) => this.ask(command));
    this.#keepAlive = new KeepAlive(channel, parts.clock);
  }

  /** Passes the command in hand on to MySQL. */
  async pass(given: ClientStatement, options: PassOptions = {}): Promise<Reply> {
    const { clock } = this.#parts;
    const mayAct = given.kind === "call" && this.#parts.reach.of(given, this.state.database).tables.length > 0;
    const statement = mayAct ? STORED_CODE : given;
    const { readsTable = false, payload, keepBytes, onUnkept } = options;
    const marksRows = statement.kind === "write" && statement.stated.size > 0 && this.#writes.takesRowMarks;
    // The tailer is told of an unlogged write by its tables.
    const params = marksRows && !this.state.skipsBinlog ? paramsOf(statement, options.execution) : undefined;
    // The analysis of a shape that can be cached has looked into its views.
    const reach = readsTable ? NOTHING : this.#reachOf(statement, params);
    if (this.unprepared.mustPrecede(statement)) await this.unprepared.sendAll();
    this.#queue(this.#heldBack.takeOwed());
    for (const sql of this.#lookBack.before(statement, readsTable)) await this.#channel.ask(this.#ownQuery(sql));
    const tables = this.#writes.before(statement, reach.tables, this.state);
    const write = tables && (await this.#mark(statement, tables));
    const isPipelined = !reach.runsStoredCode && isPlainRead(statement);
    const rewrite = this.state.transaction.startedBy === "listener" ? withoutTransactionEnd : undefined;
    this.#followSnapshot(statement, reach.runsStoredCode);
    const sentAt = clock.now();
    let reply: Reply;
    try {
      // A spread of the options would cost every relayed statement a few microseconds.
      const beforeReply = write?.whenShared;
      reply = await this.#channel.relay({
        payload,
        keepBytes,
        onUnkept,
        beforeReply,
        rewrite,
        isPipelined,
        canAbandon: !tables,
      });
    } finally {
      write?.end();
    }
    this.#keepAlive.noteSent(clock.now());
    this.#lookBack.noteReply(reply, readsTable);
    this.inquiries.storedCode.note(statement, reply, reach.runsStoredCode, sentAt);
    this.state.note(statement, reply, reach.tables.length > 0);
    this.#writes.after(this.state);
    const { snapshot } = this.state.transaction;
    if (snapshot && statement.kind === "snapshot") snapshot.isOpen = true;
    if (statement.kind === "use") this.privileges.noteRead("use");
    if (statement.kind === "set" && statement.changesRole) this.privileges.noteRead("set-role");
    const mayHaveSeveral = statement.kind === "opaque" || statement.kind === "call" || "hasSeveral" in statement;
    if ((reply.results > 1 && !mayHaveSeveral) || (statement.kind === "typo" && !reply.failed))
      await this.#noteMisreading(reply);
    return reply;
  }

  isUnpartitioned(table: TableName): boolean {
    return this.#parts.reach.isUnpartitioned(table);
  }

  /** Whether `answer` may be given this body. */
  hasRoomFor(body: Body): boolean {
    return this.#channel.hold(body.length);
  }

  /** Answers the SELECT in hand from the cache. */
  answer(body: Body): void {
    if (this.state.noteHit()) this.#heldBack.oweBegin();
    const stored = fromStored(body, this.state.status ?? 0);
    this.#lookBack.noteHit({ rows: stored.rows, offset: stored.offset });
    this.noteAnswered();
    this.#channel.answer(stored.packets, this.state.status);
  }

  /** The state's summary, unless MySQL may hold more for the session than that tells. */
  knownState(): string | undefined {
    return this.inquiries.storedCode.mayHaveRun || this.#lookBack.hasWarnings ? undefined : this.state.summary;
  }

  /** Gives the statement in hand the reply that MySQL gave it in the same known state, if no one could tell. Says whether it did. */
  answerItself(statement: ClientStatement, { reply, packets }: KnownReply): boolean {
    if (!this.#heldBack.allows(statement, reply)) return false;
    this.#writes.after(this.state);
    const owed = this.#heldBack.hold(statement);
    if (owed) this.#queue([owed]);
    this.state.note(statement, reply, false);
    if (reply.rows === undefined) this.#lookBack.noteOk();
    else this.#lookBack.noteHit({ rows: reply.rows, offset: 0 });
    this.noteAnswered();
    this.#channel.answer(packets, this.state.status);
    return true;
  }

  /** Call this for each command that MySQL does not see. */
  noteAnswered(): void {
    const { settings } = this.state.period;
    if (settings) this.#keepAlive.noteHit(settings.idleTimeoutMs);
  }

  /** Has MySQL open the snapshot of a transaction that has read nothing yet. */
  async openSnapshot(): Promise<Snapshot> {
    // Otherwise the statement takes the place of the client's own BEGIN.
    if (this.state.transaction.startedBy !== "client") this.#parts.metrics.countOwnStatement("snapshot");
    if (this.state.noteHit()) this.#heldBack.oweBegin();
    const owed = this.#heldBack.takeOwedWithSnapshot();
    this.#queue(owed.slice(0, -1));
    const snapshot = this.state.transaction.beginReading(this.#parts.changes.watch());
    const { failed, warnings } = await this.#channel.ask(queryOf(owed.at(-1) ?? "", this.#login), true);
    if (failed) throw new Error("MySQL refused to begin a transaction that had been held back.");
    // Under another level than REPEATABLE READ, MySQL warns and opens none.
    snapshot.isOpen = warnings === 0;
    return snapshot;
  }

  /** Answers the command in hand with an error that MySQL gave to one of the listener's. */
  answerWithError(failure: Reply): Reply {
    this.#channel.answer(failure.packets ?? "");
    return failure;
  }

  /** Has MySQL run an execution that was a hit, for its effect on the statement. */
  async rerun(execution: Buffer): Promise<void> {
    this.#queue(this.#heldBack.takeOwed());
    const reply = await this.ask(execution);
    this.state.note({ kind: "savepoint" }, reply, false);
  }

  /** Sends a command of cachetail's own. Call this only just before a SELECT, which replaces all traces of the command. */
  async ask(command: string | Buffer): Promise<Reply> {
    const reply = await this.#channel.ask(typeof command === "string" ? queryOf(command, this.#login) : command);
    this.#lookBack.noteReply(reply, false);
    return reply;
  }

  end(): void {
    this.#keepAlive.end();
  }

  /** A procedure of MariaDB's can change its session's database, and so which tables a later statement names. */
  #reachOf(statement: ClientStatement, params: readonly (readonly Literal[])[] | undefined): Reach {
    const reach = this.#parts.reach.of(statement, this.state.database, params);
    const isLost = this.inquiries.storedCode.mayHaveMoved && this.#login.serverVersion.includes("MariaDB");
    return isLost && reach.tables.length > 0 ? ANYTHING : reach;
  }

  #queue(statements: readonly string[]): void {
    for (const sql of statements) this.#channel.queue(this.#ownQuery(sql));
  }

  #ownQuery(sql: string): Buffer {
    this.inquiries.storedCode.noteOwn(sql);
    return queryOf(sql, this.#login);
  }

  /** Call this just before the statement is sent. */
  #followSnapshot(statement: ClientStatement, runsStoredCode: boolean): void {
    const { transaction, status, isInTransaction } = this.state;
    if (statement.kind === "snapshot" && !transaction.isUncacheable) transaction.end();
    const isFirst =
      transaction.isUntouched && ((status !== undefined && isInTransaction) || statement.kind === "snapshot");
    if (runsStoredCode) transaction.loseSnapshot();
    else if (isFirst && isPlainRead(statement)) transaction.beginReading(this.#parts.changes.watch());
  }

  async #mark(statement: ClientStatement, tables: Marked): Promise<Write | undefined> {
    const { openMark, unlogged } = this.#parts;
    const isUnlogged =
      this.state.skipsBinlog ||
      (statement.kind === "opaque" && statement.binlog !== undefined) ||
      (statement.kind === "define" && statement.isUnlogged);
    if (!isUnlogged) return openMark(tables);
    const write = await openMark(unlogged.marksFor(tables));
    const isDdl = statement.kind === "define" || tables.includes(SCHEMA);
    // In a transaction, a statement about accounts also commits the writes before it.
    const spareTables = statement.kind === "define" && statement.isAboutAccounts && !this.#writes.hasUncommitted;
    return {
      whenShared: () => write?.whenShared(),
      end: () => unlogged.report(spareTables ? ONLY_ACCOUNTS : tables, isDdl, () => write?.end()),
    };
  }

  /** A text held several statements, as it can in a character set in which a backslash may be half of a letter. */
  async #noteMisreading(reply: Reply): Promise<void> {
    this.state.note(OPAQUE, reply, true);
    (await this.#parts.openMark([EVERYTHING]))?.end();
  }
}
