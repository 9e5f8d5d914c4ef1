import { DelayedError, type Job, Queue, Worker } from "bullmq";
import type { Config } from "../config/config.ts";
import { createClient, type Redis } from "../drivers/redis/client.ts";
import type { Clock } from "../runtime/clock.ts";
import type { Log } from "../runtime/log.ts";
import { messageWithoutValues } from "../runtime/problem.ts";
import { lookAgainMs, MAX_REPLICA_LAG_MS, type Replicas } from "../source/replicas.ts";
import type { Names } from "../store/names.ts";
import type { StateStore } from "../store/state.ts";
import type { Actions, Step } from "./app-keys/actions.ts";
import { fromStoredJob, type SecondDelete, type StoredJob, toStoredJob } from "./second-delete.ts";

const ADD_TIMEOUT_MS = 5000;
const CLOSE_TIMEOUT_MS = 2000;

interface JobData extends StoredJob {
  /** The delay begins once this replica has these transactions. */
  readonly awaits?: { readonly replica: string; readonly gtids: string; readonly delayMs: number };
}

export interface SecondDeleteParts {
  readonly config: Pick<Config, "redis" | "queue">;
  readonly names: Names;
  readonly actions: Actions;
  readonly state: StateStore;
  readonly replicas: Replicas;
  readonly clock: Clock;
  readonly log: Log;
}

/** Repeats invalidations after a delay. The jobs lie in Redis, and any process may run them. */
export class SecondDeleteQueue {
  readonly #parts: SecondDeleteParts;
  readonly #clients: readonly [Redis, Redis];
  readonly #queue: Queue<JobData>;
  readonly #worker: Worker<JobData>;

  constructor(parts: SecondDeleteParts) {
    const { config, names, log } = parts;
    const report = (error: unknown): void => log.warn("second delete failed", { error: messageWithoutValues(error) });
    this.#parts = parts;
    this.#clients = [createClient(config.queue), createClient(config.queue, "retrying")];
    // Deployments that share a queue server must not run each other's jobs.
    const name = `second-delete-${config.redis.db}`;
    const common = { prefix: names.queue, skipVersionCheck: true };
    this.#queue = new Queue(name, {
      ...common,
      connection: this.#clients[0],
      streams: { events: { maxLen: 100 } },
      // Tried again every second for a day.
      defaultJobOptions: {
        attempts: 86_400,
        backoff: 1000,
        removeOnComplete: true,
        removeOnFail: 100,
        stackTraceLimit: 1,
      },
    });
    this.#worker = new Worker(name, (job, token) => this.#run(job, token), {
      ...common,
      connection: this.#clients[1],
      concurrency: 8,
      // A job that a killed process had in hand is taken up again within seconds, however often that happens.
      lockDuration: 3000,
      stalledInterval: 1000,
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      runRetryDelay: 500,
    });
    this.#queue.on("error", report);
    this.#worker.on("error", report).on("failed", (_, error) => report(error));
  }

  /** One job, and one more for each replica, from which an application may fill the old row for as long as it lags. */
  async add(secondDelete: SecondDelete, delayMs: number, gtids: string | undefined): Promise<void> {
    const data = toStoredJob(secondDelete);
    const waits = gtids === undefined ? [] : this.#parts.replicas.names.map((replica) => ({ replica, gtids, delayMs }));
    const adding = Promise.all([
      this.#queue.add("second-pass", data, { delay: delayMs }),
      ...waits.map((awaits) => this.#queue.add("second-pass", { ...data, awaits })),
    ]);
    await this.#parts.clock.within(ADD_TIMEOUT_MS, "Queueing a second delete", adding);
  }

  /** The count of jobs that are not done. */
  depth(): Promise<number> {
    return this.#parts.clock.within(
      ADD_TIMEOUT_MS,
      "Counting second deletes",
      this.#queue.getJobCountByTypes("delayed", "waiting", "active"),
    );
  }

  async close(): Promise<void> {
    const closing = Promise.all([this.#worker.close(), this.#queue.close()]);
    await this.#parts.clock
      .within(CLOSE_TIMEOUT_MS, "Closing the queue", closing)
      .catch((error: unknown) =>
        this.#parts.log.warn("the queue did not close in order", { error: messageWithoutValues(error) }),
      );
    // BullMQ has removed its listeners, and an error of a closing connection must not end the process.
    for (const client of this.#clients) client.on("error", () => {}).disconnect();
  }

  async #run(job: Job<JobData>, token: string | undefined): Promise<void> {
    const { awaits, ...data } = job.data;
    const secondDelete = await fromStoredJob(data, this.#parts.state);
    if (awaits) {
      const waitedMs = this.#parts.clock.wallMs() - job.timestamp;
      const lags =
        waitedMs < MAX_REPLICA_LAG_MS &&
        (await this.#parts.replicas.lacking(awaits.gtids, [awaits.replica])).length > 0;
      if (!lags) await job.updateData(data);
      await job.moveToDelayed(this.#parts.clock.wallMs() + (lags ? lookAgainMs(waitedMs) : awaits.delayMs), token);
      throw new DelayedError();
    }
    await this.#parts.state.purgeEntries(secondDelete.entries);
    for (const cache of secondDelete.flushed) await this.#parts.state.purgeCache(cache);
    // A job that has waited for a replica has no delay of its own, and is due now.
    const dueAt = job.opts.delay ? job.timestamp + job.opts.delay : this.#parts.clock.wallMs();
    const failures = new Map<Step, unknown>();
    for (const step of secondDelete.steps)
      await this.#perform(step, dueAt).catch((error: unknown) => failures.set(step, error));
    if (failures.size === 0) return;
    // A job holds the work of many caches. Only the failed steps are tried again, or the others would repeat every second.
    await job.updateData(toStoredJob({ steps: [...failures.keys()], entries: [], flushed: [] }));
    throw [...failures.values()][0];
  }

  async #perform(step: Step, dueAt: number): Promise<void> {
    const { actions } = this.#parts;
    // While the list is full, each change of the cache has the tailer sweep it.
    if ((await actions.respell(step)) === "full")
      this.#parts.log.warn("too many keys wait for their other spellings", { cache: step.cache });
    await actions.perform(step, dueAt);
  }
}
