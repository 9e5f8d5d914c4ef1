import type { TransactionClimate } from "./climate.ts";
import { type FaultName, MYSQL_FAULTS, PROCESS_FAULTS } from "./faults.ts";
import type { OwnWrite, Through } from "./own-writes.ts";
import type { SimulatedProcess } from "./process.ts";
import { checkValue, type Floors, stepCaughtUpTo } from "./reads.ts";
import { SELECTS, type Select } from "./shop.ts";
import { type Answered, SqlConnection } from "./sql-connection.ts";
import { jsonIn } from "./sql-packets.ts";
import { noTransactionCounts, TransactionClient } from "./transaction-client.ts";
import { randomScript } from "./transaction-scripts.ts";
import type { World } from "./world.ts";

const POOL_SIZE = 8;
/** The chance that a connection is closed after it was used. One to an old primary is kept for a while too. */
const CLOSING = { usual: 0.005, oldPrimary: 0.05 };
/** A shape that is refused, or whose entries do not last, is left alone for up to a minute. */
const RECOVERY_LIMIT_MS = 75_000;
const RECOVERY_STEP_MS = 100;
export const LONG_WAIT_MS = 100;
const LEAST_PATIENCE_MS = 700;

export interface SqlCounts {
  writes: number;
  /** The writes that stated their rows' keys, and those that changed nothing. */
  keyedWrites: number;
  emptyWrites: number;
  /** The writes that their process counted as unshared, and that P7 therefore asks of no other process. */
  unsharedWrites: number;
  /** The waits of writes for other processes that took more than `LONG_WAIT_MS`. */
  longWaits: number;
  reads: number;
  hits: number;
  /** The reads that P7 held to a later state than P1 and P2 did, and the hits among them. */
  bound: number;
  boundHits: number;
  /** The reads that only an acknowledged write through another process held to so late a state. */
  boundByOthers: number;
}

export function noSqlCounts(): SqlCounts {
  const ofWrites = { writes: 0, keyedWrites: 0, emptyWrites: 0, unsharedWrites: 0, longWaits: 0 };
  return { ...ofWrites, reads: 0, hits: 0, bound: 0, boundHits: 0, boundByOthers: 0 };
}

/** The application's pools of connections to each process's MySQL listener. Every read is checked for P1, P2 and P7. */
export class SqlClients {
  readonly counts = noSqlCounts();
  readonly transactionCounts = noTransactionCounts();
  readonly #world: World;
  /** Then no write may be unshared, and every process must know of each write under way. */
  readonly #membershipsLast: boolean;
  /** Then a write may be unshared only after a long wait for paused or dead processes. */
  readonly #redisIsWhole: boolean;
  readonly #pools = new Map<SimulatedProcess, { idle: SqlConnection[]; busy: number }>();

  constructor(world: World, faults: readonly FaultName[]) {
    this.#membershipsLast = faults.every((name) => name in MYSQL_FAULTS);
    this.#redisIsWhole = faults.every((name) => name in MYSQL_FAULTS || name in PROCESS_FAULTS);
    this.#world = world;
  }

  read(process: SimulatedProcess, select: Select, onHit?: () => void): void {
    this.#use(process, async (connection) => {
      if ((await this.#checkedRead(connection, select))?.by === "cache") onHit?.();
    });
  }

  write(process: SimulatedProcess, drawStatements: () => readonly string[]): void {
    this.#use(process, async (connection) => {
      for (const sql of drawStatements()) if (!(await this.#send(connection, sql))) return;
    });
  }

  transact(process: SimulatedProcess, { frames, works, pause }: TransactionClimate): void {
    const world = this.#world;
    this.#use(process, (connection) => {
      const senders = {
        send: (sql: string) => this.#send(connection, sql),
        read: (select: Select) => this.#checkedRead(connection, select),
      };
      const client = new TransactionClient(world, connection, senders, this.transactionCounts);
      return client.run(randomScript(frames, works, world.chance), pause);
    });
  }

  /** Reads until every shape has hit on every process, and no statement is still waiting. */
  async recover(): Promise<void> {
    const world = this.#world;
    const shapes = [...new Map(SELECTS.map((select) => [select.cache, select])).values()];
    const cold = new Set(world.processes.flatMap((process) => shapes.map((select) => ({ process, select }))));
    for (let waitedMs = 0; waitedMs < RECOVERY_LIMIT_MS && world.failure === undefined; waitedMs += RECOVERY_STEP_MS) {
      for (const read of cold) this.read(read.process, read.select, () => cold.delete(read));
      await world.scheduler.runFor(RECOVERY_STEP_MS, () => world.failure !== undefined);
      if (cold.size === 0 && world.processes.every((process) => this.#pools.get(process)?.busy === 0)) return;
    }
    const [first] = cold;
    world.fail(
      first
        ? `${first.select.sql} does not hit again on ${first.process.name}.`
        : "P7 violated: a statement was never answered.",
    );
  }

  /** Does nothing while the process is starting, or while all of its pool is busy. */
  #use(process: SimulatedProcess, work: (connection: SqlConnection) => Promise<void>): void {
    const { scheduler, chance } = this.#world;
    const pool = this.#pools.get(process) ?? { idle: [], busy: 0 };
    this.#pools.set(process, pool);
    const use = async (): Promise<void> => {
      const sql = process.running?.sql;
      if (!sql || pool.busy >= POOL_SIZE) return;
      pool.busy++;
      let connection = pool.idle.shift();
      if (!connection?.isOpen) {
        connection = new SqlConnection(this.#world, process);
        await connection.logIn(sql.beginLogin);
      }
      await work(connection);
      pool.busy--;
      if (chance.happens(connection.leadsToPrimary ? CLOSING.usual : CLOSING.oldPrimary)) connection.close();
      else pool.idle.push(connection);
    };
    scheduler.after(0, () => void use(), process);
  }

  /** Keeps the record of what the statement commits, against which later reads are checked. */
  async #send(connection: SqlConnection, sql: string): Promise<Answered | undefined> {
    const world = this.#world;
    const { scheduler } = world;
    const { counts } = this;
    const { process } = connection;
    let write: OwnWrite | undefined;
    let isUnshared = false;
    connection.onCommit = (commit) => {
      write = { ...commit, acknowledgedAt: undefined, isUnshared, connection };
      world.ownWrites.add(write);
    };
    connection.onWait = (ms, isGivenUp) => {
      counts.longWaits += Number(ms > LONG_WAIT_MS);
      if (!isGivenUp) return;
      isUnshared = true;
      if (write) write.isUnshared = true;
      const what = `gives up sharing a write after ${ms.toFixed(0)} ms`;
      scheduler.note(process.name, what);
      if (this.#membershipsLast || (this.#redisIsWhole && ms < LEAST_PATIENCE_MS))
        world.fail(`P7's exemption violated: ${process.name} ${what}, though it can reach Redis.`);
    };
    const answered = await connection.query(sql);
    if (!answered || !write) return answered;
    write.acknowledgedAt = scheduler.now;
    counts.writes++;
    counts.keyedWrites += Number(write.shops !== undefined && write.shops.length > 0);
    counts.emptyWrites += Number(!write.isLogged);
    counts.unsharedWrites += Number(isUnshared);
    scheduler.note(process.name, `passes on the OK of step ${write.step}`);
    return answered;
  }

  async #checkedRead(connection: SqlConnection, select: Select): Promise<Answered | undefined> {
    const { sql, cache, values } = select;
    const world = this.#world;
    const { scheduler, timeline } = world;
    const { process } = connection;
    const [startedAt, visible] = [scheduler.now, timeline.visible];
    const bounds = {
      P1: stepCaughtUpTo(world, process, (name) => name.startsWith("sql")),
      P2: timeline.acknowledgedBefore(startedAt - world.maxStalenessMs),
    };
    const answered = await connection.query(sql);
    const isHit = answered?.by === "cache";
    // A connection to an old primary gets that server's rows, as it would with no cachetail in between.
    if (!answered?.packets || !(isHit || connection.leadsToPrimary)) return answered;

    const own = connection.leadsToPrimary ? world.ownWrites : undefined;
    const acknowledged = (through: Through): number =>
      own?.acknowledgedBefore(startedAt, select, process, through) ?? 0;
    const observable = (through: Through): number => own?.observableAt(visible, select, process, through) ?? 0;
    const floors = {
      ...bounds,
      P7: acknowledged("this process"),
      "P7 across processes": acknowledged("another process"),
      "P7 for an observed write": observable("this process"),
      // The open marks of a process end with its membership.
      "P7 for an observed write of another process": this.#membershipsLast ? observable("another process") : 0,
    } satisfies Floors;
    const json = jsonIn(answered.packets, cache);
    const what = `SELECT of ${cache.settings.name} ${values.join()} from ${startedAt.toFixed(3)}`;
    scheduler.note(process.name, `${what} -> ${answered.by} ${json}`);
    checkValue(world, { process, cache, values }, what, json, floors);

    const isBound = Math.max(...Object.values(floors)) > Math.max(bounds.P1, bounds.P2);
    this.counts.reads++;
    this.counts.hits += Number(isHit);
    this.counts.bound += Number(isBound);
    this.counts.boundHits += Number(isBound && isHit);
    this.counts.boundByOthers += Number(floors["P7 across processes"] > Math.max(bounds.P1, bounds.P2, floors.P7));
    return answered;
  }
}
