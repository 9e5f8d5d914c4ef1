import { isServed } from "../mapping/definition.ts";
import type { Proxy } from "../proxy/proxy.ts";
import { ReadError } from "../proxy/read-error.ts";
import { openApi } from "./openapi.ts";
import { batchRoute, CACHES, readRoute } from "./reads.ts";
import { bytesReply, jsonReply, type Route, toBytes } from "./reply.ts";

/** By path. That of the caches stands for all below it. */
export function routesOf(proxy: Proxy, scrape: () => Promise<string>): Record<string, Route> {
  const { gate, definitions, metrics } = proxy;
  const ok = (): ReturnType<Route["handle"]> => bytesReply(200, "text/plain", "ok\n");
  return {
    [CACHES]: readRoute(proxy),
    "/v1/batch": batchRoute(proxy),
    "/v1/openapi.json": {
      method: "GET",
      needs: "read",
      handle: () => jsonReply(openApi(definitions.all.filter(isServed), definitions.config.http.token !== undefined)),
    },
    "/healthz": { method: "GET", needs: "nothing", handle: ok },
    "/readyz": {
      method: "GET",
      needs: "nothing",
      handle() {
        if (gate.verified) return ok();
        throw new ReadError("not-ready", "The tailer is not known to be within maxStaleness, so reads go to MySQL.");
      },
    },
    "/metrics": {
      method: "GET",
      needs: "read",
      handle: async () => bytesReply(200, metrics.registry.contentType, toBytes(await scrape())),
    },
  };
}
