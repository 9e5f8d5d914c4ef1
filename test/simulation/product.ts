import { join } from "node:path";
import { pathToFileURL } from "node:url";

/** The parts of cachetail that the simulation starts. */
export type Product = typeof import("../../src/client/memory.ts") &
  typeof import("../../src/config/load.ts") &
  typeof import("../../src/database/catalog.ts") &
  typeof import("../../src/database/planner.ts") &
  typeof import("../../src/drivers/mysql/connector.ts") &
  typeof import("../../src/drivers/mysql/errors.ts") &
  typeof import("../../src/drivers/mysql/session.ts") &
  typeof import("../../src/listeners/pacer.ts") &
  typeof import("../../src/listeners/reply-budget.ts") &
  typeof import("../../src/plan/plan.ts") &
  typeof import("../../src/read/configured/request.ts") &
  typeof import("../../src/runtime/metrics.ts") &
  typeof import("../../src/runtime/setbacks.ts") &
  typeof import("../../src/store/body.ts") &
  typeof import("../../src/wiring/candidate.ts") &
  typeof import("../../src/wiring/marking.ts") &
  typeof import("../../src/wiring/proxy.ts") &
  typeof import("../../src/wiring/sql-cache.ts") & {
    readonly ClientStream: ClientSide["Stream"];
    readonly ProxyStream: ProxySide["Stream"];
    readonly streamPartsOf: ProxySide["streamPartsOf"];
  };

/** Each side of the stream protocol has a class named `Stream`. */
type ClientSide = typeof import("../../src/client/stream.ts");
type ProxySide = typeof import("../../src/listeners/http/stream.ts");

const MODULES = [
  "client/memory",
  "config/load",
  "database/catalog",
  "database/planner",
  "drivers/mysql/connector",
  "drivers/mysql/errors",
  "drivers/mysql/session",
  "listeners/pacer",
  "listeners/reply-budget",
  "plan/plan",
  "read/configured/request",
  "runtime/metrics",
  "runtime/setbacks",
  "store/body",
  "wiring/candidate",
  "wiring/marking",
  "wiring/proxy",
  "wiring/sql-cache",
];

/** Loads the build in a folder, which may be a mutant's. */
export async function loadProduct(root: string): Promise<Product> {
  const load = (name: string): Promise<unknown> => import(pathToFileURL(join(root, "dist", `${name}.js`)).href);
  const { Stream: ClientStream } = (await load("client/stream")) as ClientSide;
  const { Stream: ProxyStream, streamPartsOf } = (await load("listeners/http/stream")) as ProxySide;
  const modules = await Promise.all(MODULES.map(load));
  return Object.assign({ ClientStream, ProxyStream, streamPartsOf }, ...modules) as Product;
}
