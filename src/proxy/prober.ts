import type { Config, MysqlConfig } from "../config/config.ts";
import { type Identity, Session, sameRun } from "../mysql/session.ts";
import type { Source } from "../source/feed.ts";
import type { Head } from "../source/head.ts";
import { sourceOf } from "../source/source.ts";

const PROBE_TIMEOUT_MS = 3000;

/** Asks the source for its head, on a connection of its own, so that busy fills cannot hold it up. */
export class Prober {
  readonly #config: MysqlConfig;
  readonly #source: Promise<Source>;
  readonly #onConnect: (identity: Identity) => void;
  #session: Session | undefined;

  constructor(config: Config, onConnect: (identity: Identity) => void) {
    this.#config = config.mysql;
    this.#source = sourceOf(config);
    this.#onConnect = onConnect;
  }

  /** `expected` is the tailer's server. A connection to another, or to a read-only one, may be left over from a failover. */
  async probe(expected: Identity | undefined): Promise<Head> {
    if (!this.#session || this.#session.closed) {
      this.#session = await Session.open(this.#config, PROBE_TIMEOUT_MS);
      this.#onConnect(this.#session.identity);
    }
    const head = await (await this.#source).head(this.#session);
    if (!head.writable || (expected && !sameRun(expected, head.server))) this.#session.close();
    return head;
  }

  close(): void {
    this.#session?.close();
    void this.#source.then((source) => source.close());
  }
}
