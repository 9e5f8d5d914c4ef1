import { EVERYTHING, type Marked, type OpenMark, SCHEMA, type Write } from "../../../read/marks/marks.ts";
import type { Clock } from "../../../runtime/clock.ts";
import type { Body } from "../../../store/body.ts";
import type { Privileges } from "../cache/privileges.ts";
import { ONLY_ACCOUNTS, type UnloggedWrites } from "../cache/unlogged-writes.ts";
import { NOTHING, type WriteReach } from "../cache/write-reach.ts";
import type { Channel, Handled, Login, RelayOptions, Reply } from "../conversation.ts";
import { type ClientStatement, OPAQUE, STORED_CODE } from "../statements/kinds.ts";
import { KeepAlive } from "./keep-alive.ts";
import { LookBack } from "./look-back.ts";
import { queryOf, rowsOf } from "./own-commands.ts";
import { OwnWrites } from "./own-writes.ts";
import type { Execution } from "./prepared-statement.ts";
import { paramsOf } from "./select.ts";
import { SessionState } from "./session-state.ts";
import { type Settings, settingsQuery } from "./settings.ts";
import { COUNTERS_SQL, StoredCodeWatch } from "./stored-code.ts";
import { fromStored } from "./stored-reply.ts";

export interface SessionParts {
  /** Undefined under `consistency: bounded`. */
  readonly openMark: OpenMark | undefined;
  readonly reach: WriteReach;
  readonly unlogged: UnloggedWrites;
  readonly clock: Clock;
}

export interface PassOptions extends Omit<RelayOptions, "canAbandon" | "beforeReply"> {
  /** Set for a SELECT of a shape that can be cached. */
  readonly readsTable?: boolean;
  /** Set for the execution of a prepared write. */
  readonly execution?: Execution;
}

/** One client's session on MySQL, from its login or its last reset. All that is sent to either side goes through it. */
export class ClientSession {
  readonly state: SessionState;
  readonly privileges: Privileges;
  readonly #login: Login;
  readonly #channel: Channel;
  readonly #parts: SessionParts;
  readonly #lookBack = new LookBack();
  readonly #writes = new OwnWrites();
  readonly #storedCode: StoredCodeWatch;
  readonly #keepAlive: KeepAlive;
  #hasAskedSettings = false;

  constructor(login: Login, channel: Channel, privileges: Privileges, parts: SessionParts) {
    this.state = new SessionState(login);
    this.privileges = privileges;
    this.#login = login;
    this.#channel = channel;
    this.#parts = parts;
    this.#storedCode = new StoredCodeWatch(parts.clock);
    this.#keepAlive = new KeepAlive(channel, parts.clock);
  }

  /** Learns what only the moment of the login can tell. Most logins need no statement for that. */
  noteLogin(): Handled {
    const { privileges } = this;
    const askIfLogged = (): Handled => (privileges.initMaySkipBinlog() ? this.askSettings() : undefined);
    const asking = privileges.noteLogin(this.#login.user, () => this.#askGrants());
    return asking ? asking.then(askIfLogged) : askIfLogged();
  }

  /** Passes the command in hand on to MySQL. */
  async pass(given: ClientStatement, options: PassOptions = {}): Promise<Reply> {
    const { clock } = this.#parts;
    const mayAct = given.kind === "call" && this.#parts.reach.of(given, this.state.database).tables.length > 0;
    const statement = mayAct ? STORED_CODE : given;
    const { readsTable = false, payload, keepBytes, onUnkept } = options;
    for (const sql of this.#lookBack.before(statement, readsTable)) await this.#channel.ask(queryOf(sql, this.#login));
    const marksRows = statement.kind === "write" && statement.stated.size > 0 && this.#writes.takesRowMarks;
    // The tailer is told of an unlogged write by its tables.
    const params = marksRows && !this.state.skipsBinlog ? paramsOf(statement, options.execution) : undefined;
    // The analysis of a shape that can be cached has looked into its views.
    const reach = readsTable ? NOTHING : this.#parts.reach.of(statement, this.state.database, params);
    const tables = this.#writes.before(statement, reach.tables, this.state);
    const write = tables && (await this.#mark(statement, tables));
    const sentAt = clock.now();
    let reply: Reply;
    try {
      // A spread of the options would cost every relayed statement a few microseconds.
      const beforeReply = write?.whenShared;
      reply = await this.#channel.relay({ payload, keepBytes, onUnkept, beforeReply, canAbandon: !tables });
    } finally {
      write?.end();
    }
    this.#keepAlive.noteSent(clock.now());
    this.#lookBack.noteReply(reply, readsTable);
    this.#storedCode.note(statement, reply, reach.runsStoredCode, sentAt);
    this.state.note(statement, reply, reach.tables.length > 0);
    if (statement.kind === "use") this.privileges.noteRead("use");
    if (statement.kind === "set" && statement.changesRole) this.privileges.noteRead("set-role");
    const mayHaveSeveral = statement.kind === "opaque" || statement.kind === "call";
    if ((reply.results > 1 && !mayHaveSeveral) || (statement.kind === "typo" && !reply.failed))
      await this.#noteMisreading(reply);
    return reply;
  }

  /** Whether `answer` may be given this body. */
  hasRoomFor(body: Body): boolean {
    return this.#channel.hold(body.length);
  }

  /** Answers the SELECT in hand from the cache. */
  answer(body: Body, settings: Settings): void {
    const beganTransaction = this.state.noteHit(settings);
    const stored = fromStored(body, this.state.status ?? 0);
    this.#channel.answer(stored.packets);
    this.#lookBack.noteHit({ rows: stored.rows, offset: stored.offset }, beganTransaction);
    this.#keepAlive.noteHit(settings.idleTimeoutMs);
  }

  /** Sends a command of cachetail's own. Call this only just before a SELECT, which replaces all traces of the command. */
  async ask(command: string | Buffer): Promise<Reply> {
    const reply = await this.#channel.ask(typeof command === "string" ? queryOf(command, this.#login) : command);
    this.#lookBack.noteReply(reply, false);
    return reply;
  }

  async askSettings(): Promise<void> {
    const { state } = this;
    const query = settingsQuery(this.#login, state.variables);
    const reply = await this.ask(query.sql);
    if (reply.failed || !reply.packets || reply.rows !== 1 || reply.status === undefined) return state.loseTrack();
    const settings = query.read(reply);
    state.noteSettings(settings, reply.status);
    if (settings.initRunsCode && !this.#hasAskedSettings) this.#storedCode.noteInit();
    this.#hasAskedSettings = true;
  }

  /** Whether `verify` must come before the session uses the cache. */
  needsVerifying({ grantee }: Settings, now: number): boolean {
    return this.#storedCode.mayHaveRun || this.privileges.grantsAreDue(grantee, now);
  }

  /** Asks MySQL about all that may have changed with no statement of the client's to show it. */
  async verify(): Promise<void> {
    const { state, privileges } = this;
    if (state.database) this.#parts.reach.prepareFor(state.database);
    const traces = this.#storedCode.mayHaveRun ? this.#storedCode.read(await this.ask(COUNTERS_SQL)) : "none";
    if (traces === "temporary-table") return state.loseTrack();
    if (traces === "variables") await this.askSettings();
    const grantee = state.period.settings?.grantee;
    if (grantee === undefined || !privileges.grantsAreDue(grantee, this.#parts.clock.now())) return;
    await privileges.checkGrants(grantee, () => this.#askGrants());
  }

  async #askGrants(): Promise<string[]> {
    return rowsOf(await this.ask("SHOW GRANTS")).flat();
  }

  end(): void {
    this.#keepAlive.end();
  }

  async #mark(statement: ClientStatement, tables: Marked): Promise<Write | undefined> {
    const { openMark, unlogged } = this.#parts;
    const isUnlogged =
      this.state.skipsBinlog ||
      (statement.kind === "opaque" && statement.binlog !== undefined) ||
      (statement.kind === "define" && statement.isUnlogged);
    if (!isUnlogged) return openMark?.(tables);
    const write = await openMark?.(unlogged.marksFor(tables));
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
    (await this.#parts.openMark?.([EVERYTHING]))?.end();
  }
}
