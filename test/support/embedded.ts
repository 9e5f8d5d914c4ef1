import { loadConfig } from "../../src/config/load.ts";
import { connectorFor } from "../../src/drivers/mysql/connector.ts";
import { Pool } from "../../src/drivers/mysql/pool.ts";
import { check } from "../../src/operate/check/check.ts";
import { Loader } from "../../src/read/configured/loader.ts";
import { checkParams, type Given, requestOf } from "../../src/read/configured/request.ts";
import { toReadError } from "../../src/read/to-read-error.ts";
import { systemClock } from "../../src/runtime/clock.ts";
import { Metrics } from "../../src/runtime/metrics.ts";
import { formatProblems, hasErrors, type Problem } from "../../src/runtime/problem.ts";
import { Replicas } from "../../src/source/replicas.ts";
import { jsonOf } from "../../src/store/body.ts";
import { startDaemon } from "../../src/wiring/daemon.ts";
import { type LogLine, type Running, running, type Settings, writeConfig } from "./cachetail.ts";

export interface Embedded extends Running {
  /** What a read should answer now, from MySQL alone: the JSON, or the status if that is not 200. */
  readonly fromMysql: (cache: string, params: readonly Given[]) => Promise<string | number>;
  readonly file: string;
  /** The warnings of `check` at its start. */
  readonly problems: readonly Problem[];
  /** The hits of all caches so far, without the time that a scrape takes. */
  readonly hits: () => number;
  readonly stop: () => Promise<void>;
}

/** Runs cachetail inside the test's own process, which starts several times faster. Its log goes to `lines`. */
export async function embed(settings: Settings, lines: LogLine[]): Promise<Embedded> {
  const file = writeConfig(settings);
  const { config, problems: inFile, files } = loadConfig(file.path, {});
  if (!config) throw new Error(formatProblems(inFile));
  const { plan, problems } = await check(config);
  if (!plan || hasErrors(problems)) throw new Error(formatProblems(problems));

  const first = lines.length;
  const write = (level: string) => (message: string, fields?: object) => void lines.push({ level, message, ...fields });
  const log = { error: write("error"), warn: write("warn"), info: write("info") };
  let metrics: Metrics;
  const daemon = await startDaemon({
    file: file.path,
    files,
    config,
    plan,
    log,
    share(own) {
      metrics = own;
      return () => own.registry.metrics();
    },
  });
  const pool = new Pool(connectorFor(config.mysql), config.mysql, systemClock);
  const replicas = new Replicas(new Map(), 0, systemClock, log);
  const loader = new Loader({ pool, replicas, limits: config.mysql, clock: systemClock, metrics: new Metrics() });
  let stopping: Promise<void> | undefined;
  return {
    ...(await running(() => lines.slice(first))),
    file: file.path,
    problems,
    hits: () => metrics.readTotals.hits,
    async fromMysql(cache, params) {
      const definition = plan.servedNamed(cache);
      if (!definition) throw new Error(`There is no served cache "${cache}".`);
      try {
        const { body } = await loader.load(requestOf(definition, checkParams(definition, params)));
        return jsonOf(body) ?? 404;
      } catch (error) {
        return toReadError(error).status;
      }
    },
    stop: () =>
      (stopping ??= daemon.stop().finally(() => {
        pool.close();
        file.remove();
      })),
  };
}
