import type { Span } from "./climate.ts";
import { ExpectedView } from "./expected-view.ts";
import type { Select } from "./shop.ts";
import type { Answered, SqlConnection } from "./sql-connection.ts";
import { jsonIn, statusIn } from "./sql-packets.ts";
import { type Effect, SqlSession, selectIn } from "./sql-session.ts";
import type { World } from "./world.ts";

export interface TransactionCounts {
  /** The reads from the snapshots of REPEATABLE READ transactions, and the hits among them. */
  snapshotReads: number;
  snapshotHits: number;
  /** The snapshots in which every account was read. */
  sums: number;
  /** The commits that moved money through the listener. */
  transfers: number;
  /** The statements other than SELECT that MySQL did not answer. */
  ownAnswers: number;
  deadlocks: number;
}

export function noTransactionCounts(): TransactionCounts {
  return { snapshotReads: 0, snapshotHits: 0, sums: 0, transfers: 0, ownAnswers: 0, deadlocks: 0 };
}

/** Each sends one statement on the connection, and gives undefined if the connection has ended. */
export interface Senders {
  send(sql: string): Promise<Answered | undefined>;
  /** This one also checks the read as it would be checked in autocommit. */
  read(select: Select): Promise<Answered | undefined>;
}

/** Sends one transaction's statements through the listener, and checks each against what it would have done directly. */
export class TransactionClient {
  readonly #world: World;
  readonly #connection: SqlConnection;
  readonly #senders: Senders;
  readonly #counts: TransactionCounts;
  /** The session that the client would have had with no listener in between. */
  readonly #direct = new SqlSession(() => this.#openView());
  readonly #views: ExpectedView[] = [];

  constructor(world: World, connection: SqlConnection, senders: Senders, counts: TransactionCounts) {
    this.#world = world;
    this.#connection = connection;
    this.#senders = senders;
    this.#counts = counts;
  }

  /** `pause` is the time that the client takes before each statement. */
  async run(script: readonly string[], pause: Span): Promise<void> {
    const { scheduler, chance } = this.#world;
    const connection = this.#connection;
    for (const sql of script) {
      await new Promise<void>((resolve) => scheduler.after(chance.between(...pause), resolve, connection.process));
      if (await this.#step(sql)) continue;
      connection.close();
      break;
    }
    // A write may still be on its way over a connection that has ended.
    if (connection.isOpen) connection.onCommitting = undefined;
    for (const view of this.#views) {
      const violation = view.violation();
      if (violation) this.#fail("snapshot", violation);
      this.#counts.sums += Number(view.sum !== undefined);
    }
  }

  /** Says whether the client can go on. */
  async #step(sql: string): Promise<boolean> {
    const [direct, connection] = [this.#direct, this.#connection];
    const hadSnapshot = direct.snapshot !== undefined;
    const effect = direct.run(sql);
    const owedWrites = effect.commits?.join("; ") ?? "";
    let hasCommitted = false;
    connection.onCommitting = (writes) => {
      hasCommitted = true;
      if (writes.join("; ") !== owedWrites) this.#fail("commit", `At ${sql}, MySQL committed ${writes.join("; ")}.`);
    };
    const select = selectIn(sql);
    const deadlocks = connection.thread.deadlocks;
    const isCurrentRead = select && !effect.view && !effect.fails;
    const answered = await (isCurrentRead ? this.#senders.read(select) : this.#senders.send(sql));
    if (!answered) return false;

    if (connection.thread.deadlocks > deadlocks) {
      this.#counts.deadlocks++;
      direct.run("ROLLBACK");
      return true;
    }
    if (owedWrites && !hasCommitted) this.#fail("commit", `${sql} was answered, and ${owedWrites} was not committed.`);
    // A server that takes no writes refuses a direct client's commit too.
    if (hasCommitted && !answered.packets) return false;
    this.#checkSession(sql, effect, answered, hadSnapshot);
    this.#noteReply(select, effect, answered);
    this.#counts.transfers += Number(hasCommitted);
    return true;
  }

  #checkSession(sql: string, { fails }: Effect<ExpectedView>, { packets }: Answered, hadSnapshot: boolean): void {
    const [direct, connection] = [this.#direct, this.#connection];
    const onMysql = connection.thread.session;
    const [got, owed] = [
      packets ? `status ${statusIn(packets)}` : "an error",
      fails ? "an error" : `status ${direct.status}`,
    ];
    if (got !== owed) this.#fail("reply", `${sql} got ${got}, and would have got ${owed} from MySQL.`);
    if (onMysql.hasLocks !== direct.hasLocks)
      this.#fail("locking", `After ${sql}, MySQL ${onMysql.hasLocks ? "still holds" : "does not hold"} its locks.`);
    if (hadSnapshot && !direct.snapshot)
      connection.whenMysqlHasAll(() => {
        if (onMysql.snapshot) this.#fail("end of a snapshot", `After ${sql}, MySQL still has the read view.`);
      });
  }

  #noteReply(select: Select | undefined, { view }: Effect<ExpectedView>, { by, packets }: Answered): void {
    const { timeline, scheduler } = this.#world;
    const [direct, counts] = [this.#direct, this.#counts];
    // A replica that is yet to be promoted may show commits that its crashed primary never showed.
    const latestStep = this.#connection.leadsToPrimary ? timeline.visible : timeline.length - 1;
    const opened = view ?? direct.snapshot;
    if (opened) opened.latestStep ??= latestStep;
    counts.ownAnswers += Number(!select && by === "cache");
    if (!select || !view || !packets) return;
    const json = jsonIn(packets, select.cache);
    view.reads.push({ select, json, uncommitted: [...direct.uncommitted] });
    scheduler.note(this.#connection.process.name, `in a transaction, ${select.sql} -> ${by} ${json}`);
    counts.snapshotReads += Number(view === direct.snapshot);
    counts.snapshotHits += Number(view === direct.snapshot && by === "cache");
  }

  /** It must hold every commit that is visible by now, and so every write that has been acknowledged. */
  #openView(): ExpectedView {
    const { timeline } = this.#world;
    const view = new ExpectedView(timeline, this.#connection.leadsToPrimary ? timeline.visible : 0);
    this.#views.push(view);
    return view;
  }

  #fail(promise: string, how: string): void {
    this.#world.fail(`P7's ${promise} violated on ${this.#connection.process.name}. ${how}`);
  }
}
