import cluster, { type Worker } from "node:cluster";
import { AggregatorRegistry } from "prom-client";
import { deferred } from "../runtime/async.ts";
import type { Log } from "../runtime/log.ts";
import { messageOf } from "../runtime/problem.ts";
import { Exit } from "./exit.ts";

const RESTART_AFTER_MS = 1000;

export interface Scraped {
  readonly scraped?: string;
  readonly error?: string;
}

/**
 * Starts `count` worker processes that each run this same command, and replaces any that dies or cannot be
 * started. It returns after a signal, or with a failure if the first worker is lost before it listens.
 */
export async function superviseWorkers(count: number, signalled: Promise<NodeJS.Signals>, log: Log): Promise<Exit> {
  const registry = new AggregatorRegistry();
  const workers = new Set<Worker>();
  const failed = deferred<undefined>();
  let phase: "starting" | "running" | "stopping" = "starting";
  const replaceWorker = (): void => {
    if (phase === "starting") failed.resolve(undefined);
    else setTimeout(fork, RESTART_AFTER_MS);
  };
  const failedToStart = (error: unknown): void => {
    log.error("a worker cannot be started", { error: messageOf(error) });
    replaceWorker();
  };
  const fork = (): void => {
    if (phase === "stopping") return;
    // Node throws for some failures, such as ENOMEM. For others, such as EAGAIN, it sends "error" and never "exit".
    try {
      const worker = cluster.fork();
      if (worker.process.pid === undefined) worker.on("error", failedToStart);
      else supervise(worker);
    } catch (error) {
      failedToStart(error);
    }
  };
  const supervise = (worker: Worker): void => {
    worker.on("error", (error) => log.warn("a worker cannot be reached", { error: messageOf(error) }));
    workers.add(worker);
    worker.on("message", (message) => {
      if (message === "listening" && phase === "starting") {
        phase = "running";
        for (let more = 1; more < count; more++) fork();
      } else if (message === "scrape") {
        const reply = (answer: Scraped): unknown => worker.send(answer);
        registry.clusterMetrics().then(
          (scraped) => reply({ scraped }),
          (error: unknown) => reply({ error: messageOf(error) }),
        );
      }
    });
    worker.on("exit", (code, signal) => {
      workers.delete(worker);
      if (phase === "stopping") return;
      if (phase === "running") log.error("a worker ended, and will be replaced", { code, signal });
      replaceWorker();
    });
  };
  process.on("SIGHUP", () => workers.forEach((worker) => worker.process.kill("SIGHUP")));
  // Start one worker alone, so that a problem with the config is printed once. The others follow when it listens.
  fork();
  const signal = await Promise.race([signalled, failed.promise]);
  phase = "stopping";
  await Promise.all([...workers].map((worker) => stopWorker(worker, signal ?? "SIGTERM")));
  return signal ? Exit.fine : Exit.failure;
}

function stopWorker(worker: Worker, signal: NodeJS.Signals): Promise<void> {
  return new Promise((resolve) => {
    worker.once("exit", () => resolve());
    worker.process.kill(signal);
  });
}
