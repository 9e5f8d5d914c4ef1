import { EventEmitter } from "node:events";
import type { Link, Network } from "./network.ts";
import type { Actor } from "./scheduler.ts";

/** The part of a socket that both sides of the stream protocol use. Its buffers never fill. */
export class SimulatedSocket extends EventEmitter {
  destroyed = false;
  readonly writableNeedDrain = false;
  readonly #send: (bytes: Buffer) => void;
  readonly #onDestroy: () => void;

  constructor(send: (bytes: Buffer) => void, onDestroy: () => void) {
    super();
    this.#send = send;
    this.#onDestroy = onDestroy;
  }

  get writable(): boolean {
    return !this.destroyed;
  }

  write(text: string, encoding?: BufferEncoding): void {
    if (!this.destroyed) this.#send(Buffer.from(text, encoding));
  }

  receive(bytes: Buffer): void {
    if (!this.destroyed) this.emit("data", bytes);
  }

  destroy(): void {
    if (this.destroyed) return;
    this.destroyed = true;
    this.#onDestroy();
    queueMicrotask(() => this.emit("close"));
  }

  isPaused(): boolean {
    return false;
  }

  ref(): void {}

  unref(): void {}
}

/** A connection between a client and a proxy. Each end hears nothing while its process is paused. */
export class SocketPair {
  readonly link: Link;
  readonly clientEnd: SimulatedSocket;
  readonly proxyEnd: SimulatedSocket;

  /** `onProxyWrite` is called as the proxy writes. What it gives is called when the client has taken those bytes in. */
  constructor(network: Network, client: Actor, proxy: Actor, onProxyWrite: (bytes: Buffer) => () => void) {
    const { scheduler, chance } = network;
    const atProxy = (action: () => void): unknown => scheduler.after(0, action, proxy);
    const link = network.open("client", client, proxy, () => {
      this.clientEnd.destroy();
      atProxy(() => this.proxyEnd.destroy());
    });
    this.link = link;
    this.clientEnd = new SimulatedSocket(
      (bytes) => link.toServer(() => (proxy.alive ? atProxy(() => this.proxyEnd.receive(bytes)) : link.reset())),
      () => {
        link.toServer(() => atProxy(() => this.proxyEnd.destroy()));
        link.close();
      },
    );
    this.proxyEnd = new SimulatedSocket(
      (bytes) => {
        const onTaken = onProxyWrite(bytes);
        // A message can arrive in pieces.
        const cut = chance.happens(0.1) ? chance.below(bytes.length) : 0;
        if (cut > 0) link.toClient(() => this.clientEnd.receive(bytes.subarray(0, cut)));
        link.toClient(() => {
          this.clientEnd.receive(bytes.subarray(cut));
          onTaken();
        });
      },
      () => link.toClient(() => this.clientEnd.destroy()),
    );
  }
}
