import { type Connection, createConnection, type RowDataPacket } from "mysql2/promise";
import { LOOPBACK } from "../support/servers/free-port.ts";
import { type Database, PASSWORD, type Traced } from "./database.ts";
import type { Fleet } from "./fleet.ts";

/** No fault holds a statement up for nearly this long. */
const TIMEOUT_MS = 20_000;
/** MySQL gives these with or without a cache: an unknown column while it is renamed, and a deadlock. */
const MYSQLS_OWN_ERRORS = [1054, 1213];

export interface Statement {
  readonly sql: string;
  /** With these, it is a prepared statement. */
  readonly values?: number[];
}

export interface SqlConnectionParts {
  readonly database: Database;
  readonly fleet: Fleet;
  /** Hears of each error, and whether MySQL or an outage accounts for it. */
  readonly onError: (error: Error, isExcused: boolean, process: number) => void;
}

/** An application's connection to the MySQL listener of one process. Any error that it does not expect closes it. */
export class SqlConnection {
  readonly process: number;
  /** The id of the process or worker that serves this connection. */
  readonly member: number;
  readonly #parts: SqlConnectionParts;
  readonly #openedAt = performance.now();
  #open: { connection: Connection; traced: Traced } | undefined;

  private constructor(parts: SqlConnectionParts, process: number) {
    this.#parts = parts;
    this.process = process;
    this.member = parts.fleet.memberFor(process);
  }

  /** If the login fails, it gives a connection that is closed. */
  static async open(parts: SqlConnectionParts, process: number, user: string): Promise<SqlConnection> {
    const self = new SqlConnection(parts, process);
    const port = Number(String(parts.fleet.processes[process]?.logs("listening")[0]?.sql).split(":")[1]);
    const login = { user, password: PASSWORD, database: "app", allowPublicKeyRetrieval: true };
    let connection: Connection | undefined;
    try {
      const opened = await createConnection({ host: LOOPBACK, port, connectTimeout: TIMEOUT_MS, ...login });
      connection = opened.on("error", () => {});
      const traced = await parts.database.trace((sql) => opened.query({ sql, timeout: TIMEOUT_MS }));
      self.#open = { connection, traced };
    } catch (error) {
      connection?.destroy();
      self.#fail(error as Error);
    }
    return self;
  }

  get isOpen(): boolean {
    return this.#open !== undefined;
  }

  /** False after a failover. It then gets what the old primary has, as it would with no cachetail in between. */
  get leadsToPrimary(): boolean {
    return this.#open?.traced.server === this.#parts.database.primary;
  }

  /** Undefined if it failed. `reachedMysql` is seen on the wire, so it does not rest on cachetail's own count. */
  async run(
    { sql, values }: Statement,
    expectedErrno?: number,
  ): Promise<{ rows: RowDataPacket[]; reachedMysql: boolean; errno?: number } | undefined> {
    if (!this.#open) return undefined;
    const { connection, traced } = this.#open;
    const options = { sql, timeout: TIMEOUT_MS };
    traced.lastStatement = "";
    try {
      const [rows] = await (values ? connection.execute(options, values) : connection.query(options));
      return { rows: rows as RowDataPacket[], reachedMysql: traced.lastStatement.endsWith(sql) };
    } catch (error) {
      const { errno } = error as { errno?: number };
      if (errno !== undefined && errno === expectedErrno) return { rows: [], reachedMysql: true, errno };
      this.#fail(error as Error);
      return undefined;
    }
  }

  /** Says whether all succeeded. */
  async runAll(statements: readonly Statement[]): Promise<boolean> {
    for (const statement of statements) if (!(await this.run(statement))) return false;
    return true;
  }

  close(): void {
    this.#open?.connection.destroy();
    this.#open = undefined;
  }

  #fail(error: Error & { errno?: number }): void {
    const { database, fleet, onError } = this.#parts;
    const wasDown = [database.downtime, fleet.downtimes[this.process]].some((one) => one?.wasDownSince(this.#openedAt));
    onError(error, wasDown || MYSQLS_OWN_ERRORS.includes(error.errno ?? 0), this.process);
    this.close();
  }
}
