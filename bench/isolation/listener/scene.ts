import type { Settings } from "../../../test/support/cachetail.ts";
import type { Child } from "../../../test/support/servers/child.ts";
import type { MysqlServer } from "../../../test/support/servers/mysql.ts";
import { DEFAULT_SQL_LISTENER, sqlPort } from "../../../test/support/sql-listener.ts";
import { type Instance, type Stack, startStack } from "../../../test/support/stack.ts";
import type { Claim } from "../../claim.ts";
import { startPeer } from "../../rig.ts";
import { type Target, USER } from "../../sql/sysbench.ts";
import type { Row } from "../row.ts";
import { comesTrue } from "../wait.ts";
import { Client, connectPool, runAll } from "./client.ts";

const WARM_UP_MS = 30_000;

export interface Listener extends Target {
  readonly process: Instance;
}

/**
 * What a row of the MySQL listener is played on. Hits are told by MySQL's own counters, and not by cachetail's: a read
 * was a hit if MySQL fetched no row for it.
 */
export class ListenerScene {
  readonly mysql: MysqlServer;
  readonly stack: Stack;
  readonly #clients: Client[] = [];
  readonly #relays: Child[] = [];

  constructor(mysql: MysqlServer, stack: Stack) {
    this.mysql = mysql;
    this.stack = stack;
  }

  /** Starts a `cachetail run` with default settings, and with no relay before MySQL unless `overrides` has one. */
  async start(overrides: Settings = {}): Promise<Listener> {
    const direct = { url: this.stack.mysqlUrl(this.mysql.port) };
    const process = await this.stack.start({ mysql: direct, sql: DEFAULT_SQL_LISTENER, ...overrides });
    return { process, port: await sqlPort(process), database: this.stack.name };
  }

  /** Starts a process that only passes bytes to MySQL and back, as a baseline. */
  async bareRelay(): Promise<Target> {
    const relay = startPeer("relay", this.mysql.port);
    this.#relays.push(relay);
    await relay.printed(/\d+\n/);
    return { port: Number(relay.stdout()), database: this.stack.name };
  }

  /** The client is closed with the scene, as are those of `pool`. */
  async connect(target: Target): Promise<Client> {
    const client = await Client.connect(target);
    this.#clients.push(client);
    return client;
  }

  async pool(target: Target, size: number): Promise<Client[]> {
    const clients = await connectPool(target, size);
    this.#clients.push(...clients);
    return clients;
  }

  /** How many rows MySQL fetches from the table during `work`. A point read that reaches MySQL fetches one. */
  async rowsFetched(table: string, work: () => Promise<unknown>): Promise<number> {
    const soFar = async (): Promise<number> => {
      const [row] = await this.stack.sql(
        `SELECT count_fetch AS fetched FROM performance_schema.table_io_waits_summary_by_table
          WHERE object_schema = DATABASE() AND object_name = ?`,
        [table],
      );
      return Number(row?.fetched ?? 0);
    };
    const before = await soFar();
    await work();
    return (await soFar()) - before;
  }

  /** Runs each of these point reads of `table` once, and counts the hits. */
  async hits(pool: readonly Client[], table: string, reads: readonly string[]): Promise<number> {
    return reads.length - (await this.rowsFetched(table, () => runAll(pool, reads)));
  }

  /** Repeats the statements until they all hit in one pass. Their shapes are then known to be cached. */
  async warm(pool: readonly Client[], table: string, statements: readonly string[]): Promise<void> {
    const allHit = async (): Promise<boolean> => (await this.rowsFetched(table, () => runAll(pool, statements))) === 0;
    if (!(await comesTrue(WARM_UP_MS, allHit))) throw new Error(`The reads of ${table} never all hit.`);
  }

  async close(): Promise<void> {
    for (const client of this.#clients) client.close();
    await Promise.all(this.#relays.map((relay) => relay.kill()));
    await this.stack.stop();
  }
}

export interface ListenerEvent {
  readonly name: string;
  readonly title: string;
  readonly schema: string;
  readonly play: (scene: ListenerScene) => Promise<Claim[]>;
}

export function listenerRow({ name, title, schema, play }: ListenerEvent): Row {
  return {
    name,
    title,
    async run(mysql) {
      const stack = await startStack(mysql, { schema, caches: [] });
      const scene = new ListenerScene(mysql, stack);
      try {
        await stack.sql(`CREATE USER IF NOT EXISTS ${USER};
          GRANT ALL ON ${stack.name}.* TO ${USER};
          GRANT SHOW VIEW, TRIGGER ON ${stack.name}.* TO ${stack.name}`);
        if ((await scene.rowsFetched("beacon", () => stack.sql("SELECT id FROM beacon WHERE id = 1"))) !== 1)
          throw new Error("MySQL does not count the rows that it fetches, so every read would pass for a hit.");
        return { claims: await play(scene) };
      } catch (error) {
        console.log(stack.diagnostics().slice(-3000));
        throw error;
      } finally {
        await scene.close();
      }
    },
  };
}
