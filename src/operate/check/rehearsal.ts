// Does once what a running process does all the time. In Redis that is under a scratch prefix, which is removed afterwards.

import { once } from "node:events";
import { type Config, cdcFormatOf, hasSecondDeletes } from "../../config/config.ts";
import { addressText } from "../../drivers/address.ts";
import { connectorFor, withSession } from "../../drivers/mysql/connector.ts";
import { createClient, type Redis, whenReady } from "../../drivers/redis/client.ts";
import { unlinkAll } from "../../drivers/redis/keyspace.ts";
import { systemClock } from "../../runtime/clock.ts";
import { failure, messageOf, type Problem, warning } from "../../runtime/problem.ts";
import { systemRandom } from "../../runtime/random.ts";
import { readServer } from "../../source/head.ts";
import { sourceOf } from "../../source/source.ts";
import { Names } from "../../store/names.ts";
import { formatPosition, NO_POSITION } from "../../store/position.ts";
import { processReports } from "../../store/reports.ts";
import { Seat } from "../../store/seat.ts";
import { StateStore } from "../../store/state.ts";
import { otherServerProblem } from "./other-server.ts";
import { cannotUseRedis, isDenied } from "./redis-errors.ts";

const STEP_MS = 10_000;
const FIRST_EVENT_MS = 1000;

/** Takes the seat, commits, and hears the commit's broadcast. Then it queues a job and runs it, if the config has any. */
export async function rehearseRedis(redis: Redis, config: Config): Promise<Problem[]> {
  const names = new Names({ ...config, prefix: `${config.prefix}:check:${systemRandom.token()}` });
  const queues = hasSecondDeletes(config);
  return [
    ...(await attempt(config, "redis", "Committing a change", () => commitAndHear(redis, config, names))),
    ...(queues
      ? await attempt(config, config.queue === config.redis ? "redis" : "queue", "Queueing a second delete", () =>
          runJob(config, names),
        )
      : []),
  ];
}

async function attempt(
  config: Config,
  setting: "redis" | "queue",
  what: string,
  work: () => Promise<void>,
): Promise<Problem[]> {
  try {
    await work();
    return [];
  } catch (error) {
    const problem = cannotUseRedis(config, setting, error);
    const message = `${what} failed. ${problem.message}`;
    // cachetail runs on a full Redis. A user who may use the real channel need not be allowed another.
    const provesNothing = messageOf(error).includes("OOM") || (isDenied(error) && /channel/.test(messageOf(error)));
    if (provesNothing)
      return [
        warning(
          "redis-not-rehearsed",
          problem.where,
          message,
          isDenied(error) ? problem.fix : "Give Redis more memory.",
        ),
      ];
    return [{ ...problem, message, fix: problem.fix?.replace(/^Run cachetail check\. It/, "cachetail") }];
  }
}

async function commitAndHear(redis: Redis, config: Config, names: Names): Promise<void> {
  const subscriber = createClient(config.redis).on("error", () => {});
  const fresh = systemRandom.token();
  try {
    await new Seat(redis, names).hold(fresh, STEP_MS);
    await whenReady(subscriber);
    await subscriber.subscribe(names.broadcasts);
    const heard = once(subscriber, "message");
    heard.catch(() => {});
    await new StateStore(redis, names, systemRandom).commit({
      from: names.buckets.map(() => NO_POSITION),
      to: formatPosition({ epoch: fresh, count: 1 }),
      checkpoint: { server: { id: "", boot: 0 }, file: "", offset: 0, fileStamp: 0, durable: false },
      visible: undefined,
      fresh,
      deletions: [{ entries: [names.entry("check", ["1"])] }],
      appKeys: [],
      covered: [],
      uncovered: [],
      flushed: [],
      pending: [],
      swept: [],
      whole: true,
    });
    await systemClock.within(STEP_MS, "Hearing the commit's broadcast", heard);
  } finally {
    subscriber.disconnect();
    // If this is refused, the step that was refused before it is the one to report.
    await unlinkAll(redis, [names.seat, ...names.buckets.map((bucket) => names.state(bucket))]).catch(() => {});
  }
}

async function runJob(config: Config, names: Names): Promise<void> {
  const { Queue, Worker } = await import("bullmq");
  const clients = [createClient(config.queue), createClient(config.queue, "retrying")] as const;
  const common = { prefix: names.queue, skipVersionCheck: true };
  const queue = new Queue("check", { ...common, connection: clients[0] });
  const worker = new Worker("check", async () => {}, { ...common, connection: clients[1] });
  const ran = new Promise((resolve, reject) => {
    worker.on("completed", resolve).on("error", reject);
    queue.on("error", reject);
  });
  try {
    await systemClock.within(
      STEP_MS,
      "Running a job",
      Promise.all([ran, queue.add("check", {}, { delay: 1, removeOnComplete: true })]),
    );
  } finally {
    const closing = worker
      .close(true)
      .then(() => queue.obliterate({ force: true }))
      .then(() => queue.close());
    await systemClock.pauseFor(
      closing.catch(() => {}),
      STEP_MS,
    );
    for (const client of clients) client.on("error", () => {}).disconnect();
  }
}

/** Passes a barrier, and opens the binlog at its end. Kafka's topics have checks of their own. */
export async function rehearseBinlog(config: Config): Promise<Problem[]> {
  if (config.kafka?.consume) return [];
  const mysql = connectorFor(config.mysql);
  const ended = new AbortController();
  try {
    await withSession(mysql, 3 * STEP_MS, async (session) => {
      const source = await sourceOf(undefined, mysql, systemClock);
      const { feed } = await source.open(session, "a check has no checkpoint", ended.signal);
      await feed.wait(FIRST_EVENT_MS);
      // It throws if MySQL has refused the stream.
      feed.next();
    });
    return [];
  } catch (error) {
    const fix = "Point mysql.url at the server itself, since a proxy may not pass the binlog on.";
    return [
      failure("mysql-binlog", addressText(config.mysql), `Following the binlog failed: ${messageOf(error)}`, fix),
    ];
  } finally {
    ended.abort();
  }
}

/** Looks for a tailer that is up to date under this prefix, and follows another server. */
export async function checkOtherTailer(redis: Redis, config: Config): Promise<Problem[]> {
  const names = new Names(config);
  const [[state], reports] = await Promise.all([
    new StateStore(redis, names, systemRandom).read(),
    processReports(redis, names).all(),
  ]);
  const tailed = state?.checkpoint;
  if (!tailed || cdcFormatOf(config) || !reports.some(({ leader, ready }) => leader && ready)) return [];
  const ours = await withSession(connectorFor(config.mysql), STEP_MS, readServer);
  return ours.server.id === tailed.server.id ? [] : [otherServerProblem(config, ours, tailed)];
}
