import { createServer, type IncomingMessage, type Server, type ServerResponse } from "node:http";
import { createServer as createHttpsServer } from "node:https";
import type { Socket } from "node:net";
import type { Config, HttpConfig } from "../../config/config.ts";
import { disclose, ReadError } from "../../read/read-error.ts";
import type { Log } from "../../runtime/log.ts";
import { STREAM_PROTOCOL } from "../../runtime/stream-protocol.ts";
import { BYTES } from "../../store/body.ts";
import { DRAIN_MS, listen, renewCertificate, tlsOptions } from "../listen.ts";
import { writeLongReply } from "../long-reply.ts";
import { tokenCheck } from "../token.ts";
import { FastConnection, type FastConnectionParts } from "./fast-connection.ts";
import type { Routes } from "./read-routes.ts";
import { CACHES, pathOf } from "./reads.ts";
import { problemReply, type Reply, type RequestHead, type Route } from "./reply.ts";
import { Stream, type StreamParts } from "./stream.ts";

const LIMITS = {
  maxHeaderSize: 64 << 10,
  requestTimeout: 10_000,
  // It would set two timers for each request. The server's timeout ends idle connections as well.
  keepAliveTimeout: 0,
  connectionsCheckingInterval: 1000,
};
/** Longer than the minute for which load balancers keep an idle connection. */
const IDLE_MS = 75_000;
/**
 * Each of these can take a query's time: the wait for another process's fill, the key's running query and its wait for a
 * connection, and then the read's own wait and query.
 */
const QUERIES_PER_READ = 5;

type Recipient = ServerResponse | FastConnection;

export class HttpServer {
  readonly #config: Pick<Config, "http" | "mysql">;
  readonly #routes: ReadonlyMap<string, Route>;
  readonly #streamParts: StreamParts;
  readonly #log: Log;
  readonly #server: Server;
  /** The connections that node:http does not have. */
  readonly #fast = new Map<Socket, FastConnection>();
  /** Each with the token that opened it. */
  readonly #streams = new Map<Socket, { readonly stream: Stream; readonly token: string }>();
  #mayRead: ((token: string) => boolean) | undefined;
  #isAdmin = tokenCheck();
  #due: [Recipient, Reply][] = [];

  constructor(config: Pick<Config, "http" | "mysql">, routes: Routes, streamParts: StreamParts) {
    const { tls } = config.http;
    this.#config = config;
    this.#routes = new Map(Object.entries(routes));
    this.#streamParts = streamParts;
    this.#log = streamParts.log;
    this.#server = tls
      ? createHttpsServer({ ...LIMITS, ...tlsOptions(tls), allowHalfOpen: true })
      : createServer(LIMITS);
    // Without this property, node:http drops the replies in hand when a client closes its sending side.
    Object.assign(this.#server, { httpAllowHalfOpen: true });
    this.#server.on("request", (request, response) => this.#answer(response, () => this.#route(request)));
    // Ends a connection whose client has stopped taking its reply.
    this.#server.timeout = Math.max(IDLE_MS, config.mysql.queryTimeoutMs * (QUERIES_PER_READ + 1));
    this.#takeConnectionsFirst(tls ? "secureConnection" : "connection", routes[CACHES]);
    this.renew(config.http);
  }

  renew({ tls, token, adminToken }: HttpConfig): void {
    this.#mayRead = token === undefined ? undefined : tokenCheck(token, adminToken);
    this.#isAdmin = tokenCheck(adminToken);
    renewCertificate(this.#server, tls);
    for (const { stream, token: given } of this.#streams.values())
      if (this.#mayRead?.(given) === false) stream.finish();
  }

  /** Gives the URL that it listens on. */
  async listen(): Promise<string> {
    const { tls, listen: address } = this.#config.http;
    return `${tls ? "https" : "http"}://${await listen(this.#server, address, this.#streamParts.load.pacer)}`;
  }

  /** Answers the requests in hand, and takes no more. */
  async close(limitMs = DRAIN_MS): Promise<void> {
    const idle = setInterval(() => this.#server.closeIdleConnections(), 20);
    const closeAll = (): void => {
      this.#server.closeAllConnections();
      for (const socket of [...this.#fast.keys(), ...this.#streams.keys()]) socket.destroy();
    };
    const limit = setTimeout(closeAll, limitMs);
    for (const connection of this.#fast.values()) connection.finish();
    for (const { stream } of this.#streams.values()) stream.finish();
    await new Promise((resolve) => this.#server.close(resolve));
    clearInterval(idle);
    clearTimeout(limit);
  }

  /** Every connection starts as a `FastConnection`. Node's own listener for the event gets it only when that gives it up. */
  #takeConnectionsFirst(event: string, reads: Route<RequestHead>): void {
    const server = this.#server;
    const nodeListeners = server.listeners(event);
    const parts: FastConnectionParts = {
      firstRequestMs: LIMITS.requestTimeout,
      idleMs: server.timeout,
      answer: (request, connection) =>
        this.#answer(connection, () => {
          this.#authorize(request, reads.needs);
          return reads.handle(request);
        }),
      upgrade: (request) => this.#upgrade(request),
      handOver: (socket) => {
        this.#fast.delete(socket);
        for (const listener of nodeListeners) listener.call(server, socket);
      },
    };
    server.removeAllListeners(event).on(event, (socket: Socket) => {
      const connection = new FastConnection(socket, parts);
      this.#fast.set(socket, connection);
      socket.on("close", () => this.#fast.delete(socket));
      // A TLS handshake can end after the stop has begun.
      if (!server.listening) connection.finish();
    });
  }

  /** A request that is refused here goes to node:http, which answers it as any other. */
  #upgrade(request: RequestHead): boolean {
    const [{ socket }, token] = [request, tokenOf(request)];
    if (this.#mayRead?.(token) === false) return false;
    this.#fast.delete(socket);
    socket.setTimeout(this.#server.timeout);
    socket.write(`HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: ${STREAM_PROTOCOL}\r\n\r\n`);
    this.#streams.set(socket, { stream: new Stream(socket, this.#streamParts), token });
    socket.on("close", () => this.#streams.delete(socket));
    return true;
  }

  #answer(recipient: Recipient, handle: () => Reply | Promise<Reply>): void {
    const refuse = (error: unknown): void => this.#send(recipient, problemReply(disclose(error, this.#log)));
    try {
      const reply = handle();
      if (reply instanceof Promise) reply.then((ready) => this.#send(recipient, ready), refuse);
      else this.#send(recipient, reply);
    } catch (error) {
      refuse(error);
    }
  }

  #route(request: IncomingMessage): Reply | Promise<Reply> {
    const path = pathOf(request);
    const route = this.#routes.get(path.startsWith(CACHES) ? CACHES : path);
    this.#authorize(request, route?.needs ?? "read");
    if (!route) throw new ReadError("no-such-route", "Reads go to /v1/caches/<name>/<parameter>/...");
    if (route.method === (request.method === "HEAD" ? "GET" : request.method)) return route.handle(request);
    const error = new ReadError(
      "method-not-allowed",
      `This route takes ${route.method}. To change data, write to MySQL.`,
    );
    return problemReply(error, "Allow", route.method === "GET" ? "GET, HEAD" : route.method);
  }

  #authorize(request: RequestHead, needs: Route["needs"]): void {
    if (needs === "nothing" || (needs === "read" && !this.#mayRead)) return;
    const token = tokenOf(request);
    if (this.#mayRead?.(token) === false)
      throw new ReadError("unauthorized", 'Send the token as "Authorization: Bearer TOKEN".');
    if (needs === "admin" && !this.#isAdmin(token))
      throw new ReadError(
        "forbidden",
        `${token ? "The token is wrong. " : ""}This needs the token of http.adminToken.`,
      );
  }

  /** Replies are written together once in each turn of the event loop, so clients are woken less often. */
  #send(recipient: Recipient, reply: Reply): void {
    if (this.#due.length === 0) setImmediate(() => this.#flush());
    this.#due.push([recipient, reply]);
  }

  #flush(): void {
    const due = this.#due;
    const date = new Date().toUTCString();
    this.#due = [];
    for (const [recipient, reply] of due) {
      if (recipient instanceof FastConnection) recipient.send(reply, date);
      else respond(recipient, reply, !this.#server.listening);
    }
  }
}

function tokenOf({ headers }: RequestHead): string {
  return headers.authorization?.replace(/^Bearer +/i, "") ?? "";
}

function respond(response: ServerResponse, { status, headers, bytes }: Reply, isClosing: boolean): void {
  response.writeHead(status, isClosing ? [...headers, "Connection", "close"] : headers);
  if (typeof bytes === "string") response.end(bytes, BYTES);
  else void writeLongReply(bytes, response, response.req.socket).then(() => response.end());
}
