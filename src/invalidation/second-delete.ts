import { type Job, Queue, Worker } from "bullmq";
import type { Names } from "../cache/names.ts";
import type { RedisConfig } from "../config/config.ts";
import { type Redis, redisOptions } from "../redis/client.ts";
import type { Log } from "../report/log.ts";
import { messageOf } from "../report/problem.ts";
import { within } from "../time/wait.ts";

const JOB_FORMAT = 1;
const ADD_TIMEOUT_MS = 5000;
const CLOSE_TIMEOUT_MS = 2000;

interface JobData {
  readonly format: number;
  readonly keys: readonly string[];
}

/** Deletes app-owned keys once more after a delay. The jobs lie in Redis, and any process may run them. */
export class SecondDeletes {
  readonly #queue: Queue<JobData>;
  readonly #worker: Worker<JobData>;

  constructor(config: RedisConfig, target: RedisConfig, redis: Redis, names: Names, log: Log) {
    // Deployments that share a queue server must not run each other's jobs.
    const name = `second-delete-${target.db}`;
    const connection = redisOptions(config);
    this.#queue = new Queue(name, {
      prefix: names.queue,
      connection: { ...connection, enableOfflineQueue: false },
      skipVersionCheck: true,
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
    const run = async ({ data }: Job<JobData>): Promise<void> => {
      if (data.format !== JOB_FORMAT) throw new Error(`The job has format ${data.format}, from a newer cachetail`);
      await redis.unlink([...data.keys]);
    };
    this.#worker = new Worker(name, run, {
      prefix: names.queue,
      connection: { ...connection, maxRetriesPerRequest: null },
      skipVersionCheck: true,
      concurrency: 8,
      // A job that a killed process had in hand is taken up again within seconds, however often that happens.
      lockDuration: 3000,
      stalledInterval: 1000,
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      runRetryDelay: 500,
    });
    const report = (error: unknown): void => log.warn("second delete failed", { error: messageOf(error) });
    this.#queue.on("error", report);
    this.#worker.on("error", report).on("failed", (_, error) => report(error));
  }

  async add(keys: readonly string[], delayMs: number): Promise<void> {
    const adding = this.#queue.add("delete", { format: JOB_FORMAT, keys }, { delay: delayMs });
    await within(ADD_TIMEOUT_MS, "Queueing a second delete", adding);
  }

  async close(): Promise<void> {
    const closing = Promise.all([this.#worker.close(), this.#queue.close()]);
    await within(CLOSE_TIMEOUT_MS, "Closing the queue", closing).catch(() => {});
  }
}
