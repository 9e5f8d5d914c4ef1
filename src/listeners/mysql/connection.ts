import type { Log } from "../../runtime/log.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import { messageOf } from "../../runtime/problem.ts";
import type { AllowanceParts } from "./allowance.ts";
import type { Leg } from "./leg.ts";
import { Handshake, type HandshakeParts } from "./login/handshake.ts";
import { Relay } from "./relay.ts";

export interface ConnectionParts extends HandshakeParts, AllowanceParts {
  readonly metrics: Pick<Metrics, "sqlRefusedLogins">;
  readonly log: Log;
}

/** One client and its own connection to MySQL: a login, its commands, and the same again after each change of user. */
export class Connection {
  readonly #client: Leg;
  readonly #mysql: Leg;
  readonly #parts: ConnectionParts;
  /** Undefined during a login. */
  #relay: Relay | undefined;
  #isDraining = false;

  constructor(client: Leg, parts: ConnectionParts) {
    this.#client = client;
    this.#mysql = parts.upstream.connect();
    this.#parts = parts;
  }

  /** Resolves when both legs are closed. It never rejects. */
  async run(): Promise<void> {
    try {
      await this.#serve();
      await Promise.all([this.#client.sent(), this.#mysql.sent()]);
    } catch (error) {
      this.#parts.log.error("a connection to the MySQL listener failed, and is closed", { error: messageOf(error) });
      this.destroy();
    }
  }

  /** Lets a command in hand and an open transaction finish, and then closes. */
  drain(): void {
    this.#isDraining = true;
    if (this.#relay) this.#relay.drain();
    else this.#client.close();
  }

  destroy(): void {
    this.#mysql.destroy();
    this.#client.destroy();
  }

  async #serve(): Promise<void> {
    const { metrics, log } = this.#parts;
    const handshake = new Handshake(this.#client, this.#mysql, this.#parts);
    let outcome = await handshake.logIn();
    while (outcome.kind === "accepted") {
      this.#relay = new Relay(this.#client, this.#mysql, outcome.login, this.#parts);
      const end = await this.#relay.run(outcome.begin);
      if (end.kind === "closed") return;
      this.#relay = undefined;
      // A change of user ends the transaction for which the connection was kept.
      if (this.#isDraining) this.#client.close();
      outcome = await handshake.changeUser(end.payload);
    }
    const { reason, cause } = outcome;
    metrics.sqlRefusedLogins.inc({ reason });
    if (cause !== undefined) log.warn("a login to the MySQL listener failed", { reason, error: messageOf(cause) });
  }
}
