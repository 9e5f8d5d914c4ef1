import { once } from "node:events";
import { createServer, type IncomingMessage, type Server, type ServerResponse, STATUS_CODES } from "node:http";
import type { AddressInfo } from "node:net";
import { BYTES, bytesOf, etagOf } from "../cache/body.ts";
import type { Definitions } from "../cache/definitions.ts";
import type { HttpConfig } from "../config/config.ts";
import type { Log } from "../report/log.ts";
import type { Metrics } from "../report/metrics.ts";
import { messageOf } from "../report/problem.ts";
import { type Answer, askByName } from "./ask.ts";
import type { Gate } from "./gate.ts";
import { ReadError } from "./read-error.ts";
import type { Reader } from "./reader.ts";
import { tokenCheck } from "./token.ts";

const CACHES = "/v1/caches/";
const MAX_CONNECTIONS = 10_000;
const REQUEST_TIMEOUT_MS = 10_000;
/** Longer than the minute for which load balancers keep an idle connection. */
const KEEP_ALIVE_MS = 75_000;
const DRAIN_MS = 15_000;

const CACHE_STATUS: Readonly<Record<Answer["outcome"], string>> = {
  hit: "cachetail; hit",
  miss: "cachetail; fwd=miss",
  bypass: "cachetail; fwd=bypass",
  stale: "cachetail; hit; detail=stale",
};

export interface HttpParts {
  readonly reader: Reader;
  readonly gate: Gate;
  readonly definitions: Definitions;
  readonly metrics: Metrics;
  readonly log: Log;
}

export class HttpProxy {
  readonly #config: HttpConfig;
  readonly #parts: HttpParts;
  readonly #server: Server;
  readonly #isToken: ((given: string) => boolean) | undefined;

  constructor(config: HttpConfig, parts: HttpParts) {
    this.#config = config;
    this.#parts = parts;
    this.#isToken = config.token === undefined ? undefined : tokenCheck(config.token);
    const limits = {
      requestTimeout: REQUEST_TIMEOUT_MS,
      keepAliveTimeout: KEEP_ALIVE_MS,
      connectionsCheckingInterval: 1000,
    };
    this.#server = createServer(limits, (request, response) => {
      this.#route(request, response).catch((error: unknown) => this.#refuse(response, error));
    });
    this.#server.maxConnections = MAX_CONNECTIONS;
  }

  /** Gives the URL that it listens on. */
  async listen(): Promise<string> {
    this.#server.listen({ ...this.#config.listen, backlog: 4096 });
    await once(this.#server, "listening");
    const { address, family, port } = this.#server.address() as AddressInfo;
    return `http://${family === "IPv6" ? `[${address}]` : address}:${port}`;
  }

  /** Answers the requests in hand, and takes no more. */
  async close(): Promise<void> {
    const idle = setInterval(() => this.#server.closeIdleConnections(), 20);
    const limit = setTimeout(() => this.#server.closeAllConnections(), DRAIN_MS);
    await new Promise((resolve) => this.#server.close(resolve));
    clearInterval(idle);
    clearTimeout(limit);
  }

  async #route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { gate, metrics } = this.#parts;
    const [path = ""] = (request.url ?? "").split("?", 1);
    if (request.method !== "GET" && request.method !== "HEAD") {
      response.setHeader("Allow", "GET, HEAD");
      throw new ReadError("method-not-allowed", "Only GET and HEAD are served. To change data, write to MySQL.");
    }
    if (path === "/readyz" && !gate.verified) {
      throw new ReadError("not-ready", "The tailer is not known to be within maxStaleness, so reads go to MySQL.");
    }
    if (path === "/healthz" || path === "/readyz") return this.#send(response, 200, "text/plain", "ok\n");
    if (this.#isToken?.(request.headers.authorization?.replace(/^Bearer +/i, "") ?? "") === false) {
      response.setHeader("WWW-Authenticate", "Bearer");
      throw new ReadError("unauthorized", 'Send the token as "Authorization: Bearer TOKEN".');
    }
    if (path.startsWith(CACHES)) return this.#read(path.slice(CACHES.length), request, response);
    if (path === "/metrics")
      return this.#send(response, 200, metrics.registry.contentType, await metrics.registry.metrics());
    throw new ReadError("no-such-route", "Reads go to /v1/caches/<name>/<parameter>/...");
  }

  async #read(path: string, { headers }: IncomingMessage, response: ServerResponse): Promise<void> {
    const [cache = "", ...texts] = path.split("/").map(decodeSegment);
    const strong = /\bno-cache\b/i.test(headers["cache-control"] ?? "");
    const { outcome, body } = await this.#parts.reader.read(askByName(this.#parts.definitions, cache, texts), strong);
    response.setHeader("Cache-Status", CACHE_STATUS[outcome]);
    if (body.length === 0) throw new ReadError("no-such-row", "The query found no row.");
    const etag = etagOf(body);
    const known = headers["if-none-match"];
    response.setHeader("ETag", etag);
    if (known !== undefined && (known === "*" || known.includes(etag))) return this.#send(response, 304);
    this.#send(response, 200, "application/json", Buffer.from(bytesOf(body), BYTES));
  }

  #refuse(response: ServerResponse, thrown: unknown): void {
    const error =
      thrown instanceof ReadError ? thrown : new ReadError("internal", "cachetail's log has the reason.", thrown);
    const { status, code, message, cause } = error;
    if (cause !== undefined) this.#parts.log.warn("read failed", { code, error: messageOf(cause) });
    if (status === 503) response.setHeader("Retry-After", "1");
    const problem = { type: "about:blank", title: STATUS_CODES[status], status, code, detail: message };
    this.#send(response, status, "application/problem+json", JSON.stringify(problem));
  }

  #send(response: ServerResponse, status: number, type?: string, content?: string | Buffer): void {
    // A cache further out would keep the value with nobody to invalidate it.
    response.setHeader("Cache-Control", "no-cache");
    if (type) response.setHeader("Content-Type", type);
    if (!this.#server.listening) response.setHeader("Connection", "close");
    response.statusCode = status;
    response.end(content);
  }
}

function decodeSegment(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    throw new ReadError("bad-parameter", 'The path is not percent-encoded UTF-8. Write "%" as "%25".');
  }
}
