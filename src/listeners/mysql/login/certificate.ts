import { createSecureContext, type SecureContext } from "node:tls";
import type { ListenerTls } from "../../../config/config.ts";
import type { Clock } from "../../../runtime/clock.ts";
import { tlsOptions } from "../../listen.ts";

const DAY_MS = 86_400_000;
/** As long as the certificate that MySQL generates for itself. */
const VALID_MS = 3650 * DAY_MS;

/**
 * The certificate that the listener shows its clients: the one of `sql.tls`, or else a self-signed one. Stock clients
 * count on TLS being there, since without it they do not send MySQL the password that a first login needs.
 */
export class ListenerCertificate {
  readonly #clock: Clock;
  #configured: SecureContext | undefined;
  #generated: Promise<SecureContext> | undefined;

  constructor(tls: ListenerTls | undefined, clock: Clock) {
    this.#clock = clock;
    this.renew(tls);
  }

  get isConfigured(): boolean {
    return this.#configured !== undefined;
  }

  renew(tls: ListenerTls | undefined): void {
    this.#configured = tls && createSecureContext(tlsOptions(tls));
  }

  /** A self-signed certificate is made when a client first needs it, and lasts as long as the process. */
  async context(): Promise<SecureContext> {
    if (this.#configured) return this.#configured;
    this.#generated ??= this.#generate();
    return this.#generated;
  }

  async #generate(): Promise<SecureContext> {
    // The library is slow to load, and most commands and processes never need it.
    const { generate } = await import("selfsigned");
    const now = this.#clock.wallMs();
    const { cert, private: key } = await generate([{ name: "commonName", value: "cachetail" }], {
      keyType: "ec",
      algorithm: "sha256",
      // A client's clock may be behind.
      notBeforeDate: new Date(now - DAY_MS),
      notAfterDate: new Date(now + VALID_MS),
    });
    return createSecureContext(tlsOptions({ cert, key }));
  }
}
