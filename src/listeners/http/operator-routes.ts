import { readdirSync, readFileSync } from "node:fs";
import type { IncomingMessage } from "node:http";
import { z } from "zod";
import type { Purged, PurgeRequest } from "../../operate/purge.ts";
import { QUERY_ORDERS, type QuerySearch } from "../../operate/shape-lists.ts";
import { ReadError } from "../../read/read-error.ts";
import type { Inspection, Overview, Queries, Recent } from "../../runtime/api-types.ts";
import type { Log } from "../../runtime/log.ts";
import { METRICS_CONTENT_TYPE } from "../../runtime/metrics.ts";
import { inOneLine, type Problem } from "../../runtime/problem.ts";
import { BYTES } from "../../store/body.ts";
import { bytesReply, jsonReply, parseJson, type Reply, type Route, readBody, toBytes } from "./reply.ts";

/** What the routes for operators need of the process. */
export interface OperatorService {
  /** Undefined when it is ready. */
  obstacle(): Problem | undefined;
  isStopping(): boolean;
  /** The metrics of all workers, as Prometheus reads them. */
  scrape(): Promise<string>;
  overview(): Promise<Overview>;
  queries(search: QuerySearch): Promise<Queries>;
  /** The last ones that hold the text. */
  invalidations(filter: string): Promise<Recent>;
  inspect(key: string, compare: boolean): Promise<Inspection[]>;
  purge(request: PurgeRequest): Promise<Purged[]>;
}

const PACKAGE = new URL("../../../", import.meta.url);
const PAGE_SCRIPTS = "dist/listeners/page/";

const purgeFormat = z.union(
  [z.strictObject({ cache: z.string() }), z.strictObject({ key: z.string() }), z.strictObject({ table: z.string() })],
  "Give a cache, a key or a table",
);

const searchFormat = z.object({
  sort: z.enum(QUERY_ORDERS).default("reads"),
  filter: z.string().default(""),
  limit: z.coerce.number().int().positive().default(Number.MAX_SAFE_INTEGER),
});

/** The page holds no data, so it needs no token. It asks for one when `/v1/status` does. */
function pageFile(path: string, type: string): Route {
  const policy =
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; form-action 'none'; frame-ancestors 'none'";
  const bytes = readFileSync(new URL(path, PACKAGE), BYTES);
  return {
    method: "GET",
    needs: "nothing",
    handle: () => bytesReply(200, `${type}; charset=utf-8`, bytes, "Content-Security-Policy", policy),
  };
}

function queryOf({ url = "" }: IncomingMessage): URLSearchParams {
  return new URLSearchParams(url.slice(url.indexOf("?") + 1));
}

function searchOf(request: IncomingMessage): QuerySearch {
  const { data } = searchFormat.safeParse(Object.fromEntries(queryOf(request)));
  if (data) return data;
  throw new ReadError(
    "bad-request",
    `sort must be one of ${QUERY_ORDERS.join(", ")}, and limit a whole number from 1.`,
  );
}

/** The routes for operators, by path. */
export function operatorRoutes(operator: OperatorService, log: Log): Record<string, Route> {
  const ok = (): Reply => {
    if (operator.isStopping()) throw new ReadError("not-ready", "The process is stopping. Send new clients elsewhere.");
    return bytesReply(200, "text/plain", "ok\n");
  };
  return {
    "/": pageFile("page/index.html", "text/html"),
    "/page/style.css": pageFile("page/style.css", "text/css"),
    ...Object.fromEntries(
      readdirSync(new URL(PAGE_SCRIPTS, PACKAGE))
        .filter((name) => name.endsWith(".js"))
        .map((name) => [`/page/${name}`, pageFile(PAGE_SCRIPTS + name, "text/javascript")]),
    ),
    "/healthz": { method: "GET", needs: "nothing", handle: ok },
    "/readyz": {
      method: "GET",
      needs: "nothing",
      handle() {
        const obstacle = operator.obstacle();
        if (!obstacle) return ok();
        throw new ReadError("not-ready", `No read is answered from the cache. ${inOneLine(obstacle)}`);
      },
    },
    "/metrics": {
      method: "GET",
      needs: "read",
      handle: async () => bytesReply(200, METRICS_CONTENT_TYPE, toBytes(await operator.scrape())),
    },
    "/v1/status": { method: "GET", needs: "read", handle: async () => jsonReply(await operator.overview()) },
    "/v1/queries": {
      method: "GET",
      needs: "read",
      handle: async (request) => jsonReply(await operator.queries(searchOf(request))),
    },
    "/v1/invalidations": {
      method: "GET",
      needs: "read",
      handle: async (request) => jsonReply(await operator.invalidations(queryOf(request).get("filter") ?? "")),
    },
    "/v1/inspect": {
      method: "GET",
      needs: "read",
      async handle(request) {
        const query = queryOf(request);
        const key = query.get("key");
        if (key === null) throw new ReadError("bad-request", "Name a key, as in /v1/inspect?key=cache:shop:1");
        return jsonReply({ found: await operator.inspect(key, query.has("compare")) });
      },
    },
    "/v1/purge": {
      method: "POST",
      needs: "admin",
      async handle(request) {
        const purged = await operator.purge(
          parseJson(await readBody(request), purgeFormat, '{"cache":"shop"} or {"key":"cache:shop:1"}'),
        );
        for (const { cache, key } of purged) log.info("purged", { cache, key: key ?? undefined });
        return jsonReply({ purged });
      },
    },
  };
}
