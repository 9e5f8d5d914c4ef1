import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/eventually.ts";
import type { AcrossProcesses } from "./across-processes.ts";
import { Audits } from "./audits.ts";
import { type Database, KEYS, READER, writerOf } from "./database.ts";
import { type Fleet, STEPS_ASIDE } from "./fleet.ts";
import type { History, Read } from "./history.ts";
import { SqlConnection, type SqlConnectionParts, type Statement } from "./sql-connection.ts";
import { Transfers } from "./transfers.ts";
import type { Verdicts } from "./verdicts.ts";
import type { Random } from "./workload.ts";

const DUPLICATE_KEY = 1062;
const READS_PER_CONNECTION = 300;
const READS_ON_OLD_PRIMARY = 30;
const WRITES_PER_CONNECTION = 20;

/** All give the version of the item with this id. */
const SELECTS = {
  text: (key: number): Statement => ({ sql: `SELECT version FROM item WHERE id = ${key}` }),
  prepared: (key: number): Statement => ({ sql: "SELECT version FROM item WHERE id = ?", values: [key] }),
  join: (key: number): Statement => ({
    sql: `SELECT version FROM link JOIN item ON item.id = link.item_id WHERE link.id = ${key}`,
  }),
};
type Select = keyof typeof SELECTS;
const SELECT_NAMES = Object.keys(SELECTS) as Select[];

/** The connections that write one key and read it back. */
interface Team {
  readonly writer: SqlConnection;
  /** To the writer's process. With workers, it may be on another one. */
  readonly witness: SqlConnection;
  /** To another process. */
  readonly outsider: SqlConnection;
}

export interface SqlWorkloadParts {
  readonly database: Database;
  readonly fleet: Fleet;
  readonly history: History;
  readonly verdicts: Verdicts;
  readonly across: AcrossProcesses;
  readonly random: Random;
}

/** The reads and writes that go through the MySQL listener. */
export class SqlWorkload {
  /** `early` counts the reads that followed a write which had been observed and had not had its OK. */
  readonly counts = { writes: 0, reads: 0, hits: 0, afterOwnWrite: 0, early: 0, excused: 0 };
  readonly transfers: Transfers;
  readonly audits: Audits;
  readonly #parts: SqlWorkloadParts;
  readonly #connectionParts: SqlConnectionParts;
  readonly #teams = new Map<number, Team>();

  constructor(parts: SqlWorkloadParts) {
    this.#parts = parts;
    this.#connectionParts = {
      ...parts,
      onError: (error, isExcused, process) => {
        if (isExcused) this.counts.excused++;
        else parts.verdicts.add({ rule: "P7 failed", at: performance.now(), process, error: String(error) });
      },
    };
    this.transfers = new Transfers(this.#connectionParts, parts.random);
    this.audits = new Audits(this.#connectionParts, parts.verdicts, parts.random);
  }

  async readOn(process: number, isStopped: () => boolean): Promise<void> {
    const { random } = this.#parts;
    while (!isStopped()) {
      const connection = await this.#open(process, READER);
      for (let left = READS_PER_CONNECTION; left > 0 && connection.isOpen && !isStopped(); left--) {
        // After a failover it reads on for a while, since what it reads there must not be stored for the others.
        if (!connection.leadsToPrimary) left = Math.min(left, READS_ON_OLD_PRIMARY);
        await this.#check(connection, this.#pick(SELECT_NAMES), this.#pick(KEYS), "listener");
        await sleep(random(20));
      }
      connection.close();
      await sleep(50);
    }
  }

  /** Reads the key, so that there is an entry to go stale, then writes it and reads it again. */
  async write(key: number, version: number | null): Promise<void> {
    const { database, history, across, random } = this.#parts;
    const { writer, witness, outsider } = await this.#teamOf(key);
    const select = this.#pick(SELECT_NAMES);
    await Promise.all([witness, outsider].map((reader) => this.#check(reader, select, key, "listener")));
    const statements = await this.#statementsOf(writer, key, version);
    const observe = version !== null && random(2) === 0 ? await this.#observerOf(witness, key, version) : undefined;

    let outcome: "unknown" | "acknowledged" | "failed" = "unknown";
    const acknowledge = history.begin(key, version, performance.now(), writer.member);
    const writing = writer.runAll(statements).then((isAcknowledged) => {
      outcome = isAcknowledged ? "acknowledged" : "failed";
      if (isAcknowledged) acknowledge();
      return isAcknowledged;
    });
    let early: Read | undefined;
    while (observe && !early && outcome === "unknown" && witness.isOpen) {
      if ((await observe()) && outcome === "unknown") early = await this.#read(witness, select, key, "observed");
      else await sleep(1);
    }
    // A write whose connection broke may still be waiting for a lock, and must not overtake the key's next write.
    if (!(await writing)) return database.waitUntilGone(writerOf(key));

    this.counts.writes++;
    across.noteWrite(key);
    // It is judged only now, because a write whose connection breaks loses its mark.
    if (early) {
      this.counts.early++;
      this.#judge(early);
    }
    const readers = [this.#pick([writer, witness]), outsider];
    const reads = await Promise.all(readers.map((reader) => this.#check(reader, select, key, "listener")));
    this.counts.afterOwnWrite += reads.filter(Boolean).length;
  }

  /**
   * For when nothing is written. Reads every key in each form, and throws unless each form comes to hit again. A process
   * that steps aside need not hit, since a shape that the writers have made useless may rest for 45 s.
   */
  async settle(process: number): Promise<void> {
    const connection = await this.#open(process, READER);
    // It changes no row. Its mark makes the reads wait until their worker has caught up.
    await connection.run({ sql: "DELETE FROM item WHERE id = 0" });
    for (const select of SELECT_NAMES) {
      await eventually(async () => {
        const read = await this.#check(connection, select, 1, "settled");
        if (process !== STEPS_ASIDE && connection.isOpen && read?.outcome !== "hit")
          throw new Error(`The listener of process ${process} does not hit again on the ${select} SELECT.`);
      }, 90_000);
      for (const key of KEYS) await this.#check(connection, select, key, "settled");
    }
    connection.close();
  }

  close(): void {
    for (const team of this.#teams.values()) closeTeam(team);
    this.transfers.close();
  }

  #open(process: number, user: string): Promise<SqlConnection> {
    return SqlConnection.open(this.#connectionParts, process, user);
  }

  async #teamOf(key: number): Promise<Team> {
    const { fleet, random } = this.#parts;
    const old = this.#teams.get(key);
    if (old && connectionsOf(old).every((one) => one.leadsToPrimary) && random(WRITES_PER_CONNECTION) > 0) return old;
    if (old) closeTeam(old);
    const process = random(fleet.processes.length);
    const other = this.#pick([...fleet.processes.keys()].filter((index) => index !== process));
    const [writer, witness, outsider] = await Promise.all([
      this.#open(process, writerOf(key)),
      this.#open(process, READER),
      this.#open(other, READER),
    ]);
    const team = { writer, witness, outsider };
    this.#teams.set(key, team);
    return team;
  }

  async #statementsOf(writer: SqlConnection, key: number, version: number | null): Promise<Statement[]> {
    const { database, random } = this.#parts;
    // A REPLACE marks the whole table, which would hide a fault in the marks of single rows if it were the usual write.
    if (version !== null && random(8) > 0) return this.#rowWriteOf(writer, key, version);
    const replace = `REPLACE INTO item (id, ${database.versionColumn}) VALUES`;
    const text = { sql: version === null ? `DELETE FROM item WHERE id = ${key}` : `${replace} (${key}, ${version})` };
    const ways: Statement[][] = [[text], [{ sql: "BEGIN" }, text, { sql: "COMMIT" }]];
    if (version !== null) {
      ways.push([{ sql: `${replace} (?, ?)`, values: [key, version] }]);
      ways.push([{ sql: `REPLACE INTO inbox VALUES (${key}, ${version})` }]);
    }
    return this.#pick(ways);
  }

  /** A write that marks only its row. */
  async #rowWriteOf(writer: SqlConnection, key: number, version: number): Promise<Statement[]> {
    const column = this.#parts.database.versionColumn;
    const present = await writer.run({ sql: `SELECT SQL_NO_CACHE id FROM item WHERE id = ${key}` });
    if (present?.rows.length === 0) return [{ sql: `INSERT INTO item (id, ${column}) VALUES (${key}, ${version})` }];
    const text = { sql: `UPDATE item SET ${column} = ${version} WHERE id = ${key}` };
    const prepared = { sql: `UPDATE item SET ${column} = ? WHERE id = ?`, values: [version, key] };
    return this.#pick([[text], [prepared], [{ sql: "BEGIN" }, text, { sql: "COMMIT" }]]);
  }

  /** Gives a test of whether the write has happened. The test neither uses the cache nor sets a mark of its own. */
  async #observerOf(witness: SqlConnection, key: number, version: number): Promise<() => Promise<boolean>> {
    const uncached = async (): Promise<number | undefined> =>
      (await witness.run({ sql: `SELECT SQL_NO_CACHE version FROM item WHERE id = ${key}` }))?.rows[0]?.version;
    if ((await uncached()) !== undefined) return async () => (await uncached()) === version;
    return async () => {
      await witness.run({ sql: "BEGIN" });
      const inserted = await witness.run({ sql: `INSERT INTO item (id, version) VALUES (${key}, 0)` }, DUPLICATE_KEY);
      await witness.run({ sql: "ROLLBACK" });
      return inserted?.errno === DUPLICATE_KEY;
    };
  }

  async #check(connection: SqlConnection, select: Select, key: number, kind: Read["kind"]): Promise<Read | undefined> {
    const read = await this.#read(connection, select, key, kind);
    if (read) this.#judge(read);
    return read;
  }

  #judge(read: Read): void {
    const { history, verdicts, across } = this.#parts;
    verdicts.add(history.check(read));
    across.noteRead(read);
  }

  /** Undefined if it failed, or was made on an old primary. */
  async #read(connection: SqlConnection, select: Select, key: number, kind: Read["kind"]): Promise<Read | undefined> {
    const { process, member } = connection;
    const startedAt = performance.now();
    const answer = await connection.run(SELECTS[select](key));
    if (!answer || !connection.leadsToPrimary) return undefined;
    this.counts.reads++;
    if (!answer.reachedMysql) this.counts.hits++;
    const outcome = answer.reachedMysql ? "relayed" : "hit";
    const value = answer.rows[0]?.version ?? null;
    const endedAt = performance.now();
    return { key, cache: `sql ${select}`, process, through: member, kind, outcome, value, startedAt, endedAt };
  }

  #pick<T>(items: readonly T[]): T {
    return items[this.#parts.random(items.length)] as T;
  }
}

function connectionsOf({ writer, witness, outsider }: Team): SqlConnection[] {
  return [writer, witness, outsider];
}

function closeTeam(team: Team): void {
  for (const connection of connectionsOf(team)) connection.close();
}
