// What the model of MySQL does with the statements on the connection of one client of the listener.
import type { Reply } from "../../src/listeners/mysql/conversation.ts";
import { Status } from "../../src/listeners/mysql/protocol.ts";
import type { MysqlServer } from "./mysql-server.ts";
import type { Commit } from "./own-writes.ts";
import { type RowStatement, readRowStatement } from "./row-statements.ts";
import {
  CACHES,
  DATABASE,
  randomRows,
  SELECT_BY_SQL,
  type Select,
  type TableName,
  truncateShops,
  type Write,
  withChange,
} from "./shop.ts";
import { ERROR, ok, resultSet } from "./sql-packets.ts";
import type { World } from "./world.ts";

const LOCK_POLL_MS = 50;
/** At any time, one shape in three is slow enough for Redis. They take turns, so each moves between the two levels. */
const SLOW = { oneIn: 3, turnMs: 2500, leastMs: 12, mostMs: 40 };

/** Hears of a commit before its OK, when it may not be visible yet. */
export type OnCommit = (commit: Commit) => void;

/** A write to the shop with a stated key, or the table of an UPDATE whose rows the model draws. */
type Statement = RowStatement | TableName;

export class SqlThread {
  readonly #server: MysqlServer;
  readonly #boot: number;
  readonly #world: World;
  readonly #onCommit: OnCommit;
  /** The writes of the open transaction. They are carried out when it commits. */
  #transaction: Statement[] | undefined;

  constructor(server: MysqlServer, world: World, onCommit: OnCommit) {
    this.#server = server;
    this.#boot = server.boot;
    this.#world = world;
    this.#onCommit = onCommit;
  }

  get status(): number {
    return Status.autocommit | (this.#transaction ? Status.inTransaction : 0);
  }

  /** A server that has crashed since the login never replies. */
  run(sql: string, reply: (reply: Reply) => void): void {
    const server = this.#server;
    if (!server.up || server.boot !== this.#boot) return;
    const select = SELECT_BY_SQL.get(sql);
    const written = select
      ? undefined
      : (readRowStatement(sql) ?? (/^UPDATE (\w+) /.exec(sql)?.[1] as TableName | undefined));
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
    } else if (written && this.#transaction) {
      this.#transaction.push(written);
      reply(ok(this.status));
    } else if (written || sql === "COMMIT") {
      const statements = written ? [written] : (this.#transaction ?? []);
      this.#transaction = undefined;
      this.#commitRows(statements, reply);
    } else if (sql === "TRUNCATE shop") {
      this.#commit(truncateShops(server.loggedData), { tables: ["shop"], shops: undefined }, reply);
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

  #commitRows(statements: readonly Statement[], reply: (reply: Reply) => void): void {
    const { timeline, chance } = this.#world;
    const named = statements.filter((statement) => typeof statement === "string");
    const byKey = statements.filter((statement) => typeof statement !== "string");
    const firesTrigger = named.includes("kind") && chance.happens(0.5);
    const drawnTables: readonly TableName[] = firesTrigger ? [...named, "shop"] : named;
    const drawn = randomRows(this.#server.loggedData, timeline.length, chance, drawnTables);
    const changes = drawn.kind === "rows" ? [...drawn.changes] : [];
    let { result } = drawn;
    for (const statement of byKey) {
      for (const change of statement.changesTo(result.shop.rows)) {
        changes.push(change);
        result = withChange(result, change);
      }
    }
    const changedShops = changes.flatMap(({ table, before, after }) =>
      table === "shop" ? ((before ?? after)?.id ?? []) : [],
    );
    const shops = drawnTables.includes("shop") ? undefined : [...byKey.map(({ id }) => id), ...changedShops];
    const tables: readonly TableName[] = byKey.length > 0 ? [...drawnTables, "shop"] : drawnTables;
    this.#commit({ kind: "rows", changes, result }, { tables, shops }, reply);
  }

  #commit(write: Write, reach: Pick<Commit, "tables" | "shops">, reply: (reply: Reply) => void): void {
    const onOk = (): void => reply(ok(this.status));
    const isLogged = write.kind === "ddl" || write.changes.length > 0;
    const step = isLogged ? this.#server.write(write, onOk) : this.#server.writeNothing(onOk);
    if (step === undefined) reply(ERROR);
    else this.#onCommit({ step, isLogged, ...reach });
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
