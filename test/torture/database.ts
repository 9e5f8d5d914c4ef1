import { setTimeout as sleep } from "node:timers/promises";
import { eventually } from "../support/eventually.ts";
import { mysqlTap } from "../support/mysql-tap.ts";
import { type Link, type Relay, startRelay, type Tap } from "../support/relay.ts";
import { type MysqlServer, startMysql } from "../support/servers/mysql.ts";
import { Downtime } from "./downtime.ts";

export const KEYS = Array.from({ length: 12 }, (_, index) => index + 1);
/** The ids of the bank accounts between which money moves. Each has a card with the same id. */
export const ACCOUNTS = Array.from({ length: 12 }, (_, index) => index + 1);
export const OPENING_BALANCE = 1_000_000;

/** The users that log in through the MySQL listener. Each key's writer has its own, by which it can be found. */
export const READER = "reader";
export const writerOf = (key: number): string => `writer${key}`;
export const TELLER = "teller";
export const PASSWORD = "secret";
const USERS = [READER, TELLER, ...KEYS.map(writerOf)];

export const SCHEMA = `
  CREATE DATABASE app;
  CREATE TABLE app.item (id INT PRIMARY KEY, version INT NOT NULL);
  CREATE TABLE app.link (id INT PRIMARY KEY, item_id INT NOT NULL, KEY (item_id));
  INSERT INTO app.link VALUES ${KEYS.map((key) => `(${key}, ${key})`).join()};
  CREATE TABLE app.inbox (id INT PRIMARY KEY, version INT NOT NULL);
  CREATE TRIGGER app.deliver AFTER INSERT ON app.inbox
    FOR EACH ROW REPLACE INTO item (id, version) VALUES (NEW.id, NEW.version);
  CREATE TABLE app.account (id INT PRIMARY KEY, balance INT NOT NULL);
  INSERT INTO app.account VALUES ${ACCOUNTS.map((id) => `(${id}, ${OPENING_BALANCE})`).join()};
  CREATE TABLE app.card (id INT PRIMARY KEY, account_id INT NOT NULL, KEY (account_id));
  INSERT INTO app.card VALUES ${ACCOUNTS.map((id) => `(${id}, ${id})`).join()};
  CREATE USER ${USERS.map((user) => `${user} IDENTIFIED BY '${PASSWORD}'`).join()};
  GRANT SELECT, INSERT, UPDATE, DELETE ON app.* TO ${USERS.join()};
  CREATE USER app IDENTIFIED BY 'app';
  GRANT SELECT, TRIGGER, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO app`;

export interface Snapshot {
  readonly rows: readonly { id: number; version: number }[];
  readonly accounts: readonly { id: number; balance: number }[];
  readonly gtids: string;
}

/** What is seen of one connection on its way to MySQL. */
export interface Traced {
  readonly server: MysqlServer;
  lastStatement: string;
}

/** Two MySQL servers behind one address, of which one is the primary. */
export class Database {
  /** While set, each fill's reply is held for as many ms as it gives. */
  fillDelay: (() => number) | undefined;
  /** The same for the OK of each write through the MySQL listener. */
  okDelay: (() => number) | undefined;
  readonly downtime = new Downtime();
  /** The present name of `item.version`. Writers follow a rename, and the caches' queries do not. */
  versionColumn = "version";
  primary: MysqlServer;
  standby: MysqlServer;
  #address!: Relay;
  readonly #dumps = new WeakSet<Link>();
  /** By the statement that `trace` has sent. */
  readonly #tracing = new Map<string, Traced | undefined>();
  #traces = 0;

  private constructor(primary: MysqlServer, standby: MysqlServer) {
    this.primary = primary;
    this.standby = standby;
  }

  static async start(): Promise<Database> {
    const start = (...args: string[]) => startMysql({ args: ["--max-connections=300", ...args] });
    const [primary, standby] = await Promise.all([start(), start("--server-id=2")]);
    await Promise.all([primary.sql(SCHEMA), standby.sql(`SET sql_log_bin = 0; ${SCHEMA}`)]);
    const database = new Database(primary, standby);
    database.#address = await startRelay(
      () => database.primary.port,
      (link) => database.#tap(link),
    );
    return database;
  }

  get url(): string {
    return `mysql://app:app@127.0.0.1:${this.#address.port}/app`;
  }

  get binlogLinks(): Link[] {
    return [...this.#address.links].filter((link) => this.#dumps.has(link));
  }

  /** Finds the connection to MySQL on which a statement arrives that is given to `send`. */
  async trace(send: (sql: string) => Promise<unknown>): Promise<Traced> {
    const sql = `SELECT 'trace ${++this.#traces}'`;
    this.#tracing.set(sql, undefined);
    try {
      await send(sql);
      const traced = this.#tracing.get(sql);
      if (!traced) throw new Error(`${sql} was answered, and never reached MySQL.`);
      return traced;
    } finally {
      this.#tracing.delete(sql);
    }
  }

  /** Waits until the primary has no connection of this user. */
  waitUntilGone(user: string): Promise<void> {
    return eventually(async () => {
      const threads = await this.primary.sql("SELECT 1 FROM information_schema.processlist WHERE user = ?", [user]);
      if (threads.length > 0) throw new Error(`${user} is still connected to MySQL.`);
    }, 60_000);
  }

  async restart(signal: NodeJS.Signals): Promise<void> {
    this.downtime.begin();
    await this.primary.kill(signal);
    await this.primary.restart();
    this.downtime.end();
  }

  async renameVersionColumn(name: string): Promise<void> {
    await this.primary.sql(`ALTER TABLE app.item RENAME COLUMN ${this.versionColumn} TO ${name}`);
    this.versionColumn = name;
  }

  /** Nothing may be written meanwhile. */
  async snapshot(): Promise<Snapshot> {
    const [head] = await this.primary.sql<{ gtids: string }>("SELECT @@gtid_executed AS gtids");
    return {
      rows: await this.primary.sql("SELECT id, version FROM app.item"),
      accounts: await this.primary.sql("SELECT id, balance FROM app.account"),
      gtids: head?.gtids ?? "",
    };
  }

  /**
   * Ends a downtime by moving the address to the standby, with the rows and the history of a replica that got as far as
   * the snapshot.
   */
  async promote({ rows, accounts, gtids }: Snapshot): Promise<void> {
    const inserts = rows.map(({ id, version }) => `INSERT INTO app.item VALUES (${id}, ${version});`).join("");
    const balances = accounts.map(({ id, balance }) => `(${id}, ${balance})`).join();
    await this.standby.restart();
    await this.standby.sql(`REPLACE INTO app.account VALUES ${balances}`);
    await this.standby.sql(`DELETE FROM app.item; ${inserts} RESET BINARY LOGS AND GTIDS; SET GLOBAL gtid_purged = ?`, [
      gtids,
    ]);
    [this.primary, this.standby] = [this.standby, this.primary];
    this.downtime.end();
  }

  async stop(): Promise<void> {
    this.#address.stop();
    await Promise.all([this.primary.stop(), this.standby.stop()]);
  }

  #tap(link: Link): Tap {
    const traced: Traced = { server: this.primary, lastStatement: "" };
    return mysqlTap({
      statement: (sql) => {
        traced.lastStatement = sql;
        const [trace = ""] = /SELECT 'trace \d+'/.exec(sql) ?? [];
        if (this.#tracing.has(trace)) this.#tracing.set(trace, traced);
        if (this.fillDelay && /\b(version|balance)\b.*FROM/.test(sql)) void sleep(this.fillDelay()).then(link.hold());
        if (this.okDelay && /REPLACE INTO|UPDATE item|DELETE FROM|COMMIT$/.test(sql))
          void sleep(this.okDelay()).then(link.hold());
      },
      dump: () => this.#dumps.add(link),
      reply() {},
    });
  }
}
