import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { LOOPBACK } from "./servers/free-port.ts";

/** One relayed connection. */
export interface Link {
  /** Keeps the server's bytes back, with both sockets open, until the returned function is called. */
  readonly hold: () => () => void;
  readonly cut: () => void;
}

/** Sees a connection's bytes before they are passed on. */
export interface Tap {
  readonly request?: (bytes: Buffer) => void;
  readonly reply?: (bytes: Buffer) => void;
}

export interface Relay {
  readonly port: number;
  /** The connections that are open. */
  readonly links: ReadonlySet<Link>;
  readonly stop: () => void;
}

/** A TCP relay to a port on loopback, for any protocol. With a function, each new connection asks which port. */
export async function startRelay(
  target: number | (() => number),
  tap: (link: Link) => Tap = () => ({}),
): Promise<Relay> {
  const links = new Set<Link>();
  const server = createServer({ noDelay: true }, (client) => {
    const link = join(
      client,
      connect({ host: LOOPBACK, port: typeof target === "number" ? target : target(), noDelay: true }),
      tap,
    );
    links.add(link);
    client.on("close", () => links.delete(link));
  });
  await once(server.listen(0, LOOPBACK), "listening");
  return {
    port: (server.address() as AddressInfo).port,
    links,
    stop() {
      server.close();
      for (const link of links) link.cut();
    },
  };
}

function join(client: Socket, server: Socket, makeTap: (link: Link) => Tap): Link {
  const holds = new Set<symbol>();
  const waiting: Buffer[] = [];
  let serverClosed = false;

  // A hold keeps back the server's close too, as a dead network would.
  const forward = (): void => {
    if (holds.size > 0) return;
    for (const bytes of waiting.splice(0)) client.write(bytes);
    if (serverClosed) client.end();
  };
  const link: Link = {
    hold() {
      const hold = Symbol();
      holds.add(hold);
      return () => {
        holds.delete(hold);
        forward();
      };
    },
    cut() {
      client.destroy();
      server.destroy();
    },
  };
  const tap = makeTap(link);

  client.on("data", (bytes) => {
    tap.request?.(bytes);
    server.write(bytes);
  });
  server.on("data", (bytes) => {
    tap.reply?.(bytes);
    waiting.push(bytes);
    forward();
  });
  client.on("close", link.cut);
  server.on("close", () => {
    serverClosed = true;
    forward();
  });
  // A close follows every error.
  for (const socket of [client, server]) socket.on("error", () => {});
  return link;
}
