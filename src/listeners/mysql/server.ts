import { createServer, type Server, type Socket } from "node:net";
import type { SqlConfig } from "../../config/config.ts";
import type { MysqlLogin } from "../../drivers/mysql/connect-options.ts";
import type { Clock } from "../../runtime/clock.ts";
import type { Log } from "../../runtime/log.ts";
import type { Metrics } from "../../runtime/metrics.ts";
import { DRAIN_MS, listen, SOCKET_OPTIONS } from "../listen.ts";
import type { AllowanceParts } from "./allowance.ts";
import { Connection, type ConnectionParts } from "./connection.ts";
import type { BeginLogin } from "./conversation.ts";
import { Leg } from "./leg.ts";
import { ListenerCertificate } from "./login/certificate.ts";
import { PasswordKey } from "./login/password-key.ts";
import { UserList } from "./login/users.ts";
import { frame } from "./packets.ts";
import { Refusal } from "./refusal.ts";
import { Upstream } from "./upstream.ts";

export interface MysqlListenerParts extends AllowanceParts {
  readonly config: Pick<SqlConfig, "listen" | "tls" | "users" | "lendCertificateTo" | "maxConnections">;
  readonly mysql: MysqlLogin;
  readonly isLocal: ConnectionParts["isLocal"];
  readonly beginLogin: BeginLogin;
  readonly metrics: Pick<Metrics, "sqlConnections" | "sqlRefusedLogins">;
  readonly clock: Clock;
  readonly log: Log;
}

/** Stands in for MySQL before unchanged clients, and gives each a connection of its own to the real one. */
export class MysqlListener {
  readonly #parts: MysqlListenerParts;
  readonly #connectionParts: ConnectionParts;
  readonly #server: Server;
  /** Each with the promise of its end. */
  readonly #connections = new Map<Connection, Promise<void>>();

  constructor(parts: MysqlListenerParts) {
    const { config, mysql, isLocal, beginLogin, budget, pacer, metrics, clock, log } = parts;
    this.#parts = parts;
    this.#connectionParts = {
      upstream: new Upstream(mysql, clock),
      certificate: new ListenerCertificate(config.tls, clock),
      users: config.users && new UserList("sql.users", config.users),
      borrowers: new UserList("sql.lendCertificateTo", config.lendCertificateTo ?? []),
      isLocal,
      key: new PasswordKey(),
      beginLogin,
      budget,
      pacer,
      metrics,
      clock,
      log,
    };
    this.#server = createServer(SOCKET_OPTIONS, (socket) => this.#accept(socket));
  }

  /** New connections get this certificate. */
  renew({ tls }: Pick<SqlConfig, "tls">): void {
    this.#connectionParts.certificate.renew(tls);
  }

  /** Gives the host and port that it listens on. */
  listen(): Promise<string> {
    return listen(this.#server, this.#parts.config.listen, this.#parts.pacer);
  }

  /** Lets the commands in hand and the open transactions finish, for a limited time, and takes no more. */
  async close(): Promise<void> {
    this.#server.close();
    for (const connection of this.#connections.keys()) connection.drain();
    await this.#parts.clock.pauseFor(Promise.all(this.#connections.values()), DRAIN_MS);
    for (const connection of this.#connections.keys()) connection.destroy();
    await Promise.all(this.#connections.values());
  }

  #accept(socket: Socket): void {
    const { config, metrics, clock } = this.#parts;
    const client = new Leg(socket, clock);
    if (this.#connections.size >= config.maxConnections) {
      const refusal = new Refusal("too-many", "Too many connections. Close some, or raise sql.maxConnections.");
      metrics.sqlRefusedLogins.inc({ reason: refusal.reason });
      client.write(frame(refusal.payload({ isGreeted: false }), 0));
      client.close();
      return;
    }
    const connection = new Connection(client, this.#connectionParts);
    metrics.sqlConnections.inc();
    const ended = connection.run().then(() => {
      this.#connections.delete(connection);
      metrics.sqlConnections.dec();
    });
    this.#connections.set(connection, ended);
  }
}
