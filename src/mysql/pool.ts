import type { MysqlConfig } from "../config/config.ts";
import { type Identity, isRefusal, QueryTimeout, Session, sameRun } from "./session.ts";

export class Overloaded extends Error {}

/** The capped set of read-only connections that fills and bypasses share, with a bounded queue before it. */
export class Pool {
  readonly #config: MysqlConfig;
  readonly #queue = new Set<() => void>();
  readonly #sessions = new Set<Session>();
  #idle: Session[] = [];
  #running = 0;
  #current: Identity | undefined;

  constructor(config: MysqlConfig) {
    this.#config = config;
  }

  /** Says where the address leads now. Connections to any other server are not used again. */
  follow(identity: Identity): void {
    this.#current = identity;
  }

  /** `work` must be safe to repeat: it runs again if a connection that lay idle turns out to be dead. */
  async use<T>(work: (session: Session) => Promise<T>): Promise<T> {
    await this.#takeTurn();
    try {
      const idle = this.#takeIdle();
      if (idle) {
        try {
          return await this.#run(idle, work);
        } catch (error) {
          if (!isLostConnection(error)) throw error;
        }
      }
      return await this.#run(await this.#open(), work);
    } finally {
      const [next] = this.#queue;
      if (next) next();
      else this.#running--;
    }
  }

  close(): void {
    for (const session of this.#sessions) session.close();
    this.#idle = [];
  }

  async #takeTurn(): Promise<void> {
    const { poolSize, queueLimit, queryTimeoutMs } = this.#config;
    if (this.#running < poolSize) {
      this.#running++;
      return;
    }
    if (this.#queue.size >= queueLimit) throw new Overloaded(`${queueLimit} queries are already waiting for MySQL`);
    await new Promise<void>((resolve, reject) => {
      const timer = setTimeout(() => {
        this.#queue.delete(admit);
        reject(new Overloaded(`No connection to MySQL came free in ${queryTimeoutMs} ms`));
      }, queryTimeoutMs);
      const admit = (): void => {
        this.#queue.delete(admit);
        clearTimeout(timer);
        resolve();
      };
      this.#queue.add(admit);
    });
  }

  #takeIdle(): Session | undefined {
    for (let session = this.#idle.pop(); session; session = this.#idle.pop()) {
      if (!session.closed && this.#current && sameRun(session.identity, this.#current)) return session;
      this.#discard(session);
    }
    return undefined;
  }

  async #open(): Promise<Session> {
    const session = await Session.open(this.#config, this.#config.queryTimeoutMs);
    this.follow(session.identity);
    await session.query("SET SESSION TRANSACTION READ ONLY");
    this.#sessions.add(session);
    return session;
  }

  async #run<T>(session: Session, work: (session: Session) => Promise<T>): Promise<T> {
    try {
      return await work(session);
    } finally {
      if (session.closed) this.#discard(session);
      else this.#idle.push(session);
    }
  }

  #discard(session: Session): void {
    session.close();
    this.#sessions.delete(session);
  }
}

/** Thrown by work that finds its connection leads to a server that takes no writes. */
export class NotPrimary extends Error {}

function isLostConnection(error: unknown): boolean {
  if (error instanceof NotPrimary) return true;
  return !(error instanceof QueryTimeout) && !isRefusal(error) && (error as { fatal?: boolean }).fatal === true;
}
