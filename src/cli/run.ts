import cluster from "node:cluster";
import { loadConfig } from "../config/load.ts";
import { check, runnablePlan } from "../operate/check/check.ts";
import { createLog, logProblems } from "../runtime/log.ts";
import { failure, hasErrors, messageOf } from "../runtime/problem.ts";
import { startDaemon } from "../wiring/daemon.ts";
import { CommandError, Exit } from "./exit.ts";
import { limitHeapGrowth } from "./heap.ts";
import { superviseWorkers } from "./supervisor.ts";
import { answerScrapes, shareMetrics } from "./worker-side.ts";

export async function runCommand(options: { config: string; dryRun?: boolean }): Promise<Exit> {
  const signalled = new Promise<NodeJS.Signals>((resolve) => process.on("SIGTERM", resolve).on("SIGINT", resolve));
  // Unheard, it would end a process that is still starting.
  process.on("SIGHUP", () => {});
  const file = options.config;
  const { config, problems: inFile, files } = loadConfig(file, process.env);
  if (!config) throw new CommandError(Exit.usage, inFile);
  if (options.dryRun) {
    const stop = new AbortController();
    void signalled.then(() => stop.abort());
    return (await import("./dry-run.ts")).dryRun(config, stop.signal);
  }
  const log = createLog(config.log);
  if (config.workers > 1 && cluster.isPrimary) return superviseWorkers(config.workers, signalled, log);
  if (cluster.isWorker) answerScrapes();

  const checked = await Promise.race([check(config), signalled]);
  if (typeof checked === "string") return Exit.fine;
  // The MySQL listener stands in front of all of an application's statements, and without Redis it is a plain relay.
  const found = checked.problems.map((problem) =>
    config.sql && problem.code === "redis-connect" ? { ...problem, severity: "warning" as const } : problem,
  );
  const plan = runnablePlan({ ...checked, problems: found });
  const problems = [...inFile, ...found];
  if (!plan || hasErrors(inFile)) throw new CommandError(Exit.failure, problems);
  logProblems(log, "check", problems);
  const daemon = await startDaemon({
    file,
    files,
    config,
    plan,
    log,
    share: cluster.isWorker ? shareMetrics : undefined,
  }).catch((error: unknown) => {
    if ((error as NodeJS.ErrnoException).syscall === undefined) throw error;
    const fix = "Stop what uses the address, or give this process another.";
    throw new CommandError(Exit.failure, [failure("listen", file, messageOf(error), fix)]);
  });
  limitHeapGrowth(() => daemon.nearCacheBytes());
  process.on("SIGHUP", () => daemon.reload());
  if (cluster.isWorker) process.send?.("listening");
  const signal = await signalled;
  log.info("stopping", { signal });
  // Whoever presses Ctrl-C has no load balancer to wait for.
  if (signal === "SIGTERM") await daemon.drain();
  await daemon.stop();
  return Exit.fine;
}
