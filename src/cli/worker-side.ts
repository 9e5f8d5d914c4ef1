// What a worker shares with its supervisor, and through it with the other workers.

import { AggregatorRegistry } from "prom-client";
import { type Deferred, deferred } from "../runtime/async.ts";
import { systemClock } from "../runtime/clock.ts";
import type { Metrics } from "../runtime/metrics.ts";
import type { Scraped } from "./supervisor.ts";

const SCRAPE_TIMEOUT_MS = 10_000;

/** A scrape waits for every worker, so call this as soon as one starts. Until `shareMetrics`, it answers with no metrics. */
export function answerScrapes(): void {
  // The constructor installs the listener for the supervisor's requests.
  new AggregatorRegistry();
}

/**
 * Lets the supervisor collect this worker's metrics. Returns a function that fetches the combined metrics of all
 * workers.
 */
export function shareMetrics(metrics: Metrics): () => Promise<string> {
  AggregatorRegistry.setRegistries(metrics.registry);
  const waiting: Deferred<string>[] = [];
  process.on("message", ({ scraped, error }: Scraped) => {
    if (scraped !== undefined) waiting.shift()?.resolve(scraped);
    else if (error !== undefined) waiting.shift()?.reject(new Error(error));
  });
  return () => {
    const answer = deferred<string>();
    waiting.push(answer);
    process.send?.("scrape");
    return systemClock.within(SCRAPE_TIMEOUT_MS, "Collecting the workers' metrics", answer.promise);
  };
}
