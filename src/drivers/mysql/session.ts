import type { Socket } from "node:net";
import mysql, { type Connection, type FieldPacket } from "mysql2";
import { CONNECT_TIMEOUT_MS, connectOptions, type MysqlLogin } from "./connect-options.ts";
import { isLockWait, isRefusal, markAsFromMysql, QueryTimeout, withoutValues } from "./errors.ts";
import { assignments, type SessionSettings, type SettingsRow, settingsColumns, settingsIn } from "./settings.ts";

/** One run of one server. A restart changes `boot`; a failover changes `id`. */
export interface Identity {
  readonly id: string;
  /** When it started, in seconds since 1970. */
  readonly boot: number;
}

/** The expression that gives a server's `id`. */
export function serverIdSql(mariadb: boolean): string {
  return mariadb ? "MD5(CONCAT_WS('/', @@server_id, @@hostname, @@port, @@datadir))" : "@@server_uuid";
}

export function sameRun(a: Identity, b: Identity): boolean {
  return a.id === b.id && a.boot === b.boot;
}

/** A canonical text, and the type to send it as. */
export interface Bound {
  readonly type: { readonly kind: string; readonly unsigned?: boolean };
  readonly text: string;
}

/** What MySQL says of one column of a result. */
export type ResultColumn = FieldPacket;

/** The codes in a result column's `columnType`. */
export const ResultType = mysql.Types;

/** Lets the server's own timeout come first, which leaves the connection usable. */
const GRACE_MS = 250;

/** Told of each exchange with the server, and of how long it took. */
export type OnStatement = (ms: number) => void;

type Settle<T> = (error: unknown, value?: T) => void;

/** A connection that knows which server it reached, and on which nothing waits for ever. */
export class Session {
  identity: Identity = { id: "", boot: 0 };
  version = "";
  readonly #connection: Connection;
  readonly #timeoutMs: number;
  #onStatement: OnStatement | undefined;
  readonly #waiting = new Set<(error: unknown) => void>();
  #socket: Socket | undefined;
  #failure: unknown;
  #settings!: SessionSettings;
  /** What the server gave to new connections when this one was opened. */
  #serverSettings!: SessionSettings;
  /** Counts the changes to `#settings`. */
  #adoptions = 0;

  private constructor(config: MysqlLogin, timeoutMs: number) {
    this.#timeoutMs = timeoutMs;
    this.#connection = mysql.createConnection({
      ...connectOptions(config, (socket) => (this.#socket = socket)),
      // This is what fills need. An option for each statement would cost them more than it costs `query`.
      rowsAsArray: true,
    });
    this.#connection.on("error", (error) => this.close(markAsFromMysql(error)));
  }

  /** `timeoutMs` limits each statement. Past it the connection is closed. */
  static async open(config: MysqlLogin, timeoutMs: number, onStatement?: OnStatement): Promise<Session> {
    const session = new Session(config, timeoutMs);
    try {
      await session.#call((settle) => session.#connection.connect(settle), CONNECT_TIMEOUT_MS);
      session.#onStatement = onStatement;
      await session.#setUp(config);
      return session;
    } catch (error) {
      session.close();
      throw error;
    }
  }

  get mariadb(): boolean {
    return this.version.includes("MariaDB");
  }

  get closed(): boolean {
    return this.#failure !== undefined;
  }

  get settings(): SessionSettings {
    return this.#settings;
  }

  /** Makes the connection read and answer queries as one with these settings does. */
  async adopt(settings: SessionSettings): Promise<void> {
    const changes = assignments(this.#settings, settings);
    if (changes.length === 0) return;
    await this.query(`SET ${changes.join(", ")}`);
    this.#settings = settings;
    this.#adoptions++;
  }

  /** What was set on the server since this connection was opened, each as `name = value`. */
  async changedServerSettings(): Promise<string[]> {
    const row = await this.one<SettingsRow>(`SELECT ${settingsColumns("global")}`);
    return assignments(this.#serverSettings, settingsIn(row, "global"));
  }

  async #setUp({ timeZone }: MysqlLogin): Promise<void> {
    this.version = (await this.one<{ version: string }>("SELECT VERSION() AS version")).version;
    const limit = this.mariadb
      ? `max_statement_time = ${this.#timeoutMs / 1000}`
      : `max_execution_time = ${Math.ceil(this.#timeoutMs)}`;
    const status = `${this.mariadb ? "information_schema" : "performance_schema"}.global_status`;
    // With autocommit off a fill would read an old snapshot; with READ UNCOMMITTED, a change that is then rolled back.
    await this.query(
      `SET NAMES utf8mb4, autocommit = 1, ${limit}${timeZone ? `, time_zone = ${mysql.escape(timeZone)}` : ""}`,
    );
    await this.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
    // Uptime is counted to the start of the statement, as UNIX_TIMESTAMP() is, so their difference is exact.
    const row = await this.one<{ id: string; boot: number } & SettingsRow>(
      `SELECT ${serverIdSql(this.mariadb)} AS id, UNIX_TIMESTAMP() - VARIABLE_VALUE AS boot, ${settingsColumns("session")}, ${settingsColumns("global")}
       FROM ${status} WHERE VARIABLE_NAME = 'Uptime'`,
    );
    this.identity = { id: row.id, boot: Number(row.boot) };
    this.#settings = settingsIn(row, "session");
    this.#serverSettings = settingsIn(row, "global");
  }

  /** With `values` the statement is prepared. */
  query<Row>(sql: string, values?: readonly string[]): Promise<Row[]> {
    return this.#call<Row[]>((settle) => {
      const done = (error: unknown, rows: unknown): void => settle(error, rows as Row[]);
      if (values) this.#connection.execute({ sql, rowsAsArray: false }, [...values], done);
      else this.#connection.query({ sql, rowsAsArray: false }, done);
    });
  }

  async one<Row>(sql: string, values?: readonly string[]): Promise<Row> {
    const [row] = await this.query<Row>(sql, values);
    if (row === undefined) throw new Error(`MySQL gave no row for ${sql}`);
    return row;
  }

  /** The names of the columns that a statement would return. Nothing is run. */
  describe(sql: string): Promise<string[]> {
    return this.#call((settle) =>
      this.#connection.prepare(sql, (error, statement) => {
        if (error) return settle(error);
        // A statement that stayed in mysql2's cache would not be checked against the schema again.
        this.#connection.unprepare(sql);
        settle(
          undefined,
          (statement as unknown as { columns: FieldPacket[] }).columns.map(({ name }) => name),
        );
      }),
    );
  }

  /** Hands over rows as they arrive. If `onRow` throws, the connection is closed, which is how a result is abandoned. */
  each(sql: string, values: readonly Bound[], onRow: (row: unknown[], fields: ResultColumn[]) => void): Promise<void> {
    // A prepared statement keeps the meaning that it had when it was prepared. The comment makes it a new one.
    const text = this.#adoptions === 0 ? sql : `/* settings ${this.#adoptions} */ ${sql}`;
    return this.#call((settle) => {
      let fields: FieldPacket[] = [];
      this.#connection
        .execute(text, values.map(typed))
        .on("fields", (received) => (fields = received as unknown as FieldPacket[]))
        .on("result", (row) => {
          try {
            if (!this.closed) onRow(row as unknown as unknown[], fields);
          } catch (error) {
            this.close(error);
          }
        })
        .on("error", (error) => settle(withoutValues(error)))
        .on("end", () => settle(undefined));
    });
  }

  /**
   * Stops reading from the server once so many more bytes have arrived, until `wait` resolves. If that rejects, the
   * connection is closed. The returned function ends the arrangement.
   */
  pauseAfter(bytes: number, wait: () => Promise<void>): () => void {
    // With TLS this is not `#socket`, but the stream that mysql2 has laid over it.
    const { stream } = this.#connection as unknown as { stream: Socket };
    let left = bytes;
    let ended = false;
    const count = (chunk: Buffer): void => {
      left -= chunk.length;
      if (left > 0) return;
      stream.off("data", count).pause();
      wait().then(
        () => ended || stream.resume(),
        (error: unknown) => ended || this.close(error),
      );
    };
    stream.on("data", count);
    return () => {
      ended = true;
      stream.off("data", count).resume();
    };
  }

  close(reason?: unknown): void {
    if (this.closed) return;
    this.#failure = reason ?? markAsFromMysql(new Error("The connection to MySQL was closed"));
    for (const fail of this.#waiting) fail(this.#failure);
    // COM_QUIT keeps MySQL from counting an aborted client.
    if (reason === undefined && this.#socket?.writable) this.#connection.end(() => {});
    this.#connection.destroy();
    this.#socket?.destroy();
  }

  #call<T>(start: (settle: Settle<T>) => void, timeoutMs = this.#timeoutMs + GRACE_MS): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.closed) return reject(this.#failure);
      const timer = setTimeout(
        () => this.close(new QueryTimeout(`MySQL gave no answer in ${timeoutMs} ms`)),
        timeoutMs,
      );
      const startedAt = performance.now();
      const settle: Settle<T> = (error, value) => {
        clearTimeout(timer);
        if (this.#waiting.delete(settle)) this.#onStatement?.(performance.now() - startedAt);
        if (!error) return resolve(value as T);
        reject(error);
        if (!isRefusal(error) && !isLockWait(error)) this.close(error);
      };
      this.#waiting.add(settle);
      start((error, value) => settle(markAsFromMysql(error), value));
    });
  }
}

/** Sent as text, a number would be compared as a double, and match its neighbours past 2^53. */
function typed({ type, text }: Bound): string | mysql.TypedParameterValue {
  const { LONGLONG, NEWDECIMAL, BLOB } = mysql.TypedParameter;
  if (type.kind === "integer" && type.unsigned) return LONGLONG.unsigned(text);
  if (type.kind === "integer" || type.kind === "year") return LONGLONG(text);
  if (type.kind === "decimal") return NEWDECIMAL(text);
  if (type.kind === "binary") return BLOB(Buffer.from(text, "hex"));
  return text;
}
