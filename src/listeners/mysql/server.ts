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

/** A stopping listener looks this often for connections that have become idle. */
const LOOK_EVERY_MS = 100;
/** With no client for this long, the load balancer is taken to send no more. */
const DESERTED_MS = 1000;
/** What is left for the clients that came while the last transactions were ending. */
const LATECOMERS_MS = 2000;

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
  #users: UserList | undefined;
  #lastLeftAt = Number.NEGATIVE_INFINITY;

  constructor(parts: MysqlListenerParts) {
    const { config, mysql, isLocal, beginLogin, budget, pacer, metrics, clock, log } = parts;
    this.#parts = parts;
    this.#connectionParts = {
      upstream: new Upstream(mysql, clock),
      certificate: new ListenerCertificate(config.tls, clock),
      users: () => this.#users,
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
    this.#users = userListOf(config);
    this.#server = createServer(SOCKET_OPTIONS, (socket) => this.#accept(socket));
  }

  /** New logins get this certificate, and are checked against these users. */
  renew(config: Pick<SqlConfig, "tls" | "users">): void {
    this.#connectionParts.certificate.renew(config.tls);
    this.#users = userListOf(config);
  }

  /** Gives the host and port that it listens on. */
  listen(): Promise<string> {
    return listen(this.#server, this.#parts.config.listen, this.#parts.pacer);
  }

  /** Goes on serving, and closes each connection at a moment that its application does not notice. Ends once no client is left. */
  async drain(limitMs: number): Promise<void> {
    const { clock } = this.#parts;
    const isDeserted = (): boolean => this.#connections.size === 0 && clock.now() - this.#lastLeftAt >= DESERTED_MS;
    // The first half gives the load balancer time to notice, or a connection that is closed would only come back.
    for (const urgency of ["unnoticed", "after-transaction"] as const) {
      const deadline = clock.now() + limitMs / 2;
      while (clock.now() < deadline && !isDeserted()) {
        for (const connection of this.#connections.keys()) connection.leave(urgency);
        await clock.pause(LOOK_EVERY_MS);
      }
    }
  }

  /** Lets the commands in hand and the open transactions finish, for a limited time. New clients are served until then. */
  async close(): Promise<void> {
    await this.#closeConnections(DRAIN_MS);
    this.#server.close();
    await this.#closeConnections(LATECOMERS_MS);
  }

  async #closeConnections(limitMs: number): Promise<void> {
    const { clock } = this.#parts;
    const [connections, ended] = [[...this.#connections.keys()], Promise.all(this.#connections.values())];
    const urge = (): void => connections.forEach((connection) => connection.leave("now"));
    const timer = clock.every(LOOK_EVERY_MS, urge);
    urge();
    await clock.pauseFor(ended, limitMs);
    timer.cancel();
    for (const connection of connections) connection.destroy();
    await ended;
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
      this.#lastLeftAt = clock.now();
      metrics.sqlConnections.dec();
    });
    this.#connections.set(connection, ended);
  }
}

function userListOf({ users }: Pick<SqlConfig, "users">): UserList | undefined {
  return users && new UserList("sql.users", users);
}
