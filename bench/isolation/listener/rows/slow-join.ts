import { equals, reported } from "../../../claim.ts";
import { figure, seconds } from "../../../measure.ts";
import { insertRows } from "../../tables.ts";
import type { Client } from "../client.ts";
import { type ListenerScene, listenerRow } from "../scene.ts";

const CLIENTS = 10;
const JOIN_SECONDS = 0.9;
const ROWS = 10_000;
const TRIAL_ROWS = 200;

/** Its time grows with `leftRows`. Each `remainder` makes another statement of the same shape and cost. */
const join = (leftRows: number, remainder: number): string =>
  `SELECT COUNT(*) FROM number a JOIN number b ON (a.n + b.n) % 97 = ${remainder} WHERE a.id <= ${leftRows}`;

/** The number of rows with which the join takes JOIN_SECONDS on this machine. */
async function calibrate({ stack }: ListenerScene): Promise<number> {
  const trial = (): Promise<number> => seconds(() => stack.sql(join(TRIAL_ROWS, 0)));
  const quickest = Math.min(await trial(), await trial(), await trial());
  return Math.min(ROWS, Math.round((TRIAL_ROWS * JOIN_SECONDS) / quickest));
}

export const slowJoin = listenerRow({
  name: "listener-slow-join",
  title: "Ten clients send one 0.9 s join, to one process and then to two",
  schema: `CREATE TABLE number (id INT PRIMARY KEY, n INT NOT NULL); ${insertRows("number", ROWS, "id, id")}`,
  async play(scene) {
    const { stack } = scene;
    const leftRows = await calibrate(scene);
    let remainder = 0;
    const newJoin = (): string => join(leftRows, remainder++);
    const aloneSeconds = await seconds(() => stack.sql(newJoin()));

    // The relay counts the statements that reach MySQL.
    const startAcquainted = async (): Promise<Client[]> => {
      const pool = await scene.pool(await scene.start({ mysql: { url: stack.mysqlUrl() } }), CLIENTS);
      await scene.warm(pool, "number", [newJoin()]);
      return pool;
    };
    const runsFor = async (clients: readonly Client[]): Promise<string> => {
      const sql = newJoin();
      const runs = (): number => stack.relay.count(/^SELECT COUNT\(\*\) FROM number a JOIN/);
      const before = runs();
      await Promise.all(clients.map((client) => client.run(sql)));
      return String(runs() - before);
    };

    const first = await startAcquainted();
    const inOne = await runsFor(first);
    const second = await startAcquainted();
    const inTwo = await runsFor([...first.slice(CLIENTS / 2), ...second.slice(CLIENTS / 2)]);
    return [
      equals("times that MySQL ran it, for one process", inOne, "1"),
      equals("times that MySQL ran it, for two", inTwo, "1"),
      reported("its time alone", `${figure(aloneSeconds)} s`),
    ];
  },
});
