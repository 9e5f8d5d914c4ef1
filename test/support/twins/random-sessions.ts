import { Capability } from "../../../src/listeners/mysql/protocol.ts";
import { BASIC_CAPABILITIES } from "../raw-mysql-client.ts";
import { flavorSpec } from "../servers/mysql-flavors.ts";
import {
  BACK_TO_USUAL_DEFAULTS,
  DDL,
  FRAMES,
  LOOKS_BACK,
  oneOf,
  type Random,
  ROUTINES,
  randomRead,
  randomWrite,
  SERVER_DEFAULTS,
  SETS,
  type Statement,
  TEMPORARY_TABLES,
  TRANSACTION_CONTROL,
  textOf,
  VARIABLE_READS,
} from "./statements.ts";
import { TwinSession, type Twins } from "./twin-session.ts";

const TRACKING = BASIC_CAPABILITIES | Capability.sessionTrack;

export interface Scene {
  readonly twins: Twins;
  readonly random: Random;
  readonly databases: readonly [string, string];
  /** The owner may do anything in both databases. The guest's grants come and go. */
  readonly users: { readonly owner: string; readonly guest: string };
  /** Runs a statement on both servers, past the listener, and waits for the tailer. */
  readonly writeOutside: (sql: string) => Promise<void>;
  /** Does the work while the tailer sees nothing of it. */
  readonly unseen: (work: () => Promise<void>) => Promise<void>;
}

interface Client {
  readonly name: string;
  readonly user: string;
  readonly capabilities: number;
  session: TwinSession;
  /** Whether its open transaction may hold locks on rows. */
  hasLocks: boolean;
  /** Whether even its plain reads may lock rows. */
  isSerializable: boolean;
  /** What ends the frame that it is in. */
  afterReads: readonly string[];
}

/**
 * Sessions that take random steps in turn. One command runs at a time, so none may wait for another's lock: before a
 * statement that would, the transactions in its way are ended.
 */
export class RandomSessions {
  readonly #scene: Scene;
  readonly #clients: Client[] = [];

  constructor(scene: Scene) {
    this.#scene = scene;
  }

  async run(steps: number): Promise<void> {
    const { random, users } = this.#scene;
    const framings = [BASIC_CAPABILITIES, TRACKING, TRACKING | Capability.deprecateEof];
    const logins = [
      ...framings.map((flags) => [users.owner, flags] as const),
      [users.guest, BASIC_CAPABILITIES] as const,
    ];
    for (const [user, capabilities] of [...logins, [users.guest, BASIC_CAPABILITIES] as const])
      this.#clients.push(await this.#connect(`client ${this.#clients.length + 1}`, user, capabilities));

    for (let step = 0; step < steps; step++) {
      const client = oneOf(random, this.#clients);
      const kinds = this.#stepsOf(client);
      let drawn = random(kinds.reduce((sum, [weight]) => sum + weight, 0));
      const [, take] = kinds.find(([weight]) => (drawn -= weight) < 0) ?? [];
      await take?.();
    }
  }

  #stepsOf(client: Client): [weight: number, take: () => Promise<unknown>][] {
    const { random, databases, writeOutside, unseen } = this.#scene;
    const { session } = client;
    return [
      [4000, () => this.#read(client)],
      [100, () => this.#readAndLookBack(client)],
      [60, () => this.#write(client)],
      [40, () => this.#controlTransaction(client)],
      [session.isInTransaction ? 0 : 500, () => this.#beginFrame(client)],
      [session.isInTransaction ? 600 : 10, () => this.#endTransaction(client)],
      [30, () => session.query(oneOf(random, VARIABLE_READS))],
      [20, () => this.#lookBack(client)],
      [3, () => this.#alone(() => this.#deadlock(client))],
      [15, () => session.query(oneOf(random, SETS))],
      [120, () => this.#startAfresh(client)],
      [10, () => session.send("ping")],
      [3, () => session.send("initDb", oneOf(random, databases))],
      [3, () => session.query(`USE ${oneOf(random, databases)}`)],
      [3, () => session.query(oneOf(random, TEMPORARY_TABLES))],
      [4, () => this.#alone(() => session.query(oneOf(random, DDL)))],
      [3, () => session.query(oneOf(random, ROUTINES))],
      [8, () => this.#startUnderOtherDefaults(client)],
      [2, () => this.#alone(() => this.#writeUnlogged())],
      [2, () => this.#alone(() => this.#readUnderTableLock(client))],
      [2, () => this.#alone(() => session.query(`${textOf(randomWrite(random))}; ${textOf(randomRead(random))}`))],
      [2, () => this.#alone(() => this.#changeGrant())],
      [4, () => this.#alone(() => writeOutside(`UPDATE ${databases[0]}.post SET score = ${random(5)} WHERE id = 2`))],
      [4, () => unseen(() => this.#writeAndReadElsewhere(client))],
    ];
  }

  async #connect(name: string, user: string, capabilities: number): Promise<Client> {
    const session = await TwinSession.open(name, this.#scene.twins, { user, capabilities });
    await session.send("initDb", this.#scene.databases[0]);
    return { name, user, capabilities, session, hasLocks: false, isSerializable: false, afterReads: [] };
  }

  async #startAfresh(client: Client): Promise<void> {
    if (this.#scene.random(2) === 0) {
      await client.session.send("resetConnection");
      await client.session.send("initDb", this.#scene.databases[0]);
      client.isSerializable = false;
      return;
    }
    // A server may close the connection before it has rolled the transaction back.
    await client.session.query("ROLLBACK");
    await client.session.quit();
    Object.assign(client, await this.#connect(client.name, client.user, client.capabilities));
  }

  async #startUnderOtherDefaults(client: Client): Promise<void> {
    await this.#asRoot(`SET GLOBAL ${oneOf(this.#scene.random, SERVER_DEFAULTS)}`);
    await this.#startAfresh(client);
    await this.#asRoot(...BACK_TO_USUAL_DEFAULTS);
  }

  #writeUnlogged(): Promise<void> {
    const { random, databases } = this.#scene;
    return this.#asRoot(`USE ${databases[0]}`, "SET sql_log_bin = 0", textOf(randomWrite(random)));
  }

  async #asRoot(...statements: string[]): Promise<void> {
    const root = await TwinSession.open("root", this.#scene.twins, { user: "root", capabilities: BASIC_CAPABILITIES });
    for (const sql of statements) await root.query(sql);
    await root.quit();
  }

  async #send({ session }: Client, statement: Statement): Promise<void> {
    const { random } = this.#scene;
    const [sql, ...values] = statement;
    if (random(3) > 0) return session.query(textOf(statement));
    await session.execute(sql, values);
    if (random(4) === 0) await session.closePrepared(sql);
  }

  /** Gives the statement's text. */
  async #read(client: Client): Promise<string> {
    if (client.isSerializable) await this.#takeLocks(client);
    const statement = randomRead(this.#scene.random);
    await this.#send(client, statement);
    return statement[0];
  }

  async #readAndLookBack(client: Client): Promise<void> {
    const sql = await this.#read(client);
    // MySQL 5.7 counts no row for an aggregate of nothing, although it gives one.
    await this.#lookBack(client, !(flavorSpec().flavor === "5.7" && sql.startsWith("SELECT COUNT")));
  }

  async #lookBack(client: Client, followsRead = false): Promise<void> {
    const question = oneOf(this.#scene.random, LOOKS_BACK);
    // MySQL promises that count only for the statement that directly follows a result.
    if ((followsRead && !client.session.hasFailed) || !question.includes("FOUND_ROWS"))
      await client.session.query(question);
  }

  async #write(client: Client): Promise<void> {
    await this.#takeLocks(client);
    await this.#send(client, randomWrite(this.#scene.random));
  }

  async #writeAndReadElsewhere(writer: Client): Promise<void> {
    await this.#write(writer);
    await writer.session.query("COMMIT");
    for (let reads = 0; reads < 4; reads++) await this.#read(oneOf(this.#scene.random, this.#clients));
  }

  async #readUnderTableLock(client: Client): Promise<void> {
    await client.session.query("LOCK TABLES author READ");
    for (let reads = 0; reads < 3; reads++) await this.#read(client);
    await client.session.query("UNLOCK TABLES");
  }

  async #controlTransaction(client: Client): Promise<void> {
    const sql = oneOf(this.#scene.random, TRANSACTION_CONTROL);
    client.isSerializable ||= sql.includes("SERIALIZABLE");
    await client.session.query(sql);
  }

  async #endTransaction(client: Client): Promise<void> {
    await client.session.query(oneOf(this.#scene.random, ["COMMIT", "COMMIT", "ROLLBACK"]));
    // With `completion_type`, those begin another transaction.
    if (client.session.isInTransaction) await client.session.query("COMMIT AND NO CHAIN");
    client.hasLocks = false;
    for (const sql of client.afterReads) await client.session.query(sql);
    if (client.session.isInTransaction) await client.session.query("COMMIT AND NO CHAIN");
    client.afterReads = [];
  }

  async #beginFrame(client: Client): Promise<void> {
    const [before, after] = oneOf(this.#scene.random, FRAMES);
    for (const sql of before) await client.session.query(sql);
    client.afterReads = after.slice(1);
  }

  /** The client loses a deadlock to root, which has written more. Its next read then has a new snapshot. */
  async #deadlock(client: Client): Promise<void> {
    const { twins, databases } = this.#scene;
    const lock = (id: number) => `SELECT id FROM ${databases[0]}.item WHERE id = ${id} FOR UPDATE`;
    const { session } = client;
    // Under SERIALIZABLE its plain read would hold root up.
    if (client.isSerializable) return;
    for (const sql of ["SET autocommit = 0", "SELECT * FROM author WHERE id = 1", lock(1)]) await session.query(sql);
    if (session.hasFailed) return;
    const root = await TwinSession.open("root", twins, { user: "root", capabilities: BASIC_CAPABILITIES });
    const grow = `INSERT INTO ${databases[0]}.ballast VALUES ${Array(50).fill("(1)").join()}`;
    for (const sql of ["BEGIN", grow, lock(2)]) await root.query(sql);
    await Promise.all([root.query(lock(1)), session.query(lock(2))]);
    for (const sql of [`UPDATE ${databases[0]}.author SET posts = posts + 1`, "COMMIT"]) await root.query(sql);
    await root.quit();
    await session.query("SELECT * FROM author WHERE id = 1");
  }

  async #changeGrant(): Promise<void> {
    const { random, databases, users } = this.#scene;
    const what = oneOf(random, ["*.*", `${databases[0]}.*`, `${databases[0]}.author`, `${databases[0]}.post`]);
    await this.#asRoot(
      `${oneOf(random, [`GRANT SELECT ON ${what} TO`, `REVOKE SELECT ON ${what} FROM`])} ${users.guest}`,
    );
  }

  async #takeLocks(client: Client): Promise<void> {
    for (const other of this.#clients)
      if (other !== client && other.hasLocks && other.session.isInTransaction) await this.#endTransaction(other);
    client.hasLocks = true;
  }

  /** Does the work while no transaction is open, and leaves none open. */
  async #alone(work: () => Promise<void>): Promise<void> {
    const endAll = async (): Promise<void> => {
      for (const client of this.#clients) if (client.session.isInTransaction) await this.#endTransaction(client);
    };
    await endAll();
    await work();
    await endAll();
  }
}
