import type { Socket } from "node:net";
import { finished } from "node:stream/promises";
import { TLSSocket } from "node:tls";
import type { Clock, Timer } from "../../runtime/clock.ts";
import { ByteQueue } from "./byte-queue.ts";
import { payloadLength } from "./packets.ts";
import { HEADER_BYTES } from "./protocol.ts";

/** Reading stops once this much has arrived that nobody has taken, unless it is part of a packet that is awaited. */
const READ_AHEAD_BYTES = 64 << 10;
/** How long a peer has to take the last bytes and close its side. */
const LINGER_MS = 5000;

/** One of the relay's two connections: to the client, or to MySQL. It reads only as fast as its bytes are taken. */
export class Leg {
  /** Called when bytes arrive, when there is room to write again, and when the connection ends. */
  onChange: () => void = () => {};
  /** Why the connection broke, if it did. */
  error: Error | undefined;
  readonly #clock: Clock;
  readonly #input = new ByteQueue();
  /** The TCP connection. `#socket` is the same, or the TLS that lies on it. */
  readonly #transport: Socket;
  #socket: Socket;
  #hasEndedWriting = false;
  #lingerLimit: Timer | undefined;
  /** After `half-closed` the peer sends nothing more, but may still read. */
  #state: "open" | "half-closed" | "closed" = "open";
  #awaitedBytes = 0;
  #isPaused = false;

  constructor(socket: Socket, clock: Clock) {
    this.#transport = socket;
    this.#socket = socket;
    this.#clock = clock;
    this.#attach();
  }

  /** What has arrived and is not yet taken. */
  get bytes(): Buffer {
    return this.#input.bytes;
  }

  /** No more will arrive. `bytes` may still hold some. */
  get hasEnded(): boolean {
    return this.#state !== "open";
  }

  get isClosed(): boolean {
    return this.#state === "closed";
  }

  /** The peer has yet to take what was written. A closed leg drops what it is given, so it is never congested. */
  get isCongested(): boolean {
    return this.#state !== "closed" && this.#socket.writableNeedDrain;
  }

  get isSecure(): boolean {
    return this.#socket instanceof TLSSocket;
  }

  /** The peer's IP address. It is empty if the connection has already been reset. */
  get peerAddress(): string {
    return this.#socket.remoteAddress ?? "";
  }

  take(count: number): Buffer {
    const taken = this.#input.take(count);
    this.#awaitedBytes = 0;
    this.#regulate();
    return taken;
  }

  /** Takes the next packet with its header, or reads on until it is whole. */
  takePacket(): Buffer | undefined {
    const { bytes } = this;
    if (bytes.length < HEADER_BYTES) return undefined;
    const length = HEADER_BYTES + payloadLength(bytes);
    if (bytes.length >= length) return this.take(length);
    this.#awaitedBytes = length;
    this.#regulate();
    return undefined;
  }

  /** Text is written with one byte for each character. */
  write(bytes: Buffer | string): void {
    if (this.#socket.writable && !this.#hasEndedWriting) this.#socket.write(bytes, "latin1");
  }

  /** Goes on over the TLS socket that `wrap` lays on the present one. */
  secure(wrap: (socket: Socket) => TLSSocket): TLSSocket {
    // A client's TLS hello can arrive in one chunk with its request for TLS.
    const secured = wrap(this.release());
    this.#socket = secured;
    this.#attach();
    return secured;
  }

  /** Gives up the socket, paused, with the bytes that were not taken put back. */
  release(): Socket {
    const socket = this.#socket.pause();
    socket.off("data", this.#onData).off("drain", this.#onDrain).off("end", this.#onEnd).off("close", this.#onClose);
    if (this.bytes.length > 0 && socket.readable) socket.unshift(this.#input.take(this.bytes.length));
    this.#isPaused = false;
    return socket;
  }

  /**
   * Tells the peer that nothing more is coming, and goes on reading. TLS's own notice of that is left out: MySQL takes
   * a client for gone only if no unread byte comes before the end of the TCP stream, and the notice is such bytes.
   */
  endWriting(): void {
    if (this.#hasEndedWriting || !this.#socket.writable) return;
    this.#hasEndedWriting = true;
    this.#socket.write("", () => this.#transport.end());
  }

  /** Gives the peer a limited time to close its side, after which the connection is destroyed. */
  linger(): void {
    if (this.#lingerLimit) return;
    const socket = this.#socket;
    this.#lingerLimit = this.#clock.after(LINGER_MS, () => socket.destroy(), { background: true });
    socket.once("close", () => this.#lingerLimit?.cancel());
  }

  /** Sends what was written, and closes. Input is still read, since unread bytes would reset the connection. */
  close(): void {
    if (this.isClosed) return;
    this.linger();
    this.#socket.off("data", this.#onData).end().resume();
    this.#onClose();
  }

  /** Resolves once all that was written before `close` has left the process, or never will. */
  async sent(): Promise<void> {
    await finished(this.#socket, { readable: false }).catch(() => {});
  }

  destroy(): void {
    this.#socket.destroy();
    this.#onClose();
  }

  #attach(): void {
    this.#socket.on("data", this.#onData).on("drain", this.#onDrain).on("end", this.#onEnd).on("close", this.#onClose);
    // A close follows every error.
    this.#socket.on("error", (error) => (this.error ??= error));
  }

  #regulate(): void {
    const isFull = this.bytes.length >= Math.max(READ_AHEAD_BYTES, this.#awaitedBytes);
    if (isFull === this.#isPaused || this.isClosed) return;
    this.#isPaused = isFull;
    if (isFull) this.#socket.pause();
    else this.#socket.resume();
  }

  readonly #onData = (chunk: Buffer): void => {
    this.#input.push(chunk);
    this.onChange();
    this.#regulate();
  };

  readonly #onDrain = (): void => this.onChange();

  readonly #onEnd = (): void => {
    if (this.#state === "open") this.#state = "half-closed";
    this.onChange();
  };

  readonly #onClose = (): void => {
    this.#state = "closed";
    this.onChange();
  };
}
