import { auditContinuously } from "./audit/passes.ts";
import { Definitions } from "./cache/definitions.ts";
import type { Config } from "./config/config.ts";
import { routesOf } from "./http/routes.ts";
import { HttpServer } from "./http/server.ts";
import { startCandidate } from "./invalidation/candidate.ts";
import type { Plan } from "./mapping/plan.ts";
import { startProxy } from "./proxy/proxy.ts";
import type { Log } from "./report/log.ts";
import { Metrics } from "./report/metrics.ts";
import { RespServer } from "./resp/server.ts";

export interface Daemon {
  /** Answers the reads in hand, then hands the tailer's seat on. */
  stop(): Promise<void>;
}

/** The wiring: one proxy, and one candidate for tailer. */
export async function startDaemon(config: Config, plan: Plan, log: Log): Promise<Daemon> {
  const metrics = new Metrics();
  const definitions = new Definitions(config, plan, log);
  const proxy = startProxy(definitions, log, metrics);
  const http = new HttpServer(
    config,
    routesOf(proxy, () => metrics.registry.metrics()),
    log,
  );
  const resp = config.resp && new RespServer(config.resp, proxy);
  log.info("listening", { url: await http.listen(), resp: await resp?.listen() });
  const candidate = await startCandidate(definitions, log, metrics, (signal) => auditContinuously(proxy, signal));
  return {
    async stop() {
      await Promise.all([http.close(), resp?.close()]);
      await Promise.all([proxy.stop(), candidate.stop()]);
    },
  };
}
