// Takes the place of the MySQL driver: sessions and binlog streams that reach the model through the network.

import type { BinlogStart } from "../../src/drivers/mysql/binlog-stream.ts";
import type { OnStatement } from "../../src/drivers/mysql/session.ts";
import { FIRST_OFFSET, FORMAT, place, rotateTo } from "./binlog-events.ts";
import type { MysqlServer } from "./mysql-server.ts";
import type { Result } from "./mysql-statements.ts";
import { cacheOfSql, execute, mysqlError, type Rows } from "./mysql-statements.ts";
import type { Link, Network } from "./network.ts";
import type { Product } from "./product.ts";
import type { Actor } from "./scheduler.ts";

const INT_TYPE = 3;
const SILENCE_LIMIT_MS = 5000;
const HISTORY_GONE = 1236;

/** What the connections of one process share. `address.server` is where a new connection leads. */
export interface MysqlRoute {
  readonly address: { server: MysqlServer };
  readonly network: Network;
  readonly actor: Actor;
  readonly product: Product;
}

export class SimulatedSession {
  readonly version = "8.4.0";
  readonly mariadb = false;
  readonly identity: { id: string; boot: number };
  readonly settings = {
    time_zone: "+00:00",
    sql_mode: "",
    div_precision_increment: "4",
    group_concat_max_len: "1024",
    lc_time_names: "en_US",
    default_week_format: "0",
    sql_select_limit: "18446744073709551615",
  };
  readonly #route: MysqlRoute;
  readonly #server: MysqlServer;
  readonly #link: Link;
  readonly #timeoutMs: number;
  readonly #waiting = new Set<(error: unknown) => void>();
  #onStatement: OnStatement | undefined;
  #failure: unknown;
  #lockWaitMs: number | undefined;

  private constructor(route: MysqlRoute, timeoutMs: number) {
    this.#route = route;
    this.#server = route.address.server;
    this.#timeoutMs = timeoutMs;
    this.identity = { id: this.#server.uuid, boot: this.#server.boot };
    this.#link = route.network.open("mysql", route.actor, this.#server, () => this.close());
    if (!this.#server.up) this.#link.reset();
  }

  static async open(route: MysqlRoute, timeoutMs: number, onStatement: OnStatement): Promise<SimulatedSession> {
    const session = new SimulatedSession(route, timeoutMs);
    await session.#call("log in", () => [], Math.min(timeoutMs, SILENCE_LIMIT_MS));
    session.#onStatement = onStatement;
    return session;
  }

  get closed(): boolean {
    return this.#failure !== undefined;
  }

  async adopt(): Promise<void> {}

  async changedServerSettings(): Promise<string[]> {
    return [];
  }

  query(sql: string, values: readonly string[] = []): Promise<Rows> {
    const [, seconds] = /lock_wait_timeout = (\d+)/.exec(sql) ?? [];
    if (seconds) this.#lockWaitMs = Number(seconds) * 1000;
    const run = (): Result => this.#onceUnlocked(sql, () => execute(this.#server, sql, values));
    return this.#call(`${sql.slice(0, 70)} [${values.join()}]`, run);
  }

  async one(sql: string, values?: readonly string[]): Promise<unknown> {
    return (await this.query(sql, values))[0];
  }

  async describe(sql: string): Promise<readonly string[] | undefined> {
    await this.#call(`prepare ${sql}`, () => this.#onceUnlocked(sql, () => []));
    return cacheOfSql(sql)?.columns;
  }

  /** The model sends each result whole, and none is large. */
  pauseAfter(): () => void {
    return () => {};
  }

  async each(
    sql: string,
    values: { text: string }[],
    onRow: (row: unknown[], fields: object[]) => void,
  ): Promise<void> {
    const texts = values.map(({ text }) => text);
    for (const row of await this.query(sql.replace(/\n\/\* definition \d+ \*\/$/, ""), texts))
      onRow(
        Object.values(row),
        Object.keys(row).map((name) => ({ name, columnType: INT_TYPE })),
      );
  }

  close(reason?: unknown): void {
    if (this.closed) return;
    this.#failure =
      reason ?? this.#route.product.markAsFromMysql(Object.assign(new Error("Connection lost"), { fatal: true }));
    this.#link.close();
    for (const fail of this.#waiting) fail(this.#failure);
  }

  #onceUnlocked(sql: string, run: () => Result): Result {
    const isLocked = (): boolean => {
      const { locked } = this.#server;
      return locked !== undefined && new RegExp(`(FROM|JOIN) (\`db\`.\`)?${locked}\\b`).test(sql);
    };
    if (!isLocked()) return run();
    const onTimeout = this.#lockWaitMs ? mysqlError(1205, "Lock wait timeout") : mysqlError(3024, "Query timeout");
    // The server's own limit comes before the connection's.
    const limitMs = this.#lockWaitMs ?? this.#timeoutMs * 0.9;
    const attempt = (): Rows | undefined => {
      if (isLocked()) return undefined;
      const result = run();
      // A slow lookup has waited long enough by now.
      return ("attempt" in result ? result.onTimeout : result) as Rows;
    };
    return { attempt, limitMs, onTimeout };
  }

  #call(what: string, run: () => Result, timeoutMs = this.#timeoutMs): Promise<Rows> {
    const { network, actor, product } = this.#route;
    const { scheduler } = network;
    if (this.closed) return Promise.reject(this.#failure);
    return new Promise((resolve, reject) => {
      const timer = scheduler.after(timeoutMs, () => this.close(new product.QueryTimeout("No answer")), actor);
      const startedAt = scheduler.now;
      this.#waiting.add(reject);
      const reply = (rows: Rows | Error): void => {
        scheduler.note("mysql", `${actor.name}: ${what} -> ${JSON.stringify(rows).slice(0, 160)}`);
        this.#link.toClient(() => {
          timer.cancel();
          this.#waiting.delete(reject);
          this.#onStatement?.(scheduler.now - startedAt);
          if (rows instanceof Error) reject(product.markAsFromMysql(rows));
          else resolve(rows);
        });
      };
      this.#link.toServer(() => {
        if (!this.#server.up || this.#server.boot !== this.identity.boot) return;
        const result = run();
        if (!("attempt" in result)) return reply(result);
        const limit = scheduler.after(result.limitMs, () => {
          this.#server.watchers.delete(stillWaits);
          reply(result.onTimeout);
        });
        const stillWaits = (): boolean => {
          const rows = result.attempt();
          if (!rows) return true;
          limit.cancel();
          reply(rows);
          return false;
        };
        if (stillWaits()) this.#server.watchers.add(stillWaits);
      });
    });
  }
}

export class SimulatedBinlogStream {
  readonly #link: Link;
  readonly #onNews: () => void;
  /** In pieces, because taking the first of one long array takes time in proportion to its length. */
  readonly #arrived: Buffer[][] = [];
  #failure: Error | undefined;

  constructor({ address: { server }, network, actor }: MysqlRoute, from: BinlogStart, onNews: () => void) {
    this.#onNews = onNews;
    this.#link = network.open("binlog", actor, server, () => this.close(new Error("The binlog connection was lost")));
    if (!server.up) this.#link.reset();
    this.#link.toServer(() => server.up && this.#serve(server, from, network));
    // The server's heartbeats are not modelled, only what their absence leads to.
    const checkSilence = (): void => {
      if (this.#link.open) network.scheduler.after(SILENCE_LIMIT_MS, checkSilence, actor);
      else this.close(new Error("The binlog connection went silent"));
    };
    network.scheduler.after(SILENCE_LIMIT_MS, checkSilence, actor);
  }

  shift(): Buffer | undefined {
    if (this.#failure) throw this.#failure;
    if (this.#arrived[0]?.length === 0) this.#arrived.shift();
    return this.#arrived[0]?.shift();
  }

  close(reason = new Error("The binlog connection was closed")): void {
    if (this.#failure) return;
    this.#failure = reason;
    this.#link.close();
    this.#onNews();
  }

  /** By GTIDs it starts in the newest file that has none missing before it, and skips those that the client has. */
  #serve(server: MysqlServer, from: BinlogStart, { chance }: Network): void {
    const known = from.gtids === undefined ? 0 : server.countIn(from.gtids);
    const offset = from.gtids === undefined ? from.offset : FIRST_OFFSET;
    let fileIndex = server.files.findLastIndex((file) =>
      from.gtids === undefined ? file.name === from.file : file.after <= known,
    );
    if (fileIndex < 0 || known > server.transactions.length) {
      this.#link.toClient(() =>
        this.close(Object.assign(new Error("Cannot send the binlog"), { errno: HISTORY_GONE })),
      );
      return;
    }
    const firstIndex = fileIndex;
    /** How many transactions of the current file were looked at, or -1 before its first events. */
    let sent = -1;
    const sendNews = (): boolean => {
      const events: Buffer[] = [];
      for (let file = server.files[fileIndex]; file; file = server.files[fileIndex]) {
        const start = fileIndex === firstIndex ? offset : FIRST_OFFSET;
        if (sent < 0) {
          events.push(place(rotateTo(file.name, start), 0, undefined));
          events.push(place(FORMAT, file.stamp, start === FIRST_OFFSET ? FIRST_OFFSET : undefined));
        }
        for (const transaction of file.transactions.slice(Math.max(sent, 0))) {
          if (transaction.number > known) events.push(...transaction.events.filter((event) => endOf(event) > start));
        }
        sent = file.transactions.length;
        if (fileIndex === server.files.length - 1) break;
        if (file.last && endOf(file.last) > start) events.push(file.last);
        fileIndex++;
        sent = -1;
      }
      // A transaction can arrive in pieces.
      while (events.length > 0) {
        const piece = events.splice(0, chance.happens(0.8) ? 64 : 1 + chance.below(4));
        this.#link.toClient(() => {
          this.#arrived.push(piece);
          this.#onNews();
        });
      }
      return this.#link.open;
    };
    if (sendNews()) server.watchers.add(sendNews);
  }
}

function endOf(event: Buffer): number {
  return event.readUInt32LE(13);
}
