import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { LOOPBACK } from "./servers/free-port.ts";

export interface SlowRelay {
  readonly port: number;
  /** Every round trip from now on takes this much longer. It starts at 0. */
  readonly setDelay: (ms: number) => void;
  readonly stop: () => void;
}

/** A TCP relay that makes a server seem far away. Replies are late, but any number can be on their way at once. */
export async function startSlowRelay(targetPort: number): Promise<SlowRelay> {
  const clients = new Set<Socket>();
  let delayMs = 0;

  const listener = createServer({ noDelay: true }, (client) => {
    const server = connect({ host: LOOPBACK, port: targetPort, noDelay: true });
    let passedOn: Promise<unknown> = Promise.resolve();
    const passOnLater = (step: () => void): void => {
      passedOn = Promise.all([passedOn, delayMs > 0 ? sleep(delayMs) : undefined]).then(step);
    };
    clients.add(client);
    client.pipe(server);
    client.on("close", () => {
      clients.delete(client);
      server.destroy();
    });
    server.on("data", (bytes) => passOnLater(() => client.write(bytes)));
    server.on("close", () => passOnLater(() => client.end()));
    // A close follows every error.
    for (const socket of [client, server]) socket.on("error", () => {});
  });
  await once(listener.listen(0, LOOPBACK), "listening");

  return {
    port: (listener.address() as AddressInfo).port,
    setDelay(ms) {
      delayMs = ms;
    },
    stop() {
      listener.close();
      for (const client of clients) client.destroy();
    },
  };
}
