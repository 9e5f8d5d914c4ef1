import { ACCOUNTS, TELLER } from "./database.ts";
import { shuffled } from "./shuffled.ts";
import { SqlConnection, type SqlConnectionParts, type Statement } from "./sql-connection.ts";
import type { Random } from "./workload.ts";

const TRANSFERS_PER_CONNECTION = 20;
/** So large that two errors in one sum hardly ever cancel out. */
const MOST_AMOUNT = 10_000;

interface Transfer {
  readonly from: number;
  readonly to: number;
  readonly amount: number;
}

/** Moves money between accounts. No transfer changes the sum, so it does not matter whether one that failed was committed. */
export class Transfers {
  readonly counts = { direct: 0, throughListener: 0 };
  readonly #parts: SqlConnectionParts;
  readonly #random: Random;
  #teller: SqlConnection | undefined;

  constructor(parts: SqlConnectionParts, random: Random) {
    this.#parts = parts;
    this.#random = random;
  }

  async directly(): Promise<void> {
    const { from, to, amount } = this.#draw();
    const sql = `UPDATE app.account SET balance = balance + IF(id = ${to}, ${amount}, -${amount}) WHERE id IN (${from}, ${to})`;
    try {
      await this.#parts.database.primary.sql(sql);
      this.counts.direct++;
    } catch {
      // A fault has taken MySQL down.
    }
  }

  /** One call at a time. */
  async throughListener(): Promise<void> {
    const { from, to, amount } = this.#draw();
    const teller = await this.#openTeller();
    const updates = [this.#updateOf(from, -amount), this.#updateOf(to, amount)];
    // Both kinds of transfer lock the lower id first, and so never deadlock.
    if (from > to) updates.reverse();
    if (await teller.runAll([{ sql: "BEGIN" }, ...updates, { sql: "COMMIT" }])) this.counts.throughListener++;
    // A COMMIT whose connection broke may still run, and must not do so while the writers count as paused.
    else await this.#parts.database.waitUntilGone(TELLER);
  }

  close(): void {
    this.#teller?.close();
  }

  async #openTeller(): Promise<SqlConnection> {
    if (this.#teller?.leadsToPrimary && this.#random(TRANSFERS_PER_CONNECTION) > 0) return this.#teller;
    this.close();
    this.#teller = await SqlConnection.open(this.#parts, this.#random(this.#parts.fleet.processes.length), TELLER);
    return this.#teller;
  }

  #draw(): Transfer {
    const [from = 0, to = 0] = shuffled(ACCOUNTS, this.#random);
    return { from, to, amount: 1 + this.#random(MOST_AMOUNT) };
  }

  #updateOf(account: number, change: number): Statement {
    return this.#random(2) === 0
      ? { sql: `UPDATE account SET balance = balance + ${change} WHERE id = ${account}` }
      : { sql: "UPDATE account SET balance = balance + ? WHERE id = ?", values: [change, account] };
  }
}
