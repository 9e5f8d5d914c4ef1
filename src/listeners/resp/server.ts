import { randomInt } from "node:crypto";
import { createServer, type Server, type Socket } from "node:net";
import { createServer as createTlsServer } from "node:tls";
import type { Listener } from "../../config/config.ts";
import type { Log } from "../../runtime/log.ts";
import { DRAIN_MS, listen, renewCertificate, SOCKET_OPTIONS, tlsOptions } from "../listen.ts";
import type { Pacer } from "../pacer.ts";
import type { LoadLimits } from "../read-service.ts";
import { Commands } from "./commands.ts";
import { Connection } from "./connection.ts";
import { type KeyService, Keys } from "./keys.ts";

/** Serves the caches to unchanged Redis clients. */
export class RespServer {
  readonly #config: Listener;
  readonly #commands: Commands;
  readonly #pacer: Pacer;
  readonly #server: Server;
  readonly #connections = new Map<number, { readonly connection: Connection; readonly socket: Socket }>();
  /** Each worker counts from another number, so that a REDIRECT cannot reach a stranger's connection. */
  #lastId = randomInt(2 ** 47);
  #due = new Set<Connection>();

  constructor(config: Listener, service: KeyService, load: LoadLimits, log: Log) {
    const commands = new Commands(new Keys(service, load, log), config.token, {
      copies: load.copies,
      clock: load.clock,
      lineOf: (id) => this.#connections.get(id)?.connection,
    });
    this.#commands = commands;
    this.#config = config;
    this.#pacer = load.pacer;
    const accept = (socket: Socket): void => {
      const connection = new Connection(++this.#lastId, socket, commands, load, (due) => this.#schedule(due));
      this.#connections.set(connection.id, { connection, socket });
      socket.on("close", () => this.#connections.delete(connection.id));
      // A TLS handshake can end after the stop has begun.
      if (!this.#server.listening) connection.finish();
    };
    this.#server = config.tls
      ? createTlsServer({ ...SOCKET_OPTIONS, ...tlsOptions(config.tls) }, accept)
      : createServer(SOCKET_OPTIONS, accept);
    // Node reports a handshake that takes too long, but leaves its connection open.
    this.#server.on("tlsClientError", (_error, socket: Socket) => socket.destroy());
  }

  renew({ tls, token }: Listener): void {
    this.#commands.setToken(token);
    renewCertificate(this.#server, tls);
  }

  /** Gives the URL that it listens on. */
  async listen(): Promise<string> {
    const { tls, listen: address } = this.#config;
    return `${tls ? "rediss" : "redis"}://${await listen(this.#server, address, this.#pacer)}`;
  }

  /** Answers the commands in hand, and takes no more. */
  async close(limitMs = DRAIN_MS): Promise<void> {
    const limit = setTimeout(() => this.#connections.forEach(({ socket }) => socket.destroy()), limitMs);
    for (const { connection } of this.#connections.values()) connection.finish();
    await new Promise((resolve) => this.#server.close(resolve));
    clearTimeout(limit);
  }

  /** Replies are written together once in each turn of the event loop. */
  #schedule(connection: Connection): void {
    if (this.#due.size === 0) setImmediate(() => this.#flush());
    this.#due.add(connection);
  }

  #flush(): void {
    const due = this.#due;
    this.#due = new Set();
    for (const connection of due) connection.flush();
  }
}
