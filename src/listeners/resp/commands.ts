import { VERSION } from "../../runtime/version.ts";
import type { Peer } from "../reply-budget.ts";
import { tokenCheck } from "../token.ts";
import {
  type ClientCommandParts,
  runClientCommand,
  subscribe,
  type TrackingState,
  trackerForNext,
} from "./client-command.ts";
import { type KeyCommand, readKeyCommand } from "./key-command.ts";
import type { Keys, Reading, ResolvedCommand } from "./keys.ts";
import { bulk, errorLine, OK, type Outcome } from "./replies.ts";
import type { Line } from "./tracker.ts";

/** The commands between MULTI and EXEC. */
interface Transaction {
  readonly commands: ResolvedCommand[];
  keys: number;
  /** Whether one of them was refused. */
  isAborted: boolean;
}

/** What a connection has asked for. */
export interface ClientState extends Reading, TrackingState {
  authenticated: boolean;
  transaction: Transaction | undefined;
  quit: boolean;
}

/** Clients choose their features by it. Jedis and redis-py keep no copies from an older one. */
const REDIS_VERSION = "7.4.0";
const MAX_TRANSACTION_KEYS = 10_000;
const WRONG_PASSWORD = "-WRONGPASS The password is not resp.token.\r\n";
const NO_AUTH = "-NOAUTH Authentication required. Send resp.token as the password.\r\n";
const ABORTED = "-EXECABORT A command of the transaction was refused, so none was run.\r\n";

/** Answers commands, in bytes. It never throws, and its promises never reject. */
export class Commands {
  readonly #keys: Keys;
  readonly #parts: ClientCommandParts;
  #isToken: ((given: string) => boolean) | undefined;

  constructor(keys: Keys, token: string | undefined, parts: ClientCommandParts) {
    this.#keys = keys;
    this.#parts = parts;
    this.setToken(token);
  }

  /** A client that has logged in stays so, as with Redis. */
  setToken(token: string | undefined): void {
    this.#isToken = token === undefined ? undefined : tokenCheck(token);
  }

  newClient(peer: Peer, line: Line): ClientState {
    return {
      peer,
      line,
      tracking: undefined,
      tracker: undefined,
      caching: undefined,
      isSubscribed: false,
      protocol: 2,
      authenticated: !this.#isToken,
      strong: false,
      transaction: undefined,
      quit: false,
    };
  }

  /** `now` is any time since the command arrived. */
  run(client: ClientState, words: readonly string[], now: number): Outcome | Promise<Outcome> {
    try {
      return this.#run(client, words[0] === "GET" ? "GET" : (words[0] ?? "").toUpperCase(), words, now);
    } catch (error) {
      if (client.transaction) client.transaction.isAborted = true;
      return this.#keys.refuse(error);
    }
  }

  #run(client: ClientState, name: string, words: readonly string[], now: number): Outcome | Promise<Outcome> {
    const { transaction } = client;
    if (!client.authenticated && !["AUTH", "HELLO", "QUIT"].includes(name)) return NO_AUTH;
    // What CLIENT CACHING has said holds for the next command, or for a whole transaction.
    if (!transaction) client.tracker = trackerForNext(client);
    client.caching = undefined;
    if (name === "GET" && words.length === 2 && !transaction) return this.#keys.get(client, words[1] ?? "", now);
    const command = readKeyCommand(name, words.slice(1));
    if (transaction && !["EXEC", "DISCARD", "QUIT"].includes(name)) return this.#queue(transaction, command);
    if (typeof command === "string") return errorLine(command);
    return command ? this.#keys.run(client, [this.#keys.resolve(command)]) : this.#runOther(client, name, words);
  }

  #queue(transaction: Transaction, command: KeyCommand | string | undefined): string {
    const refuse = (why: string): string => {
      transaction.isAborted = true;
      return errorLine(why);
    };
    if (typeof command !== "object")
      return refuse(command ?? "A transaction takes only GET, MGET, EXISTS, SET and DEL.");
    transaction.keys += command.keys.length;
    if (transaction.keys > MAX_TRANSACTION_KEYS)
      return refuse(`A transaction takes up to ${MAX_TRANSACTION_KEYS} keys.`);
    transaction.commands.push(this.#keys.resolve(command));
    return "+QUEUED\r\n";
  }

  #runOther(client: ClientState, name: string, words: readonly string[]): Outcome | Promise<Outcome> {
    const first = words[1];
    switch (name) {
      case "MULTI":
        client.transaction = { commands: [], keys: 0, isAborted: false };
        return OK;
      case "EXEC":
      case "DISCARD": {
        const { transaction } = client;
        client.transaction = undefined;
        if (!transaction) return errorLine(`${name} without MULTI`);
        if (name === "DISCARD") return OK;
        const { commands, isAborted } = transaction;
        return isAborted ? ABORTED : this.#keys.run(client, commands, `*${commands.length}\r\n`);
      }
      case "AUTH":
        return this.#authenticate(client, words.slice(1).at(-1)) ? OK : WRONG_PASSWORD;
      case "HELLO":
        return this.#hello(client, words.slice(1));
      case "SELECT":
        if (first !== "0" && first !== "1")
          return errorLine("Database 0 is for ordinary reads and 1 for strong reads. There is no other.");
        client.strong = first === "1";
        return OK;
      case "CLIENT":
        return runClientCommand(client, words.slice(1), this.#parts);
      case "SUBSCRIBE":
      case "UNSUBSCRIBE":
        return subscribe(client, name, words.slice(1));
      case "INFO":
        return bulk(
          `# Server\r\nredis_version:${REDIS_VERSION}\r\ncachetail_version:${VERSION}\r\nredis_mode:standalone\r\nloading:0\r\nrole:master\r\n`,
        );
      case "PING":
      case "ECHO":
        if (client.isSubscribed && client.protocol === 2) return `*2\r\n${bulk("pong")}${bulk(first ?? "")}`;
        return first === undefined ? "+PONG\r\n" : bulk(first);
      case "QUIT":
        client.quit = true;
        return OK;
      default:
        return errorLine(
          `unknown command '${name.slice(0, 40)}'. cachetail serves GET, MGET and EXISTS. To change data, write to MySQL.`,
        );
    }
  }

  /** Any user name will do, and any password where no token is set. */
  #authenticate(client: ClientState, password = ""): boolean {
    const right = this.#isToken?.(password) ?? true;
    client.authenticated ||= right;
    return right;
  }

  #hello(client: ClientState, [version = String(client.protocol), ...options]: readonly string[]): string {
    if (version !== "2" && version !== "3") return "-NOPROTO unsupported protocol version\r\n";
    const auth = options.findIndex((option) => option.toUpperCase() === "AUTH");
    if (auth >= 0 && !this.#authenticate(client, options[auth + 2])) return WRONG_PASSWORD;
    if (!client.authenticated) return NO_AUTH;
    client.protocol = version === "3" ? 3 : 2;
    const fields = Object.entries({
      server: bulk("redis"),
      version: bulk(REDIS_VERSION),
      proto: `:${version}\r\n`,
      id: `:${client.line.id}\r\n`,
      mode: bulk("standalone"),
      role: bulk("master"),
      modules: "*0\r\n",
    });
    const head = version === "3" ? `%${fields.length}` : `*${fields.length * 2}`;
    return `${head}\r\n${fields.map(([field, value]) => bulk(field) + value).join("")}`;
  }
}
