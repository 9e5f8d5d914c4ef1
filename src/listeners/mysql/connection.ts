import type { Log } from "../../runtime/log.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import { messageOf } from "../../runtime/problem.ts";
import type { AllowanceParts } from "./allowance.ts";
import { Departure, type Urgency } from "./departure.ts";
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
  #departure: Departure | undefined;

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

  /** Closes it if the moment is right, or else after a later command. Call this again as time passes. */
  leave(urgency: Urgency): void {
    this.#departure ??= new Departure(this.#parts.clock);
    this.#departure.urgency = urgency;
    if (this.#relay) this.#relay.leave(this.#departure);
    else if (urgency === "now") this.#client.close();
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
      if (this.#departure?.urgency === "now") this.#client.close();
      outcome = await handshake.changeUser(end.payload);
    }
    const { reason, cause } = outcome;
    metrics.sqlRefusedLogins.inc({ reason });
    if (cause !== undefined) log.warn("a login to the MySQL listener failed", { reason, error: messageOf(cause) });
  }
}
