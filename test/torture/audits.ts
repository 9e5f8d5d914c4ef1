import { setTimeout as sleep } from "node:timers/promises";
import { ACCOUNTS, OPENING_BALANCE, READER } from "./database.ts";
import { WITHOUT_MEMORY } from "./fleet.ts";
import { shuffled } from "./shuffled.ts";
import { SqlConnection, type SqlConnectionParts, type Statement } from "./sql-connection.ts";
import type { BalanceRead, Verdicts } from "./verdicts.ts";
import type { Random } from "./workload.ts";

const WHOLE_SUM = ACCOUNTS.length * OPENING_BALANCE;
const AUDITS_PER_CONNECTION = 60;
const MOST_REST_MS = 150;
/** One read in this many is followed by a pause, in which transfers overtake the transaction's snapshot. */
const PAUSE_EVERY = 12;
const MOST_PAUSE_MS = 40;

/** What a kind of client sends when it connects, and around the reads of each transaction. */
interface Style {
  readonly name: string;
  readonly atLogin: readonly string[];
  readonly before: readonly string[];
  readonly after: readonly string[];
}

const STYLES: readonly Style[] = [
  { name: "BEGIN", atLogin: [], before: ["BEGIN"], after: ["COMMIT"] },
  { name: "autocommit off", atLogin: ["SET autocommit=0"], before: [], after: ["ROLLBACK"] },
  {
    name: "Spring",
    atLogin: [],
    before: ["SET SESSION TRANSACTION READ ONLY", "SET autocommit=0"],
    after: ["COMMIT", "SET autocommit=1", "SET SESSION TRANSACTION READ WRITE"],
  },
];

const BY_KEY = "SELECT balance FROM account WHERE id =";
const BY_JOIN = "SELECT balance FROM card JOIN account ON account.id = card.account_id WHERE card.id =";

/** Adds up all accounts in REPEATABLE READ transactions through the MySQL listener. Any one snapshot has the whole sum. */
export class Audits {
  /** `mixed` counts the transactions that had both hits and reads from MySQL, of those that `couldHit`. */
  readonly counts = { transactions: 0, couldHit: 0, mixed: 0, reads: 0, hits: 0 };
  readonly #connectionParts: SqlConnectionParts;
  readonly #verdicts: Verdicts;
  readonly #random: Random;

  constructor(connectionParts: SqlConnectionParts, verdicts: Verdicts, random: Random) {
    this.#connectionParts = connectionParts;
    this.#verdicts = verdicts;
    this.#random = random;
  }

  async auditOn(process: number, isStopped: () => boolean): Promise<void> {
    const random = this.#random;
    // Taking the styles in turn lets even a short run have all of them, each as text and prepared.
    for (let turn = random(STYLES.length * 2); !isStopped(); turn++) {
      const style = STYLES[turn % STYLES.length] as Style;
      const isPrepared = turn % 2 === 0;
      const connection = await SqlConnection.open(this.#connectionParts, process, READER);
      await connection.runAll(style.atLogin.map((sql) => ({ sql })));
      for (let left = AUDITS_PER_CONNECTION; left > 0 && connection.leadsToPrimary && !isStopped(); left--) {
        await this.#audit(connection, style, isPrepared);
        await sleep(random(MOST_REST_MS));
      }
      connection.close();
      await sleep(50);
    }
  }

  async #audit(connection: SqlConnection, style: Style, isPrepared: boolean): Promise<void> {
    await connection.runAll(style.before.map((sql) => ({ sql })));
    const reads = await this.#readAccounts(connection, isPrepared);
    if (!reads) return;
    const hits = reads.filter(({ isHit }) => isHit).length;
    this.counts.transactions++;
    if (connection.process !== WITHOUT_MEMORY) this.counts.couldHit++;
    this.counts.reads += reads.length;
    this.counts.hits += hits;
    if (hits > 0 && hits < reads.length) this.counts.mixed++;
    const excess = reads.reduce((sum, { balance }) => sum + balance, 0) - WHOLE_SUM;
    if (excess !== 0) {
      const where = { at: performance.now(), process: connection.process, style: style.name, isPrepared };
      this.#verdicts.add({ rule: "P7 snapshot", ...where, excess, reads });
    }
    await connection.runAll(style.after.map((sql) => ({ sql })));
  }

  /** Undefined if the connection broke. */
  async #readAccounts(connection: SqlConnection, isPrepared: boolean): Promise<BalanceRead[] | undefined> {
    const random = this.#random;
    const reads: BalanceRead[] = [];
    for (const account of shuffled(ACCOUNTS, random)) {
      const answer = await connection.run(selectOf(account, isPrepared));
      if (!answer) return undefined;
      reads.push({ account, balance: answer.rows[0]?.balance, isHit: !answer.reachedMysql });
      if (random(PAUSE_EVERY) === 0) await sleep(random(MOST_PAUSE_MS));
    }
    return reads;
  }
}

/** An account is always read the same way, so that its entry is asked for again before the next transfer drops it. */
function selectOf(account: number, isPrepared: boolean): Statement {
  const select = account % 3 === 0 ? BY_JOIN : BY_KEY;
  return isPrepared ? { sql: `${select} ?`, values: [account] } : { sql: `${select} ${account}` };
}
