import { expect } from "vitest";
import { Com, Status } from "../../../src/listeners/mysql/protocol.ts";
import { command, type RawLogin } from "../raw-mysql-client.ts";
import { type WireReply, type WireSession, wireSession } from "./wire-session.ts";

export type Value = number | string | null;

const Type = { longLong: 8, string: 253 } as const;
/** A wait for a lock that ran out, of a row or of a table. */
const LOCK_WAIT_TIMEOUT = 1205;

export interface Twins {
  readonly listenerPort: number;
  readonly twinPort: number;
  /** All that was sent so far, by any session. */
  readonly history: string[];
  /** How many SELECTs were sent. */
  selects: number;
  /** How many of them were in a transaction, and how many of those were hits. */
  readonly inTransactions: { selects: number; hits: number };
  readonly countHits: () => number;
}

interface Prepared {
  readonly ids: readonly number[];
  /** A client sends the parameters' types only when they differ from the last ones. */
  types?: string;
}

/** One session through the listener and one on the twin. Each command goes to both, and the replies must be the same. */
export class TwinSession {
  isInTransaction = false;
  hasFailed = false;
  readonly #name: string;
  readonly #twins: Twins;
  readonly #sides: readonly WireSession[];
  readonly #prepared = new Map<string, Prepared>();

  private constructor(name: string, twins: Twins, sides: readonly WireSession[]) {
    this.#name = name;
    this.#twins = twins;
    this.#sides = sides;
  }

  static async open(name: string, twins: Twins, login: RawLogin & { capabilities: number }): Promise<TwinSession> {
    twins.history.push(`${name}: logs in with ${JSON.stringify(login)}`);
    const sides = [twins.listenerPort, twins.twinPort].map((port) => wireSession(port, login));
    return new TwinSession(name, twins, await Promise.all(sides));
  }

  async query(sql: string): Promise<void> {
    await this.#both(sql, () => command(Com.query, sql));
  }

  /** Prepares the statement, unless this session already has. */
  async execute(sql: string, values: readonly Value[]): Promise<void> {
    const prepared = this.#prepared.get(sql) ?? (await this.#prepare(sql));
    if (!prepared) return;
    const types = values.flatMap((value) => [typeof value === "number" ? Type.longLong : Type.string, 0]);
    const nulls = values.reduce<number>((bits, value, at) => bits | (value === null ? 1 << at : 0), 0);
    const binding = prepared.types === types.join() ? [0] : [1, ...types];
    const params = values.length > 0 ? [[nulls], binding, ...values.map(binaryOf)] : [];
    const [reply] = await this.#both(`${sql} with ${JSON.stringify(values)}`, (side) =>
      command(Com.stmtExecute, idOf(prepared, side), [0, 1, 0, 0, 0], ...params),
    );
    prepared.types = reply?.error ? undefined : types.join();
  }

  async closePrepared(sql: string): Promise<void> {
    const prepared = this.#prepared.get(sql);
    if (prepared) await this.#both(`closes ${sql}`, (side) => command(Com.stmtClose, idOf(prepared, side)));
    this.#prepared.delete(sql);
  }

  async send(name: "initDb" | "ping" | "resetConnection", argument = ""): Promise<void> {
    await this.#both(`${name} ${argument}`, () => command(Com[name], argument));
    if (name === "resetConnection") this.#prepared.clear();
  }

  async quit(): Promise<void> {
    this.#twins.history.push(`${this.#name}: quits`);
    await Promise.all(this.#sides.map((side) => side.quit()));
  }

  async #prepare(sql: string): Promise<Prepared | undefined> {
    const replies = await this.#both(`prepares ${sql}`, () => command(Com.stmtPrepare, sql));
    const ids = replies.flatMap(({ statementId }) => statementId ?? []);
    if (ids.length > 0) this.#prepared.set(sql, { ids });
    return this.#prepared.get(sql);
  }

  async #both(what: string, payloadFor: (side: number) => Buffer): Promise<WireReply[]> {
    const { history, inTransactions, countHits } = this.#twins;
    history.push(`${this.#name}: ${what}`);
    const isSelect = /^SELECT .* FROM /.test(what);
    const hitsBefore = countHits();
    const replies = await Promise.all(this.#sides.map((session, side) => session.ask(payloadFor(side))));
    const [listener, twin] = replies;
    const context = `after ${history.length} commands, the last of which were:\n${history
      .filter((line, at) => at > history.length - 8 || line.startsWith(this.#name))
      .slice(-30)
      .join("\n")}\n`;
    expect(listener?.packets, context).toEqual(twin?.packets);
    expect(twin?.error, `The sessions waited for each other ${context}`).not.toBe(LOCK_WAIT_TIMEOUT);
    if (twin?.packets.length) this.hasFailed = twin.error !== undefined;
    // A statement that fails may still have begun a transaction.
    if (twin?.error) this.isInTransaction = true;
    else if (twin?.status !== undefined) this.isInTransaction = (twin.status & Status.inTransaction) !== 0;
    if (isSelect) this.#twins.selects++;
    if (isSelect && this.isInTransaction && !this.hasFailed) {
      inTransactions.selects++;
      inTransactions.hits += countHits() - hitsBefore;
    }
    return replies;
  }
}

function idOf({ ids }: Prepared, side: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32LE(ids[side] ?? 0);
  return bytes;
}

function binaryOf(value: Value): Buffer {
  if (value === null) return Buffer.alloc(0);
  if (typeof value === "string") return Buffer.concat([Buffer.of(Buffer.byteLength(value)), Buffer.from(value)]);
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64LE(BigInt(value));
  return bytes;
}
