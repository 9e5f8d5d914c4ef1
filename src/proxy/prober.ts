import type { MysqlConfig } from "../config/config.ts";
import { type Identity, Session, sameRun } from "../mysql/session.ts";
import { type Head, readHead } from "../source/head.ts";

const PROBE_TIMEOUT_MS = 3000;

/** Asks MySQL for its head, on a connection of its own, so that busy fills cannot hold it up. */
export class Prober {
  readonly #config: MysqlConfig;
  readonly #onConnect: (identity: Identity) => void;
  #session: Session | undefined;

  constructor(config: MysqlConfig, onConnect: (identity: Identity) => void) {
    this.#config = config;
    this.#onConnect = onConnect;
  }

  /** `expected` is the tailer's server. A connection to another, or to a read-only one, may be left over from a failover. */
  async probe(expected: Identity | undefined): Promise<Head> {
    if (!this.#session || this.#session.closed) {
      this.#session = await Session.open(this.#config, PROBE_TIMEOUT_MS);
      this.#onConnect(this.#session.identity);
    }
    const head = await readHead(this.#session);
    if (!head.writable || (expected && !sameRun(expected, head.server))) this.close();
    return head;
  }

  close(): void {
    this.#session?.close();
  }
}
