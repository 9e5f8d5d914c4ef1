import { once } from "node:events";
import { type Connection, createConnection } from "mysql2";
import { LOOPBACK } from "../../../test/support/servers/free-port.ts";
import { range, seconds } from "../../measure.ts";
import { type Target, USER } from "../../sql/sysbench.ts";

/** One connection of an application. It keeps no rows, so a large reply costs it no memory. */
export class Client {
  readonly #connection: Connection;

  private constructor(connection: Connection) {
    this.#connection = connection;
  }

  static async connect({ port, database }: Target): Promise<Client> {
    const connection = createConnection({ host: LOOPBACK, port, user: USER, database });
    // Rows end connections on purpose, and a statement that fails reports its own error.
    connection.on("error", () => {});
    await once(connection, "connect");
    return new Client(connection);
  }

  /** Gives the number of rows in the reply. A statement that is sent during another waits for its turn. */
  run(sql: string, onFirstRow?: () => void): Promise<number> {
    return new Promise((resolve, reject) => {
      let rows = 0;
      this.#connection.once("error", reject).setMaxListeners(0);
      this.#connection
        .query(sql)
        .on("result", () => rows++ === 0 && onFirstRow?.())
        .on("error", reject)
        .on("end", () => {
          this.#connection.off("error", reject);
          resolve(rows);
        });
    });
  }

  async timeMs(sql: string): Promise<number> {
    return 1000 * (await seconds(() => this.run(sql)));
  }

  /** Resolves at the reply's first row, after which the client reads nothing until `resume` is called. */
  stallIn(sql: string): Promise<{ resume: () => Promise<unknown> }> {
    return new Promise((resolve, reject) => {
      const reply: Promise<unknown> = this.run(sql, () => {
        this.#connection.pause();
        resolve({
          resume: () => {
            this.#connection.resume();
            return reply;
          },
        });
      });
      reply.catch(reject);
    });
  }

  close(): void {
    this.#connection.destroy();
  }
}

export function connectPool(target: Target, size: number): Promise<Client[]> {
  return Promise.all(range(size).map(() => Client.connect(target)));
}

/** Runs each statement once, in order, on whichever client is free. */
export async function runAll(pool: readonly Client[], statements: readonly string[]): Promise<void> {
  const unsent = statements.values();
  await Promise.all(
    pool.map(async (client) => {
      for (const sql of unsent) await client.run(sql);
    }),
  );
}
