import { connect, type Socket } from "node:net";
import { onTestFinished } from "vitest";
import type { Config } from "../../src/config/config.ts";
import { readRoutes } from "../../src/listeners/http/read-routes.ts";
import { HttpServer } from "../../src/listeners/http/server.ts";
import { streamPartsOf } from "../../src/listeners/http/stream.ts";
import { Pacer } from "../../src/listeners/pacer.ts";
import type { LoadLimits } from "../../src/listeners/read-service.ts";
import { ReplyBudget } from "../../src/listeners/reply-budget.ts";
import type { KeyService } from "../../src/listeners/resp/keys.ts";
import { RespServer } from "../../src/listeners/resp/server.ts";
import { Plan } from "../../src/plan/plan.ts";
import { Copies } from "../../src/read/configured/copies.ts";
import { Gate } from "../../src/read/gate.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import type { Log } from "../../src/runtime/log.ts";
import { cachesOf, fakeCatalog } from "./fake-catalog.ts";
import { ManualClock } from "./manual-clock.ts";

const LOG: Log = { error: () => {}, warn: () => {}, info: () => {} };

export interface Listening {
  readonly close: () => Promise<void>;
  readonly budget: ReplyBudget;
  /** The budget's clock. */
  readonly clock: ManualClock;
  readonly send: (request: string) => Socket;
}

interface Options {
  readonly token?: string;
  /** Each read waits for this. */
  readonly beforeRead?: () => Promise<void>;
}

/** Starts a real listener on a cache whose values are as long as their key says. */
export async function listen(protocol: "http" | "resp", { token, beforeRead }: Options = {}): Promise<Listening> {
  const caches = cachesOf([{ name: "text", key: "text:{id}", query: "SELECT id FROM doc WHERE id = :id" }]);
  const plan = await Plan.derive(caches, fakeCatalog({ tables: { doc: "id" } }));
  const service: KeyService = {
    noteWritten: async () => {},
    plan: () => plan,
    read: async ({ values: [bytes = ""] }) => {
      await beforeRead?.();
      return { outcome: "hit", body: `${bytes.padEnd(22)}<${"~".repeat(Number(bytes))}>` };
    },
  };
  const clock = new ManualClock();
  const limits = { poolSize: 16, queueLimit: 1000, queryTimeoutMs: 10_000 };
  const copies = new Copies({ gate: new Gate(1000, 1, clock), keyOf: () => undefined, maxStalenessMs: 1000, clock });
  const load: LoadLimits = { copies, pacer: new Pacer(systemClock), budget: new ReplyBudget(clock), limits, clock };
  const http = { listen: { host: "127.0.0.1", port: 0 }, token };
  const server =
    protocol === "http"
      ? new HttpServer(
          { http, mysql: limits as Config["mysql"] },
          readRoutes(service, load, http, LOG),
          streamPartsOf(service, load, LOG),
        )
      : new RespServer(http, service, load, LOG);
  const port = Number(new URL(await server.listen()).port);
  const sockets: Socket[] = [];
  onTestFinished(async () => {
    for (const socket of sockets) socket.destroy();
    await server.close();
  });
  return {
    close: () => server.close(),
    budget: load.budget,
    clock,
    send(request) {
      // A client that is disconnected for stalling may see a reset.
      const socket = connect(port, "127.0.0.1").on("error", () => {});
      sockets.push(socket);
      socket.write(request);
      return socket;
    },
  };
}
