// What the model of MySQL does with the statements on the connection of one client of the listener.
import type { Reply } from "../../src/listeners/mysql/conversation.ts";
import { transferred } from "./bank.ts";
import type { MysqlServer } from "./mysql-server.ts";
import type { Commit } from "./own-writes.ts";
import { type RowStatement, readRowStatement } from "./row-statements.ts";
import {
  CACHES,
  DATABASE,
  type Data,
  randomRows,
  type Select,
  type TableName,
  truncateShops,
  type Write,
  withChange,
} from "./shop.ts";
import { ERROR, ok, resultSet } from "./sql-packets.ts";
import { SqlSession, selectIn } from "./sql-session.ts";
import type { World } from "./world.ts";

const LOCK_POLL_MS = 50;
/** At any time, one shape in three is slow enough for Redis. They take turns, so each moves between the two levels. */
const SLOW = { oneIn: 3, turnMs: 2500, leastMs: 12, mostMs: 40 };

/** Hears of a commit before its OK, when it may not be visible yet. */
export type OnCommit = (commit: Commit) => void;

export interface CommitListener {
  /** Hears of the writes that a statement is about to commit, even if the server then refuses them. */
  onCommitting(writes: readonly string[]): void;
  onCommit: OnCommit;
}

export class SqlThread {
  /** Its snapshots outlast DDL, where InnoDB's would give an error. So every flush can meet an older snapshot. */
  readonly session = new SqlSession<Data>(() => this.#server.visibleData);
  /** How many of its transactions were rolled back to end a deadlock. */
  deadlocks = 0;
  readonly #server: MysqlServer;
  readonly #boot: number;
  readonly #world: World;
  readonly #listener: CommitListener;

  constructor(server: MysqlServer, world: World, listener: CommitListener) {
    this.#server = server;
    this.#boot = server.boot;
    this.#world = world;
    this.#listener = listener;
  }

  get status(): number {
    return this.session.status;
  }

  /** False once the server has crashed since the login. The thread then never replies. */
  get isAlive(): boolean {
    return this.#server.up && this.#server.boot === this.#boot;
  }

  run(sql: string, reply: (reply: Reply) => void): void {
    const server = this.#server;
    if (!this.isAlive) return;
    const select = selectIn(sql);
    if (server.locked && select?.tables.includes(server.locked)) {
      this.#world.scheduler.after(LOCK_POLL_MS, () => this.run(sql, reply));
    } else if (select) {
      this.#select(sql, select, reply);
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
    } else if (sql === "TRUNCATE shop") {
      this.#commit(truncateShops(server.loggedData), { tables: ["shop"], shops: undefined, accounts: [] }, reply);
    } else if (sql === "ping" || sql.startsWith("SELECT 1 FROM (")) {
      reply(ok(this.status));
    } else {
      const { fails, warns, commits = [] } = this.session.run(sql);
      if (commits.length > 0) this.#commitRows(commits, reply);
      else reply(fails ? ERROR : ok(this.status, warns ? 1 : 0));
    }
  }

  /** A slow SELECT gives the rows of the moment when it began. */
  #select(sql: string, { cache, values }: Select, reply: (reply: Reply) => void): void {
    const { scheduler, chance, mishapShare } = this.#world;
    const { session } = this;
    // Even a plain read waits for a metadata lock, and so can lose a deadlock. With autocommit off, the client can go on.
    if (!session.autocommit && chance.happens(mishapShare)) {
      this.deadlocks++;
      session.run("ROLLBACK");
      return reply(ERROR);
    }
    const { fails, view = this.#server.visibleData } = session.run(sql);
    if (fails) return reply(ERROR);
    const rows = cache.select(transferred(view, session.uncommitted).result, values);
    const result = resultSet(cache.columns, rows, this.status);
    const isSlow = (CACHES.indexOf(cache) + Math.floor(scheduler.now / SLOW.turnMs)) % SLOW.oneIn === 0;
    if (isSlow) scheduler.after(chance.between(SLOW.leastMs, SLOW.mostMs), () => reply(result));
    else reply(result);
  }

  #commitRows(writes: readonly string[], reply: (reply: Reply) => void): void {
    const { timeline, chance } = this.#world;
    this.#listener.onCommitting(writes);
    const transfers = transferred(this.#server.loggedData, writes);
    // Of an UPDATE of a whole table, the model reads only the table's name, and draws the rows.
    const statements = writes.flatMap(
      (sql): RowStatement | TableName | [] =>
        readRowStatement(sql) ?? (/^UPDATE (shop|kind) /.exec(sql)?.[1] as TableName | undefined) ?? [],
    );
    const named = statements.filter((statement) => typeof statement === "string");
    const byKey = statements.filter((statement) => typeof statement !== "string");
    const firesTrigger = named.includes("kind") && chance.happens(0.5);
    const drawnTables: readonly TableName[] = firesTrigger ? [...named, "shop"] : named;
    const drawn = randomRows(transfers.result, timeline.length, chance, drawnTables);
    const changes = drawn.kind === "rows" ? [...transfers.changes, ...drawn.changes] : [];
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
    const accounts = transfers.changes.flatMap(({ after }) => after?.id ?? []);
    this.#commit({ kind: "rows", changes, result }, { tables, shops, accounts }, reply);
  }

  #commit(write: Write, reach: Pick<Commit, "tables" | "shops" | "accounts">, reply: (reply: Reply) => void): void {
    const onOk = (): void => reply(ok(this.status));
    const isLogged = write.kind === "ddl" || write.changes.length > 0;
    const step = isLogged ? this.#server.write(write, onOk) : this.#server.writeNothing(onOk);
    if (step === undefined) reply(ERROR);
    else this.#listener.onCommit({ step, isLogged, ...reach });
  }

  #settings(sql: string): Reply {
    const { modes, autocommit } = this.session;
    const known: Readonly<Record<string, string | number>> = {
      "@@server_uuid": this.#server.uuid,
      "(UUID_SHORT() >> 24) & 4294967295": this.#boot,
      "UNIX_TIMESTAMP()": this.#server.seconds,
      "@@transaction_isolation": modes.level.replace(" ", "-"),
      "@@transaction_read_only + 0": Number(modes.isReadOnly),
      "@@completion_type": "NO_CHAIN",
      "@@sql_select_limit": 1_000_000,
      "@@wait_timeout": 28_800,
      "@@autocommit + 0": Number(autocommit),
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
