import { PayloadReader } from "../payload.ts";
import { FirstByte } from "../protocol.ts";
import { Refusal } from "../refusal.ts";
import { NONCE_BYTES } from "./greeting.ts";
import type { LoginLeg } from "./login-leg.ts";
import { encryptPassword, type PasswordKey } from "./password-key.ts";

/** The most packets that MySQL may send in one login. It also keeps a client's packet from being numbered as a command. */
const MAX_ROUNDS = 20;
const CACHING_SHA2 = "caching_sha2_password";
const SHA256 = "sha256_password";
const FAST_SUCCESS = Buffer.of(FirstByte.moreData, 3);
const PASSWORD_NEEDED = Buffer.of(FirstByte.moreData, 4);
/** The methods that send the password as it is with or without TLS. The second is MariaDB's PAM. */
const CLEAR_METHODS: readonly string[] = ["mysql_clear_password", "dialog"];

/**
 * Carries the packets of an authentication between the legs, so that MySQL checks the password. The SHA-256 methods
 * send it as it is over TLS and under RSA without, so where only one leg has TLS it is translated.
 */
export class Authentication {
  readonly #client: LoginLeg;
  readonly #mysql: LoginLeg;
  readonly #key: PasswordKey;
  #method = "";
  #nonce: Buffer;
  /** MySQL's packet that has not been answered. */
  #question: Buffer | undefined;

  constructor(client: LoginLeg, mysql: LoginLeg, nonce: Buffer, key: PasswordKey) {
    this.#client = client;
    this.#mysql = mysql;
    this.#nonce = nonce;
    this.#key = key;
  }

  /** Follows it from the client's first packet, which has been sent. Gives MySQL's OK or error, not yet passed on. */
  async run(method: string): Promise<Buffer> {
    this.#method = method;
    for (let round = 0; round < MAX_ROUNDS; round++) {
      const packet = await this.#mysql.read();
      if (isVerdict(packet)) return packet;
      if (this.#method === CACHING_SHA2 && packet.equals(FAST_SUCCESS)) {
        this.#client.write(packet);
        continue;
      }
      this.#question = packet;
      const verdict = await this.#answer(packet);
      this.#question = undefined;
      if (verdict) return verdict;
    }
    throw new Refusal("method", `The login took more than ${MAX_ROUNDS} rounds.`);
  }

  /** Fails an authentication that broke off, as an empty password would. MySQL does not block a host for that. */
  async abandon(): Promise<void> {
    for (let round = 0; this.#question && round < MAX_ROUNDS; round++) {
      // An empty password has no hash, and as text it is one NUL. The other form would count as a broken handshake.
      this.#mysql.write(this.#question[0] === FirstByte.authSwitch ? Buffer.alloc(0) : Buffer.of(0));
      const packet = await this.#mysql.read();
      this.#question = isVerdict(packet) ? undefined : packet;
    }
  }

  /** Gets MySQL an answer to its packet. Gives MySQL's verdict if that comes in the meantime. */
  async #answer(packet: Buffer): Promise<Buffer | undefined> {
    const [clientHasTls, mysqlHasTls] = [this.#client.leg.isSecure, this.#mysql.leg.isSecure];
    const isSwitch = packet[0] === FirstByte.authSwitch && packet.length > 1;
    if (isSwitch) {
      const reader = new PayloadReader(packet, 1);
      this.#method = reader.terminated().toString("latin1");
      this.#nonce = reader.rest().subarray(0, NONCE_BYTES);
      checkNotExposed(this.#method, clientHasTls, mysqlHasTls);
    }
    this.#client.write(packet);
    // With some methods MySQL's last packet needs no answer, and its verdict follows at once.
    const answer = await this.#client.readBefore(this.#mysql);
    if (!answer) return undefined;
    const isPassword =
      this.#method === SHA256 ? isSwitch : this.#method === CACHING_SHA2 && packet.equals(PASSWORD_NEEDED);
    const isEmpty = answer.length === 0 || answer.equals(Buffer.of(0));
    if (!isPassword || isEmpty || clientHasTls === mysqlHasTls) this.#mysql.write(answer);
    else if (mysqlHasTls) this.#mysql.write(await this.#decrypt(answer));
    else return this.#sendEncrypted(answer);
    return undefined;
  }

  get #keyRequest(): Buffer {
    return Buffer.of(this.#method === SHA256 ? 1 : 2);
  }

  async #decrypt(answer: Buffer): Promise<Buffer> {
    let encrypted = answer;
    if (answer.equals(this.#keyRequest)) {
      this.#client.write(Buffer.concat([Buffer.of(FirstByte.moreData), await this.#key.publicPem()]));
      encrypted = await this.#client.read();
    }
    const password = await this.#key.decrypt(encrypted, this.#nonce);
    if (password) return password;
    const fix = "Connect with TLS, or let the client ask for the public key.";
    throw new Refusal("method", `The password is not encrypted with the listener's key. ${fix}`);
  }

  async #sendEncrypted(password: Buffer): Promise<Buffer | undefined> {
    this.#mysql.write(this.#keyRequest);
    const packet = await this.#mysql.read();
    if (isVerdict(packet)) return packet;
    try {
      this.#mysql.write(encryptPassword(password, this.#nonce, packet.subarray(1)));
    } catch (error) {
      throw new Refusal(
        "method",
        "MySQL has no RSA key, or the password is too long for it. Turn on TLS in MySQL.",
        error,
      );
    }
    return undefined;
  }
}

/** Throws if the password that a client's first packet holds cannot be passed on. */
export function checkFirstMethod(method: string, clientHasTls: boolean, mysqlHasTls: boolean): void {
  checkNotExposed(method, clientHasTls, mysqlHasTls);
  if (method !== SHA256 || clientHasTls === mysqlHasTls) return;
  const fix = "Use TLS on both or on neither, or another default method in the client.";
  throw new Refusal(
    "method",
    `A login cannot begin with ${SHA256} when only one of its two connections has TLS. ${fix}`,
  );
}

function checkNotExposed(method: string, clientHasTls: boolean, mysqlHasTls: boolean): void {
  if (!clientHasTls || mysqlHasTls || !CLEAR_METHODS.includes(method)) return;
  throw new Refusal("method", `With ${method} the password would go on to MySQL unencrypted. Turn on TLS in MySQL.`);
}

function isVerdict(packet: Buffer): boolean {
  return packet[0] === FirstByte.ok || packet[0] === FirstByte.error;
}
