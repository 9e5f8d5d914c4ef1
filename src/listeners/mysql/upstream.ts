import { constants } from "node:crypto";
import { connect } from "node:net";
import { type ConnectionOptions, connect as connectTls, createSecureContext } from "node:tls";
import { clientTls, serverNameOf } from "../../drivers/address.ts";
import type { MysqlLogin } from "../../drivers/mysql/connect-options.ts";
import { logInAndQuit } from "../../drivers/mysql/log-in-and-quit.ts";
import type { Clock } from "../../runtime/clock.ts";
import { Leg } from "./leg.ts";
import { MYSQL_WAIT_MS } from "./login/login-leg.ts";

/**
 * Without `mysql.tls` nothing says whom to trust, so TLS only encrypts, as for a stock client with its defaults. The
 * alternative is plain text, so even the TLS 1.0 and 1.1 of an old MySQL 5.7 are better than none.
 */
function unverifiedTls(): ConnectionOptions {
  const secureContext = createSecureContext({
    minVersion: "TLSv1",
    ciphers: "HIGH:!aNULL:@SECLEVEL=0",
    secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT,
  });
  return { secureContext, rejectUnauthorized: false };
}

/** The MySQL to which the listener relays. */
export class Upstream {
  readonly #config: MysqlLogin;
  readonly #clock: Clock;
  #unverifiedTls: ConnectionOptions | undefined;

  constructor(config: MysqlLogin, clock: Clock) {
    // On a socket MySQL could take every client for the operating-system user that runs cachetail.
    this.#config = { ...config, socket: undefined };
    this.#clock = clock;
  }

  /** Whether every connection must have TLS, whatever its client has. */
  get requiresTls(): boolean {
    return this.#config.tls !== undefined;
  }

  connect(): Leg {
    const { host, port } = this.#config;
    return new Leg(connect({ host, port, noDelay: true, keepAlive: true, keepAliveInitialDelay: 10_000 }), this.#clock);
  }

  /** Resolves once TLS is set up. With `mysql.tls`, MySQL's certificate has then been verified. */
  secure(leg: Leg, showsCertificate: boolean): Promise<void> {
    const { host } = this.#config;
    const options = { ...this.#tlsOptions(showsCertificate), host, servername: serverNameOf(host) };
    return new Promise((resolve, reject) => {
      const secured = leg.secure((socket) => connectTls({ ...options, socket }));
      secured.once("secureConnect", resolve);
      secured.once("close", () => reject(leg.error ?? new Error("MySQL closed the connection.")));
    });
  }

  /** Answers a greeting that no client will, by logging in with cachetail's own account and leaving. */
  async finishHandshake(leg: Leg, greeting: Buffer): Promise<void> {
    if (leg.hasEnded) return;
    const socket = leg.release();
    socket.unshift(greeting);
    await this.#clock.pauseFor(logInAndQuit(this.#config, socket), MYSQL_WAIT_MS);
    leg.destroy();
  }

  #tlsOptions(showsCertificate: boolean): ConnectionOptions {
    const { host, tls } = this.#config;
    if (!tls) {
      this.#unverifiedTls ??= unverifiedTls();
      return this.#unverifiedTls;
    }
    const { cert, key, ...trust } = clientTls(tls, host);
    return { ...trust, ...(showsCertificate && { cert, key }), rejectUnauthorized: true };
  }
}
