import type { BeginLogin, Channel, Conversation, RelayOptions, Reply } from "../../src/listeners/mysql/conversation.ts";
import { Capability, Com } from "../../src/listeners/mysql/protocol.ts";
import type { MysqlServer } from "./mysql-server.ts";
import type { Link } from "./network.ts";
import type { SimulatedProcess } from "./process.ts";
import { type Cache, DATABASE } from "./shop.ts";
import { ERROR } from "./sql-packets.ts";
import { selectIn } from "./sql-session.ts";
import { type OnCommit, SqlThread } from "./sql-thread.ts";
import type { World } from "./world.ts";

/** How long a connection that was lost silently takes to be noticed. */
const KEEP_ALIVE_MS = 3000;
/** A write may wait this long for the other processes before it is passed on, and as long again before its reply is. */
const WRITE_WAIT_MS = 1000;
const LOGIN = {
  user: "app",
  database: DATABASE,
  capabilities: Capability.protocol41,
  extendedCapabilities: 0,
  serverVersion: "8.4.0",
};

export interface Answered {
  readonly by: "cache" | "mysql";
  /** Undefined for an error. */
  readonly packets: Buffer | undefined;
}

/** A statement that waits for its answer. */
interface InHand {
  readonly sql: string;
  /** Undefined unless it is a SELECT. */
  readonly shape: Cache | undefined;
  hold: { readonly since: number; readonly limitMs: number; readonly pausedMsBefore: number };
  answered?: Answered;
}

/**
 * One client of the MySQL listener. It takes the place of the relay and its two sockets, and the product's conversation
 * decides all the rest. It fails the world if a statement fails or is held up while its connection to MySQL is whole.
 */
export class SqlConnection implements Channel {
  readonly server: MysqlServer;
  readonly process: SimulatedProcess;
  readonly thread: SqlThread;
  /** Hears of the writes that MySQL is about to commit. */
  onCommitting: ((writes: readonly string[]) => void) | undefined;
  /** Hears of the commit of the statement in hand. */
  onCommit: OnCommit | undefined;
  /** Hears how long each wait of a write for the other processes took, without pauses, and whether it was given up. */
  onWait: ((ms: number, isUnshared: boolean) => void) | undefined;
  readonly #world: World;
  readonly #link: Link;
  #conversation: Conversation | undefined;
  #inHand: InHand | undefined;
  /** Each of these fails a statement that has been sent to MySQL and has no reply yet. */
  readonly #underWay = new Set<() => void>();
  /** The statements of `queue` that have not left yet. */
  readonly #unsent: string[] = [];
  /** Resolves once MySQL has answered all that left the queue. Undefined if it has. */
  #replaying: Promise<void> | undefined;
  #idleWork: Promise<unknown> | undefined;
  #isClosed = false;

  constructor(world: World, process: SimulatedProcess) {
    this.#world = world;
    this.process = process;
    this.server = world.address.server;
    this.thread = new SqlThread(this.server, world, {
      onCommitting: (writes) => this.onCommitting?.(writes),
      onCommit: (commit) => this.onCommit?.(commit),
    });
    this.#link = world.network.open("mysql", process, this.server, () => this.close());
    if (!this.server.up) this.#link.reset();
  }

  get isOpen(): boolean {
    return !this.#isClosed && this.process.alive;
  }

  get leadsToPrimary(): boolean {
    return this.server === this.#world.address.server && !this.server.readOnly;
  }

  /** It is closed if this fails. */
  async logIn(beginLogin: BeginLogin): Promise<void> {
    const begin = beginLogin();
    const reply = await this.#exchange("ping").catch(() => undefined);
    if (reply) this.#conversation = begin({ ...LOGIN, status: this.thread.status }, this);
    await this.#idleWork;
  }

  /** Undefined if the connection to MySQL has ended. */
  async query(sql: string): Promise<Answered | undefined> {
    if (!this.isOpen) return undefined;
    const shape = selectIn(sql)?.cache;
    this.#inHand = { sql, shape, hold: this.#beginHold(shape) };
    let failure = "It got no reply.";
    try {
      await this.#conversation?.handle({ payload: Buffer.from(String.fromCharCode(Com.query) + sql), isWhole: true });
    } catch (error) {
      failure = String((error as Error).stack);
    }
    const { answered } = this.#inHand;
    this.#inHand = undefined;
    if (!answered && this.isOpen) this.#world.fail(`P7 violated: ${sql} failed on ${this.process.name}. ${failure}`);
    return answered;
  }

  /** Calls `look` at the moment when all that has been sent so far has reached MySQL, and nothing later has. */
  whenMysqlHasAll(look: () => void): void {
    this.#link.toServer(() => this.thread.isAlive && look());
  }

  close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    this.#link.close();
    for (const fail of this.#underWay) fail();
    this.#conversation?.end();
  }

  async relay(options?: RelayOptions): Promise<Reply> {
    const { scheduler } = this.#world;
    const [inHand, sentAt] = [this.#take(), scheduler.now];
    const beforeReply = options?.beforeReply;
    if (beforeReply) {
      this.#endWriteWait(inHand);
      await this.#meetFault();
    }
    const reply = await this.#exchangeAfterQueue(inHand.sql, options?.isPipelined);
    if (inHand.shape) this.process.holdLimits.noteMysqlRead(inHand.shape, scheduler.now - sentAt);
    if (beforeReply) await this.#holdReply(inHand, beforeReply);
    inHand.answered = { by: "mysql", packets: reply.packets && Buffer.from(reply.packets) };
    return options?.keepBytes ? reply : { ...reply, packets: undefined };
  }

  hold(): boolean {
    return true;
  }

  answer(packets: string): void {
    if (!this.isOpen) return;
    this.#take().answered = { by: "cache", packets: Buffer.from(packets, "latin1") };
    this.#sendQueue();
  }

  queue(payload: Buffer): void {
    this.#unsent.push(payload.toString("latin1", 1));
  }

  async ask(payload: Buffer, isPipelined = false): Promise<Reply> {
    const reply = await this.#exchangeAfterQueue(payload.toString("latin1", 1), isPipelined);
    if (this.#inHand) this.#inHand.hold = this.#beginHold(this.#inHand.shape);
    return reply;
  }

  ifIdle(work: () => void | Promise<unknown>): void {
    if (!this.#inHand) this.#idleWork = work()?.catch(() => {});
  }

  /** As the relay does, it asks again after each wait. */
  async #holdReply(inHand: InHand, beforeReply: () => Promise<void> | undefined): Promise<void> {
    inHand.hold = this.#beginHold(undefined);
    for (let wait = beforeReply(); wait; wait = beforeReply()) await wait;
    this.#endWriteWait(this.#take());
    if (this.#isClosed) throw new Error("The connection to MySQL has ended.");
  }

  #endWriteWait({ hold }: InHand): void {
    const pausedMs = this.process.pausedMs - hold.pausedMsBefore;
    this.onWait?.(this.#world.scheduler.now - hold.since - pausedMs, this.process.claimUnsharedWrite());
  }

  /** The fault may pause the process, and the write is then sent when the process wakes. */
  async #meetFault(): Promise<void> {
    const { process } = this;
    const { scheduler } = this.#world;
    const fault = process.atNextWrite;
    if (!fault) return;
    process.atNextWrite = undefined;
    fault();
    await new Promise<void>((resolve) => scheduler.after(0, resolve, process));
  }

  #beginHold(shape: Cache | undefined): InHand["hold"] {
    const limitMs = shape ? this.process.holdLimits.limitMs(shape) : WRITE_WAIT_MS;
    return { since: this.#world.scheduler.now, limitMs, pausedMsBefore: this.process.pausedMs };
  }

  #take(): InHand {
    const inHand = this.#inHand;
    if (!inHand || inHand.answered) throw new Error("No command is waiting for an answer.");
    const { since, limitMs } = inHand.hold;
    const heldMs = this.#world.scheduler.now - Math.max(since, this.process.pausedUntil);
    if (heldMs > limitMs) {
      const times = `${heldMs.toFixed(0)} ms, past its limit of ${limitMs.toFixed(0)} ms`;
      this.#world.fail(`P7's limit on waiting violated: ${this.process.name} held up ${inHand.sql} for ${times}.`);
    }
    return inHand;
  }

  async #exchangeAfterQueue(sql: string, isPipelined = false): Promise<Reply> {
    this.#sendQueue();
    if (this.#replaying && !isPipelined) await this.#replaying;
    return this.#exchange(sql);
  }

  /** Now and then MySQL refuses a SET, as it does when someone kills the query. The relay then closes the connection. */
  #sendQueue(): void {
    const { chance, mishapShare } = this.#world;
    for (const sql of this.#unsent.splice(0)) {
      const replaying = this.#exchange(sql, sql.startsWith("SET ") && chance.happens(mishapShare)).then(
        ({ failed }) => {
          if (this.#replaying === replaying) this.#replaying = undefined;
          if (failed) this.close();
        },
        () => this.close(),
      );
      this.#replaying = replaying;
    }
  }

  #exchange(sql: string, isKilled = false): Promise<Reply> {
    const { scheduler } = this.#world;
    return new Promise((resolve, reject) => {
      const fail = (): void => reject(new Error("The connection to MySQL has ended."));
      if (this.#isClosed) return fail();
      this.#underWay.add(fail);
      const keepAlive = (): void => {
        if (this.#link.open) timer = scheduler.after(KEEP_ALIVE_MS, keepAlive, this.process);
        else this.close();
      };
      let timer = scheduler.after(KEEP_ALIVE_MS, keepAlive, this.process);
      const sendBack = (reply: Reply): void => {
        scheduler.note(
          "mysql",
          `client of ${this.process.name}: ${sql.slice(0, 70)} -> ${reply.failed ? "error" : "OK"}`,
        );
        this.#link.toClient(() => {
          timer.cancel();
          this.#underWay.delete(fail);
          resolve(reply);
        });
      };
      this.#link.toServer(() => (isKilled ? sendBack(ERROR) : this.thread.run(sql, sendBack)));
    });
  }
}
