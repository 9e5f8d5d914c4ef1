import { Definitions } from "./cache/definitions.ts";
import type { Config } from "./config/config.ts";
import { startCandidate } from "./invalidation/candidate.ts";
import type { Plan } from "./mapping/plan.ts";
import { HttpProxy } from "./proxy/http.ts";
import { startProxy } from "./proxy/proxy.ts";
import type { Log } from "./report/log.ts";
import { Metrics } from "./report/metrics.ts";

export interface Daemon {
  /** Answers the reads in hand, then hands the tailer's seat on. */
  stop(): Promise<void>;
}

/** The wiring: one proxy, and one candidate for tailer. */
export async function startDaemon(config: Config, plan: Plan, log: Log): Promise<Daemon> {
  const metrics = new Metrics();
  const definitions = new Definitions(config, plan, log);
  const proxy = startProxy(definitions, log, metrics);
  const http = new HttpProxy(config.http, proxy);
  log.info("listening", { url: await http.listen() });
  const candidate = await startCandidate(definitions, log, metrics);
  return {
    async stop() {
      await http.close();
      await Promise.all([proxy.stop(), candidate.stop()]);
    },
  };
}
