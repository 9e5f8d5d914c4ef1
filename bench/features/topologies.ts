// Redis Cluster and Kafka, each beside the same work without it.

import type { Settings } from "../../test/support/cachetail.ts";
import { eventually } from "../../test/support/eventually.ts";
import { startCluster } from "../../test/support/servers/cluster.ts";
import { startKafka } from "../../test/support/servers/kafka.ts";
import { TOUCH, writeBacklog } from "../backlog.ts";
import { alternate, alternateWarm, range, record, seconds } from "../measure.ts";
import { ITEM, items, type Rig, withRig } from "../rig.ts";
import { wrk } from "../wrk.ts";

const [KEYS, BACKLOG] = [1000, 50_000];
const SCHEMA = `${items(BACKLOG)}; ${TOUCH}`;
const COUNTED = { ...ITEM, query: "SELECT n FROM item WHERE id = :id" };
const BACKLOG_WORK = `Catching up on ${BACKLOG} transactions`;

export async function cluster(): Promise<void> {
  const redis = await startCluster();
  await withRig(SCHEMA, async (rig) => {
    const { stack, direct } = rig;
    for (const nearCache of ["64MB", false]) {
      const proxies = [
        await stack.start({ ...direct, nearCache, redis: redis.settings }),
        await stack.start({ ...direct, nearCache }),
      ];
      for (const proxy of proxies) for (const id of range(KEYS)) await proxy.warm("item", id);
      const hits = (side: number) => (): Promise<number> => wrk(proxies[side]?.url ?? "", "/v1/caches/item/%d", KEYS);
      record(
        `HTTP hits on Redis Cluster${nearCache ? "" : ", near cache off"}`,
        "/s",
        await alternateWarm({ cachetail: hits(0), "on one Redis": hits(1) }),
      );
      await Promise.all(proxies.map((proxy) => proxy.kill("SIGTERM")));
    }
    const sides = {
      cachetail: () => catchUp(rig, "cluster", { redis: redis.settings }),
      "on one Redis": () => catchUp(rig, "single"),
    };
    record(`${BACKLOG_WORK}, on Redis Cluster`, "transactions/s", await alternate(sides));
  });
  await redis.stop();
}

export async function kafka(): Promise<void> {
  const broker = await startKafka();
  const { brokers } = broker;
  await withRig(SCHEMA, async (rig) => {
    const plain = { "from the binlog, publishing nothing": () => catchUp(rig, "plain") };
    for (const format of ["relay", "canal"]) {
      const publishing = async (): Promise<number> =>
        catchUp(rig, format, { kafka: { brokers, publish: { [format]: await broker.topic() } } });
      record(
        `${BACKLOG_WORK}, publishing ${format}`,
        "transactions/s",
        await alternate({ cachetail: publishing, ...plain }),
      );
    }
    const consuming = async (): Promise<number> => {
      const topic = await broker.topic();
      const publisher = await rig.stack.start({
        ...rig.direct,
        redis: { prefix: topic },
        kafka: { brokers, publish: { relay: topic } },
      });
      const settings = { kafka: { brokers, consume: { format: "relay", topics: topic } } };
      return catchUp(rig, "region", settings, publisher.caughtUp).finally(() => publisher.kill());
    };
    record(
      `${BACKLOG_WORK}, from the Kafka relay`,
      "transactions/s",
      await alternate({ cachetail: consuming, ...plain }),
    );
  });
  await broker.stop();
}

let runs = 0;

/**
 * Holds a new process back with SIGSTOP while the backlog is written, and gives its rate from then until it has invalidated
 * every key singly. `whenWritten` waits for whatever stands between MySQL and the process.
 */
async function catchUp(
  rig: Rig,
  name: string,
  settings: Settings = {},
  whenWritten?: () => Promise<void>,
): Promise<number> {
  const redis = { ...(settings.redis as Settings), prefix: `${name}${runs++}` };
  // With this bound the tailer is never so far behind that it would flush instead.
  const proxy = await rig.stack.start({ ...rig.direct, ...settings, redis, caches: [COUNTED], maxStaleness: "10m" });
  const counted = (metric: string): Promise<number> => proxy.metric(`cachetail_${metric}_total`, { cache: "item" });
  const flushes = await counted("flushes");
  proxy.signal("SIGSTOP");
  await writeBacklog(rig, BACKLOG);
  await whenWritten?.();
  const took = await seconds(async () => {
    proxy.signal("SIGCONT");
    await eventually(async () => {
      if ((await counted("invalidated_keys")) < BACKLOG) throw new Error(`It has not caught up.\n${proxy.stderr()}`);
    }, 60_000);
  });
  if ((await counted("flushes")) > flushes) throw new Error(`The cache was flushed.\n${proxy.stderr()}`);
  await proxy.kill();
  return BACKLOG / took;
}
