import { isLoopback } from "../config/address.ts";
import type { Config } from "../config/config.ts";
import { type OperatorService, operatorRoutes } from "../listeners/http/operator-routes.ts";
import { readRoutes } from "../listeners/http/read-routes.ts";
import { HttpServer } from "../listeners/http/server.ts";
import { streamPartsOf } from "../listeners/http/stream.ts";
import { DRAIN_MS } from "../listeners/listen.ts";
import type { BeginLogin } from "../listeners/mysql/conversation.ts";
import { MysqlListener } from "../listeners/mysql/server.ts";
import { Pacer } from "../listeners/pacer.ts";
import type { LoadLimits } from "../listeners/read-service.ts";
import { ReplyBudget } from "../listeners/reply-budget.ts";
import type { KeyService } from "../listeners/resp/keys.ts";
import { RespServer } from "../listeners/resp/server.ts";
import { WrittenKeys, type WrittenKeysParts } from "../read/marks/written-keys.ts";
import type { Context } from "./context.ts";
import type { Proxy } from "./proxy.ts";

/** What the other listeners get, if the MySQL listener has taken all the time of a stop. */
const LEAST_DRAIN_MS = 1000;

export interface Listeners {
  /** Takes up new tokens, users and certificates, for the requests and connections to come. */
  renew(config: Config): void;
  /** Goes on serving while the MySQL listener's clients move elsewhere. */
  drain(limitMs: number): Promise<void>;
  /** Answers the requests in hand, and takes no more. */
  close(): Promise<void>;
}

export async function startListeners(
  context: Context,
  { reads, copies }: Pick<Proxy, "reads" | "copies">,
  operator: OperatorService,
  marking: Pick<WrittenKeysParts, "marks" | "openMark" | "gate">,
  beginLogin: BeginLogin | undefined,
): Promise<Listeners> {
  const { host, planner, log, metrics } = context;
  const { config } = planner.current;
  const { clock } = host;
  const pacer = new Pacer(clock);
  const load: LoadLimits = { pacer, copies, budget: new ReplyBudget(clock), limits: config.mysql, clock };
  const http = new HttpServer(
    config,
    { ...readRoutes(reads, load, config.http, log), ...operatorRoutes(operator, log) },
    streamPartsOf(reads, load, log),
  );
  const written = new WrittenKeys({ ...marking, reader: reads, maxStalenessMs: config.maxStalenessMs, clock });
  const keys: KeyService = {
    plan: () => reads.plan(),
    read: (request, strong, caller, now) => written.read(request, strong, caller, now),
    noteWritten: (requests) => written.noteWritten(requests),
  };
  const resp = config.resp && new RespServer(config.resp, keys, load, log);
  const sql =
    config.sql &&
    beginLogin &&
    new MysqlListener({
      config: config.sql,
      mysql: config.mysql,
      isLocal: isLoopback,
      beginLogin,
      pacer,
      budget: load.budget,
      metrics,
      clock,
      log,
    });
  log.info("listening", { url: await http.listen(), resp: await resp?.listen(), sql: await sql?.listen() });
  return {
    renew(renewed) {
      http.renew(renewed.http);
      if (renewed.resp) resp?.renew(renewed.resp);
      if (renewed.sql) sql?.renew(renewed.sql);
    },
    drain: async (limitMs) => sql?.drain(limitMs),
    async close() {
      const deadline = clock.now() + DRAIN_MS;
      // For as long as it serves, health checks must get an answer.
      await sql?.close();
      const limitMs = Math.max(deadline - clock.now(), LEAST_DRAIN_MS);
      await Promise.all([http.close(limitMs), resp?.close(limitMs)]);
    },
  };
}
