// What the model of MySQL does with the statements on the connection of one client of the listener.
import type { Reply } from "../../src/listeners/mysql/conversation.ts";
import { Status } from "../../src/listeners/mysql/protocol.ts";
import type { MysqlServer } from "./mysql-server.ts";
import {
  CACHES,
  DATABASE,
  randomRows,
  SELECT_BY_SQL,
  type Select,
  type TableName,
  truncateShops,
  type Write,
} from "./shop.ts";
import { ERROR, ok, resultSet } from "./sql-packets.ts";
import type { World } from "./world.ts";

const LOCK_POLL_MS = 50;
/** At any time, one shape in three is slow enough for Redis. They take turns, so each moves between the two levels. */
const SLOW = { oneIn: 3, turnMs: 2500, leastMs: 12, mostMs: 40 };

/** A commit that is in the binlog, and may not be visible yet. */
export type OnLogged = (step: number, tables: readonly TableName[]) => void;

export class SqlThread {
  readonly #server: MysqlServer;
  readonly #boot: number;
  readonly #world: World;
  readonly #onLogged: OnLogged;
  /** The tables that the open transaction has written. Its rows are drawn when it commits. */
  #transaction: TableName[] | undefined;

  constructor(server: MysqlServer, world: World, onLogged: OnLogged) {
    this.#server = server;
    this.#boot = server.boot;
    this.#world = world;
    this.#onLogged = onLogged;
  }

  get status(): number {
    return Status.autocommit | (this.#transaction ? Status.inTransaction : 0);
  }

  /** A server that has crashed since the login never replies. */
  run(sql: string, reply: (reply: Reply) => void): void {
    const server = this.#server;
    if (!server.up || server.boot !== this.#boot) return;
    const select = SELECT_BY_SQL.get(sql);
    const updated = /^UPDATE (\w+) /.exec(sql)?.[1] as TableName | undefined;
    if (server.locked && select?.tables.includes(server.locked)) {
      this.#world.scheduler.after(LOCK_POLL_MS, () => this.run(sql, reply));
    } else if (select) {
      this.#select(select, reply);
    } else if (sql.startsWith("SELECT CAST(")) {
      reply(this.#settings(sql));
    } else if (sql === "SHOW GRANTS") {
      reply(resultSet(["grants"], [["GRANT ALL"]], this.status));
    } else if (sql.startsWith("SHOW SESSION STATUS")) {
      const counts = ["Com_create_table", "Com_set_option", "Uptime", "Uptime_since_flush_status"].map((name) => [
        name,
        0,
      ]);
      reply(resultSet(["name", "value"], counts, this.status));
    } else if (sql === "BEGIN") {
      this.#transaction = [];
      reply(ok(this.status));
    } else if (updated && this.#transaction) {
      this.#transaction.push(updated);
      reply(ok(this.status));
    } else if (updated || sql === "COMMIT") {
      const tables = updated ? [updated] : (this.#transaction ?? []);
      this.#transaction = undefined;
      this.#commitRows(tables, reply);
    } else if (sql === "TRUNCATE shop") {
      this.#commit(truncateShops(server.loggedData), ["shop"], reply);
    } else if (sql === "ping" || sql.startsWith("SELECT 1 FROM (")) {
      reply(ok(this.status));
    } else {
      throw new Error(`The model of MySQL does not know this statement of a client: ${sql}`);
    }
  }

  /** A slow SELECT gives the rows of the moment when it began. */
  #select({ cache, values }: Select, reply: (reply: Reply) => void): void {
    const { scheduler, chance } = this.#world;
    const result = resultSet(cache.columns, cache.select(this.#server.visibleData, values), this.status);
    const isSlow = (CACHES.indexOf(cache) + Math.floor(scheduler.now / SLOW.turnMs)) % SLOW.oneIn === 0;
    if (isSlow) scheduler.after(chance.between(SLOW.leastMs, SLOW.mostMs), () => reply(result));
    else reply(result);
  }

  #commitRows(named: readonly TableName[], reply: (reply: Reply) => void): void {
    const { timeline, chance } = this.#world;
    const firesTrigger = named.includes("kind") && chance.happens(0.5);
    const tables: readonly TableName[] = firesTrigger ? [...named, "shop"] : named;
    this.#commit(randomRows(this.#server.loggedData, timeline.length, chance, tables), tables, reply);
  }

  #commit(write: Write, tables: readonly TableName[], reply: (reply: Reply) => void): void {
    const step = this.#server.write(write, () => reply(ok(this.status)));
    if (step === undefined) reply(ERROR);
    else this.#onLogged(step, tables);
  }

  #settings(sql: string): Reply {
    const known: Readonly<Record<string, string | number>> = {
      "@@server_uuid": this.#server.uuid,
      "(UUID_SHORT() >> 24) & 4294967295": this.#boot,
      "@@transaction_isolation": "REPEATABLE-READ",
      "@@wait_timeout": 28_800,
      "@@autocommit + 0": 1,
      "@@sql_log_bin + 0": 1,
      "@@global.init_connect": "",
      "DATABASE()": DATABASE,
      "@@sql_mode": "",
      "@@character_set_client": "utf8mb4",
      "@@character_set_connection": "utf8mb4",
      "@@session_track_transaction_info": "OFF",
    };
    const asked = [...sql.matchAll(/CAST\((.+?) AS BINARY\)/g)].map(([, expression = ""]) => expression);
    return resultSet(asked, [asked.map((expression) => known[expression] ?? 0)], this.status);
  }
}
