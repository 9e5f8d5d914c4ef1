import { TLSSocket } from "node:tls";
import type { Clock } from "../../../runtime/clock.ts";
import type { BeginLogin, Login } from "../conversation.ts";
import type { Leg } from "../leg.ts";
import { frame, readOk } from "../packets.ts";
import { MalformedPacket } from "../payload.ts";
import { Capability, Com, FirstByte } from "../protocol.ts";
import { Refusal, type RefusalReason } from "../refusal.ts";
import type { Upstream } from "../upstream.ts";
import { Authentication, checkFirstMethod } from "./authentication.ts";
import type { ListenerCertificate } from "./certificate.ts";
import {
  asksForTls,
  type Credentials,
  RESPONSE_HEAD_BYTES,
  type Response,
  readChangeUser,
  readResponse,
} from "./credentials.ts";
import { type Greeting, readGreeting } from "./greeting.ts";
import { ClientLeft, LoginLeg, MAX_LOGIN_PAYLOAD_BYTES, MYSQL_WAIT_MS, tooLarge, unreachable } from "./login-leg.ts";
import type { PasswordKey } from "./password-key.ts";
import { checkTlsNotRequired } from "./tls-requirement.ts";
import type { UserList } from "./users.ts";

/** The capabilities that change nothing once the login is over. */
const LOGIN_ONLY =
  Capability.longPassword |
  Capability.connectWithDb |
  Capability.ignoreSigpipe |
  Capability.reserved |
  Capability.secureConnection |
  Capability.pluginAuth |
  Capability.connectAttributes |
  Capability.longAuthData |
  Capability.expiredPasswords;

export interface HandshakeParts {
  readonly upstream: Upstream;
  readonly certificate: ListenerCertificate;
  /** Gives undefined if anyone may log in. */
  readonly users: () => UserList | undefined;
  /** The users for whom MySQL is shown the client certificate of `mysql.tls`. */
  readonly borrowers: UserList;
  /** Whether a client at this address reaches the listener without crossing a network, and so needs no TLS of its own. */
  readonly isLocal: (address: string) => boolean;
  readonly key: PasswordKey;
  readonly beginLogin: BeginLogin;
  readonly clock: Clock;
}

export type LoginOutcome =
  | { readonly kind: "accepted"; readonly login: Login; readonly begin: ReturnType<BeginLogin> }
  /** `mysql` is MySQL's own refusal, and `left` a client that closed the connection. */
  | { readonly kind: "refused"; readonly reason: RefusalReason | "mysql" | "left"; readonly cause?: unknown };

/** The login of one client, and its later changes of user. After a refusal both legs are closed. */
export class Handshake {
  readonly #client: LoginLeg;
  readonly #mysql: LoginLeg;
  readonly #parts: HandshakeParts;
  readonly #clientAddress: string;
  /** Whether MySQL was shown cachetail's certificate. It then counts for every later user of the connection too. */
  #isCertificateLent = false;
  /** What the first login settled, which a change of user keeps. */
  #settled: Pick<Login, "capabilities" | "extendedCapabilities" | "serverVersion"> | undefined;
  #nonce: Buffer = Buffer.alloc(0);
  #collation: number | undefined;
  /** Brings MySQL's side to an orderly end, if the login breaks off at this point. */
  #abandon: (() => Promise<void>) | undefined;

  constructor(client: Leg, mysql: Leg, parts: HandshakeParts) {
    this.#client = new LoginLeg("client", client, 0, parts.clock);
    this.#mysql = new LoginLeg("mysql", mysql, 0, parts.clock);
    this.#parts = parts;
    this.#clientAddress = client.peerAddress;
  }

  logIn(): Promise<LoginOutcome> {
    return this.#attempt(async () => {
      const { upstream, borrowers, clock } = this.#parts;
      const first = await this.#mysql.read();
      if (first[0] === FirstByte.error) return this.#passRefusal(first);
      const greeting = this.#checkGreeting(first);
      this.#abandon = () => upstream.finishHandshake(this.#mysql.leg, frame(first, 0));
      this.#client.write(greeting.forClient);
      const response = await this.#readResponse(greeting);
      const usesTlsToMysql = this.#usesTlsToMysql(greeting);
      this.#check(response, usesTlsToMysql);
      this.#abandon = undefined;
      if (usesTlsToMysql) {
        this.#isCertificateLent = borrowers.objectionTo(response, this.#clientAddress) === undefined;
        this.#mysql.write(response.forMysql.subarray(0, RESPONSE_HEAD_BYTES));
        await clock
          .within(MYSQL_WAIT_MS, "TLS with MySQL", upstream.secure(this.#mysql.leg, this.#isCertificateLent))
          .catch((error: unknown) => {
            throw unreachable(error);
          });
      }
      this.#nonce = Buffer.from(greeting.nonce);
      this.#collation = response.collation;
      this.#settled = {
        capabilities: response.capabilities & ~LOGIN_ONLY,
        extendedCapabilities: response.extendedCapabilities,
        serverVersion: greeting.serverVersion,
      };
      return this.#authenticate(response.forMysql, response);
    });
  }

  changeUser(payload: Buffer): Promise<LoginOutcome> {
    this.#client.sequence = 1;
    this.#mysql.sequence = 0;
    return this.#attempt(() => {
      if (payload.length > MAX_LOGIN_PAYLOAD_BYTES) throw tooLarge();
      const credentials = readChangeUser(payload);
      this.#collation = credentials.collation ?? this.#collation;
      this.#check({ ...credentials, collation: this.#collation }, this.#mysql.leg.isSecure);
      return this.#authenticate(payload, credentials);
    });
  }

  #checkGreeting(payload: Buffer): Greeting {
    try {
      const greeting = readGreeting(payload, this.#parts.certificate.isConfigured);
      if (this.#parts.upstream.requiresTls && !greeting.mysqlHasTls)
        throw new Error("mysql.tls is set, and MySQL has no TLS.");
      return greeting;
    } catch (error) {
      throw unreachable(error);
    }
  }

  async #readResponse(greeting: Greeting): Promise<Response> {
    let payload = await this.#client.read();
    if (asksForTls(payload)) {
      if (!greeting.offersTls) {
        throw new Refusal("method", "MySQL has no TLS, so the listener offers none. Set sql.tls, or connect without.");
      }
      const secureContext = await this.#parts.certificate.context();
      if (this.#client.leg.hasEnded) throw new ClientLeft();
      this.#client.leg.secure((socket) => new TLSSocket(socket, { isServer: true, secureContext }));
      payload = await this.#client.read();
    }
    return readResponse(payload, greeting, this.#usesTlsToMysql(greeting));
  }

  #usesTlsToMysql({ mysqlHasTls }: Greeting): boolean {
    return this.#parts.upstream.requiresTls || (this.#client.leg.isSecure && mysqlHasTls);
  }

  #check(credentials: Credentials, usesTlsToMysql: boolean): void {
    const { users, borrowers } = this.#parts;
    const objection =
      users()?.objectionTo(credentials, this.#clientAddress) ??
      (this.#isCertificateLent ? borrowers.objectionTo(credentials, this.#clientAddress) : undefined);
    if (objection) throw new Refusal("user", `Access denied: ${objection}`);
    checkFirstMethod(credentials.method, this.#client.leg.isSecure, usesTlsToMysql);
  }

  /** True if MySQL sees TLS, although the client's bytes cross a network without it. */
  get #overstatesTls(): boolean {
    return this.#mysql.leg.isSecure && !this.#client.leg.isSecure && !this.#parts.isLocal(this.#clientAddress);
  }

  async #authenticate(request: Buffer, { user, method, database }: Credentials): Promise<LoginOutcome> {
    if (!this.#settled) throw new Error("A change of user came before the login.");
    const authentication = new Authentication(this.#client, this.#mysql, this.#nonce, this.#parts.key);
    const begin = this.#parts.beginLogin();
    this.#abandon = () => authentication.abandon();
    this.#mysql.write(request);
    const verdict = await authentication.run(method);
    this.#abandon = undefined;
    if (verdict[0] === FirstByte.error) return this.#passRefusal(verdict);
    if (this.#overstatesTls) {
      this.#abandon = async () => this.#mysql.leg.write(frame(Buffer.of(Com.quit), 0));
      await checkTlsNotRequired(this.#mysql, this.#settled.capabilities);
      this.#abandon = undefined;
    }
    const login = { ...this.#settled, user: user.toString("latin1"), database, status: readOk(verdict).status };
    this.#client.write(verdict);
    return { kind: "accepted", login, begin };
  }

  #passRefusal(error: Buffer): LoginOutcome {
    this.#client.write(error);
    return { kind: "refused", reason: "mysql" };
  }

  async #attempt(steps: () => Promise<LoginOutcome>): Promise<LoginOutcome> {
    let outcome: LoginOutcome;
    try {
      outcome = await steps();
    } catch (error) {
      outcome = this.#refuse(error);
    }
    if (outcome.kind === "accepted") return outcome;
    this.#client.leg.close();
    // MySQL blocks a host after `max_connect_errors` handshakes in a row that broke off, and all clients share this one.
    // If even this fails, nothing is left to do but close.
    await this.#abandon?.().catch(() => {});
    this.#mysql.leg.close();
    return outcome;
  }

  #refuse(error: unknown): LoginOutcome {
    if (error instanceof ClientLeft) return { kind: "refused", reason: "left" };
    const refusal = asRefusal(error);
    this.#client.write(refusal.payload({ isGreeted: this.#client.sequence > 0 }));
    return { kind: "refused", reason: refusal.reason, cause: refusal.cause };
  }
}

function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  if (error instanceof MalformedPacket) return new Refusal("malformed", `Bad handshake. ${error.message}`);
  return new Refusal("internal", "The login failed. cachetail's log says why.", error);
}
