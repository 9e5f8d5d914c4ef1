import { STATUS_CODES } from "node:http";
import type { Socket } from "node:net";
import { BYTES } from "../../store/body.ts";
import { writeLongReply } from "../long-reply.ts";
import type { Reply, RequestHead } from "./reply.ts";
import { MAX_HEAD_BYTES, readUpgrade, SimpleRequestReader } from "./simple-request.ts";

export interface FastConnectionParts {
  /** How long a new connection may be silent, and how long one may be after its first request. */
  readonly firstRequestMs: number;
  readonly idleMs: number;
  /** Must lead to one call of the connection's `send`. */
  answer(request: RequestHead, connection: FastConnection): void;
  /** Gives the socket to node:http, for good. */
  handOver(socket: Socket): void;
  /** Says whether it has made the socket a stream, for good. */
  upgrade(request: RequestHead): boolean;
}

/**
 * Answers a connection's simple reads, one at a time, straight from the socket. The objects and streams that node:http
 * makes for a request cost several times as much as a hit. At the first request of any other kind, or if requests
 * overlap, node:http gets the connection, with that request's bytes unread.
 */
export class FastConnection {
  readonly #socket: Socket;
  readonly #parts: FastConnectionParts;
  readonly #reader = new SimpleRequestReader();
  #state: "new" | "idle" | "answering" = "new";
  /** What follows the reply that is being worked on. */
  #next: "read" | "hand-over" | "close" = "read";

  constructor(socket: Socket, parts: FastConnectionParts) {
    this.#socket = socket;
    this.#parts = parts;
    socket.on("data", this.#onData).on("end", this.#onEnd).on("error", this.#destroy).on("timeout", this.#destroy);
    socket.setTimeout(parts.firstRequestMs);
  }

  /** Closes the connection after the reply in hand. A new one gets its first reply, since clients seldom retry that. */
  finish(): void {
    this.#next = "close";
    if (this.#state === "idle") this.#socket.destroySoon();
  }

  /** `date` is the time as the header of that name has it. */
  send({ status, headers, bytes }: Reply, date: string): void {
    const socket = this.#socket;
    let head = `HTTP/1.1 ${status} ${STATUS_CODES[status]}\r\n`;
    for (let at = 0; at < headers.length; at += 2) head += `${headers[at]}: ${headers[at + 1]}\r\n`;
    head += `Date: ${date}\r\nConnection: ${this.#next === "close" ? "close" : "keep-alive"}\r\n\r\n`;
    if (typeof bytes !== "string") {
      void writeLongReply({ ...bytes, parts: [head, ...bytes.parts] }, socket, socket).then(() => this.#afterReply());
      return;
    }
    socket.write(head + bytes, BYTES);
    this.#afterReply();
  }

  readonly #onData = (chunk: Buffer): void => {
    const socket = this.#socket;
    if (this.#next === "close" && this.#state !== "new") return;
    // A client that does not take its replies is left to node:http too, which stops reading from it.
    const isSimple = this.#state !== "answering" && !socket.writableNeedDrain && chunk.length <= MAX_HEAD_BYTES;
    const request = isSimple ? this.#reader.read(chunk.toString(BYTES)) : undefined;
    if (request) {
      if (this.#state === "new") socket.setTimeout(this.#parts.idleMs);
      this.#state = "answering";
      return this.#parts.answer({ url: request.url, headers: request.headers, socket }, this);
    }
    const headers = isSimple && this.#next === "read" ? readUpgrade(chunk.toString(BYTES)) : undefined;
    if (headers && this.#parts.upgrade({ url: "", headers, socket })) return this.#letGo();
    socket.pause().unshift(chunk);
    this.#next = "hand-over";
    if (this.#state !== "answering") this.#handOver();
  };

  readonly #onEnd = (): void => {
    this.#next = "close";
    if (this.#state !== "answering") this.#socket.destroySoon();
  };

  readonly #destroy = (): void => void this.#socket.destroy();

  #afterReply(): void {
    this.#state = "idle";
    if (this.#next === "close") this.#socket.destroySoon();
    else if (this.#next === "hand-over" && !this.#socket.destroyed) this.#handOver();
  }

  #handOver(): void {
    this.#letGo();
    this.#parts.handOver(this.#socket);
    this.#socket.resume();
  }

  #letGo(): void {
    const socket = this.#socket;
    socket.off("data", this.#onData).off("end", this.#onEnd).off("error", this.#destroy).off("timeout", this.#destroy);
  }
}
